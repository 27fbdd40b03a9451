"""Public data sets: where they are kept, how they are fetched, and their loaders."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs

from orthoecho.core.arrays import Floats


class DataSet(NamedTuple):
    """Where a data set is published, and the SHA-256 of its files."""

    address: str
    checksums: dict[str, str]
    # A file among the above that lists more files, and a pattern for those that are wanted.
    listing: str | None = None
    pattern: str = ""


DATA_SETS = {
    "santafe": DataSet(
        "https://raw.githubusercontent.com/reservoirpy/reservoirpy/"
        "1fc11351bfba7f4b9a35464a1b99d804a5d6ccea/reservoirpy/datasets/",
        {"santafe_laser.npy": "8c07281200935596f8e28bc94e1bb25e9964ab7d7f63c5e27ac87b810ac3b33a"},
    ),
    "mitdb": DataSet(
        "https://physionet.org/files/mitdb/1.0.0/",
        {"SHA256SUMS.txt": "b61158a96d5f2ca80edfb354a9a66a6324836c390a84e1966dcee2b907d6be43"},
        listing="SHA256SUMS.txt",
        pattern=r"\d{3}\.(hea|dat|atr)",
    ),
}


def data_folder() -> Path:
    """``$ORTHOECHO_DATA`` if it is set, else a folder in the user's cache."""
    chosen = os.environ.get("ORTHOECHO_DATA")
    return (
        Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("orthoecho") / "data"
    )


def _named(name: str) -> DataSet:
    if name not in DATA_SETS:
        raise ValueError(f"There is no data set {name!r}: choose from {', '.join(DATA_SETS)}.")
    return DATA_SETS[name]


def _files(data_set: DataSet, folder: Path) -> Iterator[tuple[str, str]]:
    """Each file's name and checksum. The listing is read only after the caller has seen to it."""
    yield from data_set.checksums.items()
    if data_set.listing:
        for line in (folder / data_set.listing).read_text().splitlines():
            checksum, file = line.split()
            if re.fullmatch(data_set.pattern, file):
                yield file, checksum


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def locate(name: str) -> Path:
    """The folder of a data set, once each of its files is found there and matches its checksum.

    Parameters
    ----------
    name : {"santafe", "mitdb"}

    Returns
    -------
    Path
    """
    folder = data_folder() / name
    cure = f"run `orthoecho data fetch {name}`"
    for file, checksum in _files(_named(name), folder):
        is_there = (folder / file).is_file()
        if is_there and _checksum(folder / file) == checksum:
            continue
        if not any(folder.glob("*")):
            raise FileNotFoundError(f"The {name} data is not in {folder}: {cure}.")
        fault = "does not match its checksum" if is_there else "is missing"
        raise FileNotFoundError(
            f"The {name} data in {folder} is incomplete, for {file} {fault}: "
            f"{cure} again, which resumes."
        )
    return folder


def fetch(
    name: str, mirror: str | None = None, on_file: Callable[[str], None] = lambda file: None
) -> Path:
    """Download a data set, check it, and return its folder. Files already right are kept.

    Parameters
    ----------
    name : str
    mirror : str, optional
        The address of another folder that holds the same files.
    on_file : callable, optional
        Told each file's name before it is fetched.

    Returns
    -------
    Path
    """
    import pooch

    data_set, folder = _named(name), data_folder() / name
    address = (mirror or data_set.address).rstrip("/") + "/"
    pooch.get_logger().setLevel("WARNING")
    for file, checksum in _files(data_set, folder):
        on_file(file)
        try:
            pooch.retrieve(address + file, f"sha256:{checksum}", fname=file, path=folder)
        except ValueError as error:
            raise OSError(
                f"{address + file} is not a valid address or does not match its checksum: "
                "try again, or use another mirror."
            ) from error
        except PermissionError:
            raise
        except OSError as error:
            raise OSError(
                f"{address + file} could not be downloaded ({type(error).__name__}): "
                "check the connection, or use a mirror."
            ) from error
    return folder


def load_santafe() -> Floats:
    """The Santa Fe laser: 10,093 intensities from 0 to 255 (Hübner, Abraham and Weiss, 1989).

    Returns
    -------
    ndarray of shape (10093,)
    """
    return np.load(locate("santafe") / "santafe_laser.npy").astype(np.float64).ravel()
