"""Turn a table's columns into a model's inputs, the same way when fitting and predicting."""

import re
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Floats
from orthoecho.tables.cells import PARSED_AS_MISSING, decimal_marks, key
from orthoecho.tables.columns import Table
from orthoecho.tables.remarks import CellError

# One column's treatment, in plain values so that a model file can hold it: "name", and either
# "fill" (for missing numbers) or "levels" (of text) with their "shares" and how many of them
# are "skipped": of two levels, the second says all.
Recipe: TypeAlias = dict[str, Any]

_MOST_LEVELS, _MOST_STATED_LEVELS, _MOST_CODES = 50, 500, 20
_PLAIN_NUMBER = re.compile(r"[-+]?\d{1,15}(\.\d*)?")
_IDENTIFIER = re.compile(
    r"(.*[ _.-])?(id|idx|index)|#|no\.?|nr\.?|row([ _.]?names?)?|serial"
    r"|unnamed: \d+|_*index_level_\d+_*"
)


def plan_inputs(
    table: Table, excluded: Collection[str], categorical: Collection[str] = ()
) -> list[Recipe]:
    """Decide how to use each column, noting on the table those that are left out."""
    recipes = []
    for name in table.names:
        if name not in excluded:
            plan = _plan_column(table, name, name in categorical)
            if isinstance(plan, str):
                table.notes.append(f"Left out column {name!r}: {plan}.")
            else:
                recipes.append({"name": name} | plan)
    return recipes


def _plan_column(table: Table, name: str, is_categorical: bool) -> Recipe | str:
    """A recipe, or the reason to leave the column out."""
    kind = table.kind(name)
    if is_categorical or kind == "text" or (kind == "number" and _holds_codes(table, name)):
        return _plan_categories(table, name, _MOST_STATED_LEVELS if is_categorical else None)
    if kind != "number":
        return {"empty": "it is empty", "date": "it holds dates", "time": "it holds times"}[kind]
    if key(name) in ("date", "datetime", "timestamp"):
        return "it holds dates"
    is_named_so = _IDENTIFIER.fullmatch(key(name)) or name.endswith(("Id", "ID"))
    try:
        values = table.numbers(name)
    except CellError as error:
        labels = pd.Series(table.labels(name), dtype="string")
        if is_named_so and labels.is_unique and labels.str.isalnum().all():  # Such as 14, 15A.
            return "it numbers the rows"
        cure = "for a column of codes, use --categorical or --ignore"
        raise ValueError(f"{str(error).removesuffix('.')}; {cure}.") from error
    if (share := np.isnan(values).mean()) > 0.5:
        return f"{share:.0%} of it is missing"
    is_unlabelled = table.has_header and name in table.unnamed
    if (is_named_so or is_unlabelled) and not np.any(values % 1) and pd.Index(values).is_unique:
        return "it numbers the rows"
    return {"fill": float(np.nanmedian(values))}


