"""Save and load models."""

import json
import math
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from orthoecho.core.files import PathLike, atomic_write
from orthoecho.store.codec import Functions, MissingFunctionError, decode, encode
from orthoecho.store.migrations import VERSION

FORMAT = "orthoecho model"
MOST_BYTES = 4 * 2**30
_MOST_HEADER_BYTES = 64 * 2**20


class ModelFileError(ValueError):
    """A file is not a model that this release can open."""


def save(model: Any, path: PathLike, *, notes: dict[str, Any] | None = None) -> None:
    """Write an estimator or a stream to a file. A failed write leaves any old file whole.

    Parameters
    ----------
    model : estimator or Stream
    path : str or path
        Used as it is: no ending is added.
    notes : dict, optional
        Plain values to keep beside the model.
    """
    arrays: list[np.ndarray] = []
    described = encode(model, arrays)
    if not (isinstance(described, dict) and "object" in described):
        raise TypeError(f"save takes a model and then a path, not a {type(model).__name__} first.")
    header = {"format": FORMAT, "version": VERSION, "model": described}
    text = json.dumps(header | {"notes": encode(notes or {}, arrays)}).encode()
    if len(text) > _MOST_HEADER_BYTES or sum(array.nbytes for array in arrays) > MOST_BYTES:
        raise ValueError("The model is larger than a model file's 4 GiB: use fewer features.")
    with atomic_write(path) as file:
        members: dict[str, Any] = {f"array{index}": array for index, array in enumerate(arrays)}
        np.savez(file, header=np.frombuffer(text, dtype=np.uint8), **members)


def load(path: PathLike, *, node: Functions = None) -> Any:
    """Read what ``save`` wrote. Nothing in the file is ever run.

    Parameters
    ----------
    path : str or path
    node : callable or dict of callables by name, optional
        Your own node function, if the model was fitted with one.
    """
    return load_with_notes(path, node=node)[0]


def load_with_notes(path: PathLike, *, node: Functions = None) -> tuple[Any, dict[str, Any]]:
    """Read a model and the notes that were saved beside it."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                header = _read_header(archive, path)
                array = cache(lambda index: _read_array(archive, f"array{index}"))
                model, notes = decode([header["model"], header["notes"]], array, node)
                return model, dict(notes)
        except (ModelFileError, MissingFunctionError):
            raise
        except Exception as error:  # Damage can surface as almost any error in the parsers.
            raise ModelFileError(
                f"{path} is not an orthoecho model file, or is damaged or cut short: "
                "copy it again or refit the model."
            ) from error


def _read_header(archive: zipfile.ZipFile, path: PathLike) -> dict[str, Any]:
    size = sum(member.file_size for member in archive.infolist())
    if size > MOST_BYTES or archive.getinfo("header.npy").file_size > _MOST_HEADER_BYTES:
        raise ModelFileError(f"{path} unpacks to more than a model file may hold (4 GiB).")
    header = json.loads(_read_array(archive, "header").tobytes())
    if header["format"] != FORMAT:
        raise KeyError("format")
    if header["version"] > VERSION:
        raise ModelFileError(
            f"{path} has format version {header['version']}, newer than this release reads "
            f"({VERSION}): upgrade orthoecho."
        )
    return header


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    member = archive.getinfo(f"{name}.npy")
    with archive.open(member) as file:
        np.lib.format.read_magic(file)
        shape, _, kind = np.lib.format.read_array_header_1_0(file)
        # NumPy would allocate whatever the array claims to need.
        if file.tell() + math.prod(shape) * kind.itemsize != member.file_size:
            raise KeyError(name)
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)
