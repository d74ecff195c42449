"""Progress bars and notes, on standard error."""

import sys
from collections.abc import Iterable
from functools import cache

from tqdm import tqdm


def progress[Item](
    items: Iterable[Item], label: str, total: int, unit: str = "image", done: int = 0
) -> Iterable[Item]:
    interval = 0.2 if sys.stderr.isatty() else 10  # a log keeps every update
    return tqdm(items, label, total, unit=unit, initial=done, mininterval=interval, delay=1, smoothing=0.05)


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


say_once = cache(say)
