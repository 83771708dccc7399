"""The public functions that combine several layers. Each has its own module, so that it imports only what it needs."""
