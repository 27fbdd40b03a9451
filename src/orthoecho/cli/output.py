"""Results go to standard output; notes and progress go to standard error."""

import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TextIO

from orthoecho.cli.flags import worded_note

_FORMULA = re.compile(r"\s*[=+\-@\t\r]")
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str = "", file: TextIO | None = None) -> None:
    """Print text that may hold users' own, without letting it control the terminal."""
    file = file or sys.stdout
    encoding = file.encoding or "utf-8"
    print(_CONTROL.sub("?", text).encode(encoding, "replace").decode(encoding), file=file)


def note(*lines: str) -> None:
    """Tell the user something that is not a result."""
    for line in dict.fromkeys(map(worded_note, lines)):
        say(line, sys.stderr)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], file: TextIO | None = None
) -> None:
    """Print aligned columns, the first to the left and the others to the right."""
    cells = [list(header)] + [
        [f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *others in cells:
        padded = [cell.rjust(width) for cell, width in zip(others, widths[1:], strict=True)]
        say("  ".join(["", first.ljust(widths[0]), *padded]).rstrip(), file)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(figures: dict[str, Any]) -> None:
    """Print strict JSON: arrays become lists, and NaN becomes null."""
    print(json.dumps(_plain(figures), indent=2, default=str))


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from running a cell as a formula."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def write_csv(frames: Iterable[Any], path: Path | None) -> None:
    """Write DataFrames as one CSV table, to a file or to standard output."""
    from orthoecho.core.files import atomic_write

    if path and path.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".npy", ".mat"):
        raise ValueError(f"The output is CSV: end its name in .csv, not {path.suffix}.")
    sys.stdout.flush()
    with atomic_write(path) if path else nullcontext(sys.stdout.buffer) as file:
        for index, frame in enumerate(frames):
            frame = frame.apply(lambda c: c.map(_as_text) if c.dtype.kind == "O" else c)
            header = [_as_text(name) for name in frame.columns] if index == 0 else False
            file.write(frame.to_csv(index=False, header=header, lineterminator="\n").encode())
