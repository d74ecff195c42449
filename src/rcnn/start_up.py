"""A quicker start and exit for the commands. Programs that import the package are left as they are."""

import gc
import threading

START_UP_SECONDS = 10


def defer_garbage_collection() -> None:
    """Importing torch and timm makes a million lasting objects, which Python would search again and again."""
    gc.disable()
    resume = threading.Timer(START_UP_SECONDS, gc.enable)
    resume.daemon = True
    resume.start()