def _holds_codes(table: Table, name: str) -> bool:
    """Whether a few numbers share a column with recurring words, as in 1, 2, 3+."""
    if table.frame[name].dtype.kind in "iuf":
        return False
    counts = pd.Series(table.labels(name)).value_counts()
    if len(counts) > min(_MOST_CODES, len(table) // 5):
        return False
    return bool(sum(count for cell, count in counts.items() if not decimal_marks(cell)) >= 3)


def _plan_categories(table: Table, name: str, stated_limit: int | None) -> Recipe | str:
    labels = _with_blanks(table.labels(name))
    levels = sorted(distinct_labels(labels).values(), key=key)
    if stated_limit and len(levels) > stated_limit:
        raise ValueError(
            f"Column {name!r} has {len(levels):,} values, over the limit of {stated_limit} "
            "categories: group them, or --ignore it."
        )
    if not stated_limit and len(levels) > min(_MOST_LEVELS, max(2, len(table) // 2)):
        return f"its {len(levels):,} different texts look like identifiers (see --categorical)"
    table.notes.append(f"The {len(levels)} values of column {name!r} are categories.")
    shares = pd.Series(labels).map(key).value_counts(normalize=True)
    recipe = {"levels": levels, "shares": [shares[key(level)] for level in levels]}
    return recipe | {"skipped": int(len(levels) == 2)}


def _number_or_key(label: str) -> float | str:
    """Another file may spell the code 7 as 07 or as 7.0."""
    return float(label) if _PLAIN_NUMBER.fullmatch(label) else key(label)


def _with_blanks(labels: Any) -> Any:
    """Make empty cells, and those that read NA, a category of their own."""
    return np.where(pd.isna(labels) | pd.Series(labels).isin(PARSED_AS_MISSING), "(none)", labels)


def distinct_labels(labels: Any) -> dict[str, str]:
    """Each label's commonest spelling, by the form in which labels are compared."""
    counts = pd.Series(labels).value_counts()
    return {key(label): label for label in reversed(counts.index)}


def make_inputs(
    table: Table, recipes: list[Recipe], *, in_time_order: bool, before: Any = None
) -> Any:
    """Apply recipes, giving a DataFrame of floats with nothing missing.

    In time order, a missing number repeats the one before it. ``before`` is the row before all.
    """
    columns: dict[str, Floats] = {}
    for recipe, name in zip(recipes, _locate(table, recipes), strict=True):
        if "levels" in recipe:
            columns |= _indicators(table, name, recipe)
        else:
            columns[recipe["name"]] = _filled(table, name, recipe, in_time_order, before)
    return pd.DataFrame(columns, index=range(len(table)))


def _locate(table: Table, recipes: list[Recipe]) -> list[str]:
    """Match columns by name; or by position, where one side has no names to match."""
    found = [table.match(recipe["name"]) for recipe in recipes]
    were_unnamed = all(re.fullmatch(r"c\d+", recipe["name"]) for recipe in recipes)
    filled = [
        name for name in table.names if table.kind(name) != "empty" or name not in table.unnamed
    ]
    if (were_unnamed or not table.has_header) and len(filled) == len(recipes) and None in found:
        table.notes.append("Matched the columns by position, having no names to match.")
        return filled
    if absent := [recipe["name"] for recipe, name in zip(recipes, found, strict=True) if not name]:
        raise ValueError(
            f"The table lacks the model's column(s) {', '.join(map(repr, absent))}: add them."
        )
    return [name for name in found if name]


def _filled(table: Table, name: str, recipe: Recipe, in_time_order: bool, before: Any) -> Floats:
    values = table.numbers(name)
    is_missing = np.isnan(values)
    if is_missing.any():
        first = table.where(int(is_missing.argmax()))
        if "fill" not in recipe:
            raise ValueError(f"Column {name!r} has no value on {first}: fill it in.")
        fill = recipe["fill"]
        if in_time_order:
            values = pd.Series(values).ffill().to_numpy()
            fill = fill if before is None else before[recipe["name"]]
        values = np.where(np.isnan(values), fill, values)
        filler = "the value before" if in_time_order else f"its median, {recipe['fill']:.6g}"
        table.notes.append(
            f"Filled {is_missing.sum():,} missing cell(s) of {name!r}, the first on "
            f"{first}, with {filler}."
        )
    return values


def _indicators(table: Table, name: str, recipe: Recipe) -> dict[str, Floats]:
    """One column for each level. An unknown value gets each level's share of the training rows."""
    levels = recipe["levels"]
    codes, spellings = pd.factorize(_with_blanks(table.labels(name)))
    positions = {form(level): i for form in (_number_or_key, key) for i, level in enumerate(levels)}
    places = [
        positions.get(key(text), positions.get(_number_or_key(text), -1)) for text in spellings
    ]
    found = np.array(places, dtype=np.int64)[codes]
    if (is_unknown := found < 0).any():
        table.notes.append(
            f"{is_unknown.sum():,} cell(s) of {name!r}, the first on "
            f"{table.where(int(is_unknown.argmax()))}, are empty or new: took the average category."
        )
    indicators = np.where(
        is_unknown[:, None], recipe["shares"], found[:, None] == range(len(levels))
    )
    used = range(recipe.get("skipped", 0), len(levels))
    return {f"{recipe['name']}={levels[i]}": indicators[:, i] for i in used}
