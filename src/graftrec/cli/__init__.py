"""The command line. It parses, calls the Python API and prints."""

import atexit
import gc
import io
import logging
import os
import signal
import sys

from graftrec.cli.app import app
from graftrec.messages import GraftrecError, log, printable

USER_MISTAKE = 2


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A title need not fit the terminal's encoding.
    # On a large graph, PyTorch otherwise spends longer faulting in small pages than computing.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # The imports make many lasting objects. Searching them for garbage, while they load and again
    # at exit, would take a third of a short command's time.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    notes = logging.StreamHandler()
    notes.setFormatter(logging.Formatter("note: %(message)s"))
    log.addHandler(notes)
    # As for Ctrl-C, so that a half-written file is cleared away.
    earlier = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        try:
            app(prog_name="graftrec")
        finally:
            sys.stdout.flush()
    except GraftrecError as error:
        _fail(str(error))
    except MemoryError:
        _fail("out of memory. Try fewer events, a smaller --set dim or a smaller -k.")
    except OSError as error:
        sys.stdout = io.StringIO()  # Or Python would fail once more, flushing it at exit.
        _fail(f"{error.filename or 'cannot write the output'}: {error.strerror or error}.")
    finally:
        signal.signal(signal.SIGTERM, earlier)
        log.removeHandler(notes)


def _fail(message: str) -> None:
    print("error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(USER_MISTAKE)
