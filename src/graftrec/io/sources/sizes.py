"""How much memory a table takes, judged before it is read."""

from typing import IO

from graftrec.messages import GraftrecError
from graftrec.util.memory import free_memory, gigabytes, need_memory

BYTES_A_CHARACTER = 5
BYTES_A_CELL = 16
_CHUNK = 1 << 24
_WAY_OUT = "Keep only the recent events or the columns that matter, or use a larger machine."


def need_room(size: float, name: str) -> None:
    need_memory(size, f"reading {name}", _WAY_OUT)


def read_bounded(stream: IO[bytes], name: str) -> bytes:
    """In chunks, since a packed file does not say how far it unpacks."""
    chunks, size, free = [], 0, free_memory()
    while chunk := stream.read(_CHUNK):
        chunks.append(chunk)
        if (size := size + len(chunk)) * BYTES_A_CHARACTER > free:
            raise GraftrecError(
                f"{name} holds over {gigabytes(size)}, which would take more than the "
                f"{gigabytes(free)} of memory that is free.\n  {_WAY_OUT}"
            )
    return b"".join(chunks)
