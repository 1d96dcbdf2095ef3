"""The one exception that users are meant to see."""


class InputError(ValueError):
    """Bad input. The message names the cause and the mend; a command prints it and exits with status 2."""
