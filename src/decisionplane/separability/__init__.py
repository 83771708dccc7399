"""The linear separability test: a proved verdict, its certificate, and the analyses that follow from it."""
