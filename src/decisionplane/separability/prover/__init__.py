"""Search for a separating plane or a witness of overlap, and its proof."""
