"""ECG records and their annotations. Every call to wfdb is here."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from orthoecho.core.arrays import Data, Floats, Integers
from orthoecho.core.checks import check_number
from orthoecho.core.files import PathLike, atomic_write, check_destination
from orthoecho.core.text import key
from orthoecho.tables.columns import Table

CLASSES = ("N", "S", "V", "F")
_AAMI = {"N": "NLRej", "S": "AaJS", "V": "VE", "F": "F", "Q": "/fQ"}
_CLASS_OF = {symbol: name for name, symbols in _AAMI.items() for symbol in symbols}
# The usual split of the MIT-BIH Arrhythmia Database into different recordings.
SPLITS = {
    "DS1": "101 106 108 109 112 114 115 116 118 119 122 "
    "124 201 203 205 207 208 209 215 220 223 230",
    "DS2": "100 103 105 111 113 117 121 123 200 202 210 "
    "212 213 214 219 221 222 228 231 232 233 234",
}
_PREFERRED_LEADS = ("mlii", "ii", "ml2", "dii", "d2", "mliii", "avf", "i", "v5", "v6", "v4")
_NOT_ECG = ("bp", "abp", "art", "pap", "cvp", "resp", "pleth", "ppg", "spo2", "eeg", "emg", "time")
_MILLIVOLTS = {"v": 1e3, "uv": 1e-3, "μv": 1e-3, "nv": 1e-6}
_SIGNATURE = "model-labelled by orthoecho"
_MOST_SECONDS = 8 * 24 * 3600


@dataclass(frozen=True)
class Record:
    """One lead, in millivolts if the file gave its units, with NaN for missing samples.

    Parameters
    ----------
    signal : array-like of shape (n_samples,)
    fs : float
        The sampling rate, in hertz.
    name, lead : str
    beats, labels : ndarray, optional
        The sample and the AAMI class (N, S, V, F or Q) of each annotated beat.
    """

    signal: Floats
    fs: float
    name: str = "signal"
    lead: str = "ECG"
    beats: Integers | None = None
    labels: Data = None

    def __post_init__(self) -> None:
        check_number("The sampling rate, in hertz,", self.fs, 50, 100_000)
        signal = np.squeeze(np.asarray(self.signal, dtype=np.float64))
        if signal.ndim != 1:
            raise ValueError(f"A record's signal must be one lead, not of shape {signal.shape}.")
        check_number("A record's length, in seconds,", len(signal) / self.fs, 0, _MOST_SECONDS)
        object.__setattr__(self, "signal", signal)


def _wfdb() -> Any:
    try:
        import wfdb
    except ImportError as error:
        raise ImportError("ECG records need wfdb: run `pip install 'wfdb>=7.2,<8'`.") from error
    return wfdb


def stem(path: PathLike) -> Path:
    """A record's path without the ending of any of its files."""
    path = Path(path)
    return path.with_suffix("") if path.suffix in (".hea", ".dat", ".atr") else path


def choose_lead(names: Sequence[str], wanted: str | None) -> int:
    """The lead asked for, by name or position from 1; else the one nearest to lead II."""
    plain = ["".join(filter(str.isalnum, key(name))) for name in names]
    if wanted is not None:
        if key(wanted) in map(key, names):
            return [*map(key, names)].index(key(wanted))
        if wanted.isdigit() and 1 <= int(wanted) <= len(names):
            return int(wanted) - 1
        raise ValueError(f"There is no lead {wanted!r}: choose from {', '.join(names)}.")
    leads = [name.removeprefix("ecg").removeprefix("lead") for name in plain]
    ranks = [
        _PREFERRED_LEADS.index(lead)
        if lead in _PREFERRED_LEADS
        else len(_PREFERRED_LEADS) + ("ecg" not in name) + name.startswith(_NOT_ECG)
        for lead, name in zip(leads, plain, strict=True)
    ]
    return int(np.argmin(ranks))


def read_record(path: PathLike, lead: str | None = None, annotator: str | None = None) -> Record:
    """Read one lead of a WFDB record, and its beats from the annotation file with this ending.

    Parameters
    ----------
    path : str or path
        Of the record, with or without a file's ending.
    lead : str, optional
        A name, or a position from 1. By default, the nearest to lead II.
    annotator : str, optional
        That ending, such as "atr".

    Returns
    -------
    Record
    """
    return _read_leads(path, lead, annotator)[0]


