"""Tell apart the series, subjects or runs that share a table."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.text import BLANK, key
from orthoecho.tables.columns import Table
from orthoecho.tables.remarks import TableError
from orthoecho.tables.time_names import names_series, names_time
from orthoecho.tables.time_order import fill_one_axis

# A group's value in each of the columns that make the groups.
type Label = tuple[str, ...]
type Groups = dict[Label, Integers]
# Which labels that differ only in case are one: all, those whose rows are mixed together, or none.
type Merging = Literal["all", "mixed", "none"]

_FEWEST_ROWS, _MOST_KEYS = 8, 3


def group_rows(table: Table, names: Sequence[str], merging: Merging, *, must_label: bool) -> Groups:
    """Each group's rows, in the order of the labels and not of the file."""
    if not names:
        return {(): np.arange(len(table))}
    columns = pd.DataFrame({name: _labels(table, name, merging) for name in names})
    if must_label and (is_blank := (columns == BLANK).any(axis=1)).any():
        raise TableError(f"The row on {table.where(is_blank.argmax())} has no group", "fill it in")
    groups = columns.groupby([*names]).indices
    labelled = {label if len(names) > 1 else (label,): rows for label, rows in groups.items()}
    return dict(sorted(labelled.items(), key=lambda item: [*map(_rank, item[0])]))


def _labels(table: Table, name: str, merging: Merging) -> np.ndarray:
    codes, spellings = table.categories(name)
    by_key = defaultdict(list)
    for code, spelling in enumerate(spellings):
        by_key[key(spelling)].append(code)
    for alike in (alike for alike in by_key.values() if len(alike) > 1 and merging != "none"):
        own, texts = codes[np.isin(codes, alike)], sorted({spellings[code] for code in alike})
        if len(texts) > 1 and (merging == "all" or np.count_nonzero(np.diff(own)) >= len(alike)):
            table.notes.append(f"In column {name!r}, took {texts[0]!r} as {texts[-1]!r}.")
            spellings = [texts[-1] if text in texts else text for text in spellings]
    return np.array(spellings, dtype=object)[codes]


def _rank(label: str) -> tuple[float, str, str]:
    """Run 2 comes before run 10."""
    number = float(label) if label.removeprefix("-").replace(".", "", 1).isdecimal() else np.inf
    return number, key(label), label


def divided(table: Table, rows: Integers, times: Floats | None = None) -> list[Integers]:
    """Cut rows at the lines of text between them, except where time simply goes on."""
    if not table.dividers or len(rows) < 2:
        return [rows]
    if times is not None and fill_one_axis(times[rows]):
        rows = rows[np.argsort(times[rows])]
    numbers = np.array(sorted(table.dividers))
    passed = np.searchsorted(numbers, table.frame.index[rows])
    is_cut = np.diff(passed) != 0
    if times is not None and len(within := (steps := np.diff(times[rows]))[~is_cut]):
        is_cut &= (steps * np.median(within) < 0) | (np.abs(steps) > 1.5 * np.abs(within).max())
    if len(lines := numbers[np.minimum(passed[:-1], passed[1:])[is_cut]]):
        listed = ", ".join(f"line {n} {table.dividers[n]}".strip() for n in lines[:3])
        listed += ", …" * (len(lines) > 3)
        table.notes.append(
            f"Text divides the rows into {len(lines) + 1:,} runs: {listed}."
            " What it says is no input: give a setting that differs between runs a column."
        )
    return [*map(np.sort, np.split(rows, np.flatnonzero(is_cut) + 1))]


def columns_between_series(
    table: Table, times: Floats, groups: Groups, used: Collection[str]
) -> list[str]:
    """The fewest columns, if any, whose values are series that run side by side in a group."""
    slots = pd.DataFrame({0: times, 1: 0})
    if not slots[0].is_unique and len(groups) > 1:
        rows, lengths = np.concatenate([*groups.values()]), [*map(len, groups.values())]
        slots.iloc[rows, 1] = np.repeat(np.arange(len(groups)), lengths)
    if slots[0].is_unique or not (n_repeats := slots.duplicated().sum()):
        return []
    labels, names = pd.DataFrame(_label_codes(table, used), slots.index), list[str]()

    def count_repeats(further: str) -> int:
        return int(slots.join(labels[[*{*names, further}]]).duplicated().sum())

    while len(names) < min(_MOST_KEYS, labels.shape[1]):
        names.append(min(labels, key=count_repeats))
        if count_repeats(names[0]) <= n_repeats // 10:
            # A few repeats may differ in any column by chance.
            n_others = len(table) - labels[names].value_counts().max()
            is_many = n_repeats >= min(_FEWEST_ROWS, n_others / 2)
            return [name for name in labels if name in names] if is_many else []
    return []


def column_of_series(table: Table, used: Collection[str], *, by_name: bool) -> str | None:
    """A column named like a shop or a run, whose values come in blocks or by turns.

    Unless it goes ``by_name`` alone, any text in blocks serves.
    """
    for name in table.names:
        if name in used or not (names_series(name) or (not by_name and table.kind(name) == "text")):
            continue
        codes = pd.factorize(table.frame[name], use_na_sentinel=False)[0]
        count = codes.max() + 1
        is_in_turns = names_series(name) and np.array_equal(codes[count:], codes[:-count])
        is_in_blocks = np.count_nonzero(np.diff(codes)) < count
        is_long = count > 1 and np.median(np.bincount(codes)) > _FEWEST_ROWS
        if is_long and (is_in_blocks or is_in_turns):
            return name
    return None


def _label_codes(table: Table, used: Collection[str]) -> dict[str, Integers]:
    """The columns whose values recur. Text comes first."""
    found = {}
    for name in sorted(table.names, key=lambda name: table.frame[name].dtype.kind in "iuf"):
        if name not in used and not names_time(name):
            codes = pd.factorize(table.frame[name], use_na_sentinel=False)[0]
            is_text = table.frame[name].dtype.kind not in "iuf"
            if 0 < codes.max() < len(table) // (2 if is_text else 4):
                found[name] = codes
    return found
