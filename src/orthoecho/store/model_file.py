"""Save and load models."""

import json
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from orthoecho.core.files import PathLike, atomic_write
from orthoecho.core.records import RecordError, from_fields, require, to_fields
from orthoecho.stages.user_nodes import MissingFunctionError
from orthoecho.store import findings as findings
from orthoecho.store.estimators import Functions, build
from orthoecho.store.migrations import VERSION, up_to_date
from orthoecho.store.saved import Savable, Saved, foreign_error
from orthoecho.store.values import HasParameters, Json, encode, is_own

FORMAT = "orthoecho model"
MOST_BYTES = 4 * 2**30
_MOST_HEADER_BYTES = 64 * 2**20


class ModelFileError(ValueError):
    """A file is not a model that this release can open."""


class Contents(NamedTuple):
    """What a model file holds."""

    model: Saved
    notes: dict[str, Any]


def save(model: Savable, path: PathLike, *, notes: dict[str, Any] | None = None) -> None:
    """Write an estimator or a stream to a file. A failed write leaves any old file whole.

    Parameters
    ----------
    model : estimator or Stream
    path : str or path
        Used as it is: no ending is added.
    notes : dict, optional
        Plain values to keep beside the model.
    """
    if isinstance(model, HasParameters) and not is_own(model):
        raise foreign_error(model)
    if not isinstance(model, Savable):
        raise TypeError(f"save takes a model and then a path, not a {type(model).__name__} first.")
    fields = to_fields(model.saved())
    try:
        from_fields(Saved, fields, "model")
    except RecordError as error:
        raise ValueError(f"The model would not load, since {error}: fit it again.") from error
    arrays: list[np.ndarray] = []
    body = encode({"model": fields, "notes": notes or {}}, arrays)
    text = json.dumps({"format": FORMAT, "version": VERSION} | body).encode()
    if len(text) > _MOST_HEADER_BYTES or sum(array.nbytes for array in arrays) > MOST_BYTES:
        raise ValueError("The model is larger than a model file's 4 GiB: use fewer features.")
    with atomic_write(path) as file:
        members: dict[str, Any] = {f"array{index}": array for index, array in enumerate(arrays)}
        np.savez(file, header=np.frombuffer(text, dtype=np.uint8), **members)


def load(path: PathLike, *, node: Functions = None) -> Any:
    """Read what ``save`` wrote. Every field is checked, and nothing in the file is ever run.

    Parameters
    ----------
    path : str or path
    node : callable or dict of callables by name, optional
        Your own node function, if the model was fitted with one.

    Returns
    -------
    estimator or Stream
    """
    return load_with_notes(path, node=node)[0]


def load_with_notes(path: PathLike, *, node: Functions = None) -> tuple[Any, dict[str, Any]]:
    """Read a model and the notes that were saved beside it."""
    model, notes = read(path)
    with _blaming(path):
        return build(model, node), notes


def read(path: PathLike) -> Contents:
    """Read a file of any format as checked records, without building the estimator."""
    with Path(path).open("rb") as file, _blaming(path), zipfile.ZipFile(file) as archive:
        header = _read_header(archive, path)
        body = up_to_date(header, cache(lambda number: _read_array(archive, f"array{number}")))
        require(isinstance(body["notes"], dict), "the notes are no object")
        return Contents(from_fields(Saved, body["model"], "model"), body["notes"])


@contextmanager
def _blaming(path: PathLike) -> Iterator[None]:
    try:
        yield
    except ModelFileError, MissingFunctionError:
        raise
    except Exception as error:  # Damage can surface as almost any error in the parsers.
        fault = f" ({error})" if isinstance(error, RecordError) else " or cut short"
        raise ModelFileError(
            f"{path} is not an orthoecho model file, or is damaged{fault}: "
            "copy it again or refit the model."
        ) from error


def _read_header(archive: zipfile.ZipFile, path: PathLike) -> dict[str, Json]:
    size = sum(member.file_size for member in archive.infolist())
    if size > MOST_BYTES or archive.getinfo("header.npy").file_size > _MOST_HEADER_BYTES:
        raise ModelFileError(f"{path} unpacks to more than a model file may hold (4 GiB).")
    header = json.loads(_read_array(archive, "header").tobytes())
    require(header["format"] == FORMAT and header["version"] >= 1, "it names another format")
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
        is_whole = file.tell() + math.prod(shape) * kind.itemsize == member.file_size
        require(is_whole, f"{name} is not as long as it says")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)
