"""The command line. It parses, calls the Python API and prints."""

import io
import logging
import sys

from graftrec.cli.app import app
from graftrec.messages import GraftrecError, log, printable

USER_MISTAKE = 2


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A title need not fit the terminal's encoding.
    notes = logging.StreamHandler()
    notes.setFormatter(logging.Formatter("note: %(message)s"))
    log.addHandler(notes)
    try:
        app(prog_name="graftrec")
    except GraftrecError as error:
        _fail(str(error))
    except MemoryError:
        _fail("out of memory. Try fewer events, a smaller --set dim or a smaller -k.")
    finally:
        log.removeHandler(notes)


def _fail(message: str) -> None:
    print("error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(USER_MISTAKE)
