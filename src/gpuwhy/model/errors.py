"""The one error that the user is meant to see."""


class InputError(Exception):
    """Bad usage or unreadable input. The message names the cause and says what to do."""
