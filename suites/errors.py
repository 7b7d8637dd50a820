"""Errors that the user can fix."""


class UsageError(ValueError):
    """Bad input. The command prints the message, with no traceback, and exits with 2."""
