"""A tree of JSON values and arrays in one safetensors file."""

import json
import zlib
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import safetensors
import scipy.sparse as sp
from pydantic import BaseModel

_METADATA_KEY = "graftrec"
_CHECKSUM = "$checksum"
_TYPES = {"BOOL": np.dtype(bool)} | {
    f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}")
    for kind in "fiu"
    for size in (1, 2, 4, 8)[kind == "f" :]
}
_FAULTS = (
    safetensors.SafetensorError,
    LookupError,
    TypeError,
    ValueError,
    OverflowError,
    RecursionError,
)


class NotAnArchiveError(Exception):
    pass


def packed(node: Any) -> Any:
    """Records as plain mappings, down to their arrays."""
    match node:
        case BaseModel():
            return node.model_dump(mode="json")
        case dict():
            return {key: packed(each) for key, each in node.items()}
        case list() | tuple():
            return [packed(each) for each in node]
    if is_dataclass(node):
        return {field.name: packed(getattr(node, field.name)) for field in fields(node)}
    return node


def write_archive(file: BinaryIO, tree: dict[str, Any]) -> None:
    arrays: dict[str, np.ndarray] = {}

    def store(name: str, array: np.ndarray) -> str:
        arrays[name] = np.asarray(array, order="C")
        return name

    def pack(name: str, node: Any) -> Any:
        match node:
            case np.ndarray():
                return {"$array": store(name, node)}
            case pd.Index():
                text = json.dumps(node.tolist()).encode()
                return {"$texts": store(name, np.frombuffer(text, np.uint8))}
            case sp.csr_array():
                parts = [
                    store(f"{name}.{p}", getattr(node, p)) for p in ("data", "indices", "indptr")
                ]
                return {"$csr": parts, "shape": list(map(int, node.shape))}
            case dict():
                return {key: pack(f"{name}.{key}".lstrip("."), each) for key, each in node.items()}
            case list():
                return [pack(f"{name}.{at}", each) for at, each in enumerate(node)]
        return node

    text = json.dumps(pack("", tree))
    arrays[_CHECKSUM] = _checksum(text, arrays)
    _write_arrays(file, arrays, text)


def _write_arrays(file: BinaryIO, arrays: dict[str, np.ndarray], text: str) -> None:
    """One by one. For an open file, the safetensors library would make two copies of them all."""
    codes = {each: code for code, each in _TYPES.items()}
    header: dict[str, Any] = {"__metadata__": {_METADATA_KEY: text}}
    # The widest types go first, so that every array starts at a multiple of its own width.
    ordered, end = sorted(arrays.items(), key=lambda each: (-each[1].itemsize, each[0])), 0
    for name, array in ordered:
        span = [end, end := end + array.nbytes]
        header[name] = {"dtype": codes[array.dtype], "shape": array.shape, "data_offsets": span}
    written = json.dumps(header, separators=(",", ":")).encode()
    written += b" " * (-len(written) % 8)
    file.write(len(written).to_bytes(8, "little") + written)
    file.writelines(array.reshape(-1).data for _, array in ordered)


def read_outline(path: Path) -> Any:
    """The JSON alone, unchecked."""
    try:
        with safetensors.safe_open(path, framework="np") as file:
            return json.loads((file.metadata() or {})[_METADATA_KEY])
    except _FAULTS as error:
        raise NotAnArchiveError(str(error)) from error


def read_archive(
    path: Path, *, may_lack_checksum: bool = False, mapped: bool = False
) -> dict[str, Any]:
    """If `mapped`, processes share the arrays' memory, and the file must never be written to."""

    def unpack(node: dict[str, Any]) -> Any:
        match node:
            case {"$array": str(name)}:
                return arrays[name]
            case {"$texts": str(name)}:
                return pd.Index(json.loads(arrays[name].tobytes()), dtype="str")
            case {"$csr": list(parts), "shape": shape}:
                matrix = sp.csr_array(tuple(arrays[each] for each in parts), tuple(shape))
                # SciPy's compiled code trusts the indices that it is given.
                matrix.check_format(full_check=True)
                return matrix
        return node

    try:
        # By default the library maps the file, whose pages then count beside the copies.
        with safetensors.safe_open(path, framework="np", backend="pread") as file:
            text = (file.metadata() or {})[_METADATA_KEY]
            names = file.keys()
            arrays = _mapped(path) if mapped else {name: file.get_tensor(name) for name in names}
        stored = arrays.pop(_CHECKSUM, np.empty(0))
        if any(each.dtype == np.float16 for each in arrays.values()):
            raise NotAnArchiveError("SciPy cannot compute in half precision")
        is_unchecked = may_lack_checksum and not len(stored)
        if not (is_unchecked or np.array_equal(stored, _checksum(text, arrays))):
            raise NotAnArchiveError("its checksum does not match")
        return json.loads(text, object_hook=unpack)
    except _FAULTS as error:
        raise NotAnArchiveError(str(error)) from error


def need(holds: bool | np.bool_) -> None:
    """Refuse a file whose parts contradict one another."""
    if not holds:
        raise ValueError("its parts do not fit together")


def _mapped(path: Path) -> dict[str, np.ndarray]:
    """The safetensors library, which has checked the header, only gives NumPy copies."""
    raw = np.asarray(np.memmap(path, mode="c"))
    start = 8 + int(raw[:8].view("<u8")[0])
    header = json.loads(raw[8:start].tobytes())
    del header["__metadata__"]
    return {
        name: raw[start:][slice(*x["data_offsets"])].view(_TYPES[x["dtype"]]).reshape(x["shape"])
        for name, x in header.items()
    }


def _checksum(text: str, arrays: dict[str, np.ndarray]) -> np.ndarray:
    total = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(json.dumps([name, array.dtype.name, array.shape]).encode(), total)
        total = zlib.crc32(array.reshape(-1).data, total)
    return np.array([total], np.uint32)
