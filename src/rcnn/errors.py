"""The one exception that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager


class RcnnError(Exception):
    """Bad input or a missing resource. The command line prints the message without a traceback."""


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End a command with a message and a non-zero status, for failures that are not the program's own."""
    try:
        yield
    except (RcnnError, OSError) as error:
        raise SystemExit(f"error: {error}") from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
