"""The marker class for large task arguments."""


class SharedArgument:
    """Base class of task arguments that are sent to a cluster once, however many tasks use them."""
