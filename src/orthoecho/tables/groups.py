"""Tell apart the series, subjects or runs that share a table."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.text import BLANK, key
from orthoecho.tables.columns import Table
from orthoecho.tables.time_names import names_run, names_time

# A group's value in each of the columns that make the groups.
Label: TypeAlias = tuple[str, ...]

_FEWEST_ROWS, _MOST_KEYS = 4, 3


def group_rows(table: Table, names: Sequence[str], *, is_exact: bool) -> dict[Label, Integers]:
    """Each group's rows, in the order of the labels and not of the file."""
    if not names:
        return {(): np.arange(len(table))}
    columns = {name: _labels(table, name, is_exact) for name in names}
    groups = pd.DataFrame(columns).groupby([*names]).indices
    labelled = {label if len(names) > 1 else (label,): rows for label, rows in groups.items()}
    return dict(sorted(labelled.items(), key=lambda item: [*map(_rank, item[0])]))


def _labels(table: Table, name: str, is_exact: bool) -> np.ndarray:
    """Spellings that differ in case are one label, where their rows are mixed together."""
    codes, spellings = table.categories(name)
    by_key = defaultdict(list)
    for code, spelling in enumerate(spellings):
        by_key[key(spelling)].append(code)
    for alike in (alike for alike in by_key.values() if len(alike) > 1 and not is_exact):
        own, texts = codes[np.isin(codes, alike)], sorted({spellings[code] for code in alike})
        if len(texts) > 1 and np.count_nonzero(np.diff(own)) >= len(alike):
            table.notes.append(f"In column {name!r}, took {texts[1]!r} as {texts[0]!r}.")
            spellings = [texts[0] if text in texts else text for text in spellings]
    return np.array(spellings, dtype=object)[codes]


def _rank(label: str) -> tuple[float, str, str]:
    """Run 2 comes before run 10."""
    number = float(label) if label.removeprefix("-").replace(".", "", 1).isdecimal() else np.inf
    return number, key(label), label


def blank_group(groups: dict[Label, Integers]) -> Integers | None:
    """The rows that lack a label, if there are any."""
    return next((rows for label, rows in groups.items() if BLANK in label), None)


def columns_between_series(table: Table, times: Floats, used: Collection[str]) -> list[str]:
    """The columns, if any, whose values are series that run side by side."""
    slots = pd.DataFrame({0: times})
    if not (n_repeats := slots.duplicated().sum()):
        return []
    labels = pd.DataFrame(_label_codes(table, used), slots.index)

    def count_repeats(names: list[str]) -> int:
        return int(slots.join(labels[names]).duplicated().sum())

    names: list[str] = []
    while len(names) < min(_MOST_KEYS, labels.shape[1]):
        names.append(min(labels, key=lambda name: count_repeats([*{*names, name}])))
        if count_repeats([*set(names)]) <= n_repeats // 10:
            # A few repeats may differ in any column by chance.
            is_many = 2 * n_repeats >= len(table) - labels[names].value_counts().max()
            return [name for name in labels if name in names] if is_many else []
    return []


def column_of_blocks(table: Table, used: Collection[str]) -> str | None:
    """A column of text, or one named like a run, that holds each value for one stretch of rows."""
    for name, codes in _label_codes(table, used).items():
        is_label = names_run(name) or table.kind(name) == "text"
        is_in_blocks = np.count_nonzero(np.diff(codes)) == codes.max()
        if is_label and is_in_blocks and np.bincount(codes).min() > 2 * _FEWEST_ROWS:
            return name
    return None


def _label_codes(table: Table, used: Collection[str]) -> dict[str, Integers]:
    """The columns that hold a few values, each many times. Text comes first."""
    found = {}
    for name in sorted(table.names, key=lambda name: table.frame[name].dtype.kind in "iuf"):
        if name not in used and not names_time(name):
            codes = pd.factorize(table.frame[name], use_na_sentinel=False)[0]
            if 0 < codes.max() < len(table) // _FEWEST_ROWS:
                found[name] = codes
    return found
