"""The ``lotkit`` command: parse a configuration, load, analyze, render and write.

The numerical libraries are imported only after parsing, so ``--help`` and usage errors are fast.
"""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from .output import print_message
from .parser import parse_arguments
from .workers import start_workers

GC_THRESHOLD = 100_000  # allocations between collections; Python's default is 2,000


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line ``argv`` and return its exit status.

    By default this is the process's own command line, and SIGTERM then acts as Ctrl-C does, which
    stops the workers and removes unfinished output.
    """
    if argv is None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        # Garbage collection of the libraries' objects would take 0.5 s, during imports and at exit.
        gc.set_threshold(GC_THRESHOLD)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may be outside the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ["MPLBACKEND"] = "Agg"
    try:
        config = parse_arguments(sys.argv[1:] if argv is None else argv)
        module = "study" if config.command in ("images", "surfaces") else config.command
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: print_message(f"warning: {text}")
            with start_workers(config):
                command = import_module(f".{module}", __name__)
            command.run_command(config)
    except (ValueError, OSError) as error:
        print_message(error)
        return 1
    except MemoryError:
        print_message("out of memory. Use fewer or smaller samples.")
        return 1
    except KeyboardInterrupt:
        print_message("interrupted.")
        return 130
    return 0
