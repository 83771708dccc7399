"""The exception raised for invalid input."""


class InputError(ValueError):
    """Raised when data, a model file or a parameter value is invalid.

    Parameters
    ----------
    message : str
        What is invalid, where it is, and how to correct it.
    parameter : str, optional
        The name of the parameter whose value is invalid.

    Attributes
    ----------
    parameter : str or None
        The name of the invalid parameter, or None if no single parameter is the cause.
    """

    def __init__(self, message: str, *, parameter: str | None = None) -> None:
        super().__init__(message)
        self.parameter = parameter