def _read_leads(path: PathLike, lead: str | None, annotator: str | None) -> list[Record]:
    wfdb, path = _wfdb(), stem(path)
    for ending in filter(None, ("hea", annotator)):
        if not Path(f"{path}.{ending}").is_file():
            raise FileNotFoundError(f"There is no file {path}.{ending}: check the record's name.")
    try:
        data = wfdb.read_record(path.absolute(), layout="uniform")
        marks = wfdb.read_annotations(f"{path.absolute()}.{annotator}") if annotator else None
    except Exception as error:  # wfdb raises many kinds.
        raise ValueError(f"The record {path} cannot be read: {str(error).rstrip('.')}.") from error
    channels = data.metadata.signals
    names = [channel.name or f"signal {index}" for index, channel in enumerate(channels, 1)]
    if not names:
        raise ValueError(f"The record {path} has no signals: choose another.")
    fs, values, beats, labels = float(data.metadata.fs), data.signals.values, None, None
    if marks is not None:
        labels = np.array([_CLASS_OF.get(symbol, "") for symbol in marks.symbols], dtype="U1")
        beats = np.rint(marks.sample_indices * fs / (marks.fs or fs)).astype(np.int64)
        is_beat = (labels != "") & (beats < len(values))
        beats, labels = beats[is_beat], labels[is_beat]
    chosen = [choose_lead(names, None if lead == "all" else lead)]
    if lead == "all":
        chosen += [
            i for i, n in enumerate(names) if i != chosen[0] and not key(n).startswith(_NOT_ECG)
        ]
    scales = [_MILLIVOLTS.get(key(channel.units), 1.0) for channel in channels]
    return [
        Record(values[:, i] * scales[i], fs, path.name, names[i], beats, labels) for i in chosen
    ]


def record_from_table(table: Table, fs: float, name: str, lead: str | None = None) -> Record:
    """Take a lead from a table of samples, passing over any column that counts time."""
    columns = {n: table.numbers(n) for n in table.names if table.kind(n) == "number"}
    names = [n for n, values in columns.items() if lead or not np.all(np.diff(values) > 0)]
    if not names:
        raise ValueError(f"{name} has no column of samples: check that it is the right file.")
    for column in columns.keys() - names:
        step = np.median(np.diff(columns[column])) * fs
        is_right = np.isclose(step, [1, 1e3, 1e6, fs], rtol=0.15).any()  # In s, ms, µs or samples.
        if key(column).startswith("time") and not is_right:
            raise ValueError(f"Column {column!r} does not advance at {fs:g} Hz: check --fs.")
    chosen = names[choose_lead(names, lead)]
    return Record(columns[chosen], fs, name, chosen)


def read_records(
    folder: PathLike, names: Sequence[str] = (), lead: str | None = None, annotator: str = "atr"
) -> list[Record]:
    """Read annotated records by name, "DS1" or "DS2"; by default, all in the folder.

    ``lead="all"`` gives a record for each ECG lead, the preferred one first.

    Parameters
    ----------
    folder : str or path
    names : sequence of str
        Records, or "DS1" or "DS2". By default, every annotated record.
    lead : str, optional
        A name, or a position from 1. By default, the nearest to lead II. "all" gives a record for
        each ECG lead.
    annotator : str
        The ending of the annotation files.

    Returns
    -------
    list of Record
    """
    listed = " ".join(SPLITS.get(name.upper(), name) for name in names)
    chosen = listed.replace(",", " ").split()
    chosen = chosen or sorted(path.stem for path in Path(folder).glob(f"*.{annotator}"))
    if not chosen:
        raise FileNotFoundError(
            f"{folder} holds no .{annotator} annotations: `orthoecho data fetch mitdb` gets some."
        )
    paths = [Path(folder, name) for name in dict.fromkeys(chosen)]
    return [record for path in paths for record in _read_leads(path, lead, annotator)]


def check_annotation_path(path: PathLike) -> None:
    """Refuse to replace any file but annotations that ``write_annotations`` wrote."""
    check_destination(path)
    if Path(path).exists():
        with Path(path).open("rb") as file:
            if _SIGNATURE.encode() not in file.read(1024):
                raise FileExistsError(
                    f"{path} exists and is not orthoecho's own, so it is kept: "
                    "choose another name for the annotations."
                )


def write_annotations(path: PathLike, beats: Integers, labels: Sequence[str], fs: float) -> None:
    """Write beats as a WFDB annotation file. A record's own annotations are never replaced.

    Parameters
    ----------
    path : str or path
    beats : ndarray of int
        Each beat's sample.
    labels : sequence of str
    fs : float
        The sampling rate, in hertz.
    """
    check_annotation_path(path)
    wfdb, notes = _wfdb(), [_SIGNATURE, *[""] * len(beats)][: len(beats)]
    marks = wfdb.Annotation(
        "beats", "ann", sample_indices=beats, symbols=list(labels), notes=notes, fs=fs
    )
    with tempfile.TemporaryDirectory() as scratch, atomic_write(path) as file:
        wfdb.write_annotations(Path(scratch, "beats.ann"), marks)
        file.write(Path(scratch, "beats.ann").read_bytes())
