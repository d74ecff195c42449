"""The one exception that users are meant to read."""


class RcnnError(Exception):
    """Bad input or a missing resource. The command line prints the message without a traceback."""
