"""A tree of JSON values and arrays in one safetensors file."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

_METADATA_KEY = "graftrec"


class NotAnArchiveError(Exception):
    pass


def write_archive(path: Path, tree: dict[str, Any]) -> None:
    arrays: dict[str, np.ndarray] = {}

    def store(name: str, array: np.ndarray) -> str:
        arrays[name] = np.ascontiguousarray(array)  # safetensors ignores strides.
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
    try:
        save_file(arrays, path, metadata={_METADATA_KEY: text})
    except SafetensorError as error:
        raise OSError(str(error)) from error


def read_archive(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, framework="np") as file:

            def unpack(node: dict[str, Any]) -> Any:
                match node:
                    case {"$array": name}:
                        return file.get_tensor(name)
                    case {"$texts": name}:
                        return pd.Index(json.loads(file.get_tensor(name).tobytes()), dtype="str")
                    case {"$csr": parts, "shape": shape}:
                        matrix = sp.csr_array(tuple(map(file.get_tensor, parts)), tuple(shape))
                        # SciPy's compiled code trusts the indices that it is given.
                        matrix.check_format(full_check=True)
                        return matrix
                return node

            return json.loads((file.metadata() or {})[_METADATA_KEY], object_hook=unpack)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise NotAnArchiveError(str(error)) from error
