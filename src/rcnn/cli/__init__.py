"""The `rcnn` command. Each subcommand's module is imported only when it runs, to keep start-up short."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from rcnn.cli.arguments import build_parser
from rcnn.errors import exit_on_error
from rcnn.start_up import defer_garbage_collection


def main(argv: Sequence[str] | None = None) -> None:
    arguments = build_parser().parse_args(argv)
    defer_garbage_collection()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # class names that the terminal's encoding lacks
    with exit_on_error():
        try:
            import_module(f"rcnn.cli.{arguments.command}").run(arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # as with `| head`; Python would otherwise fail again when it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise SystemExit(141) from None
