"""Decide whether texts that differ only in case, such as "Co" and "CO", are one value."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from orthoecho.core.arrays import Flags, Floats, Integers
from orthoecho.core.text import key

_SIGNIFICANCE = 0.01
# With nothing to test it on, a spelling is a slip if it is this much rarer, or occurs once.
_SLIP = 0.1


def merged_spellings(
    codes: Integers, spellings: Sequence[str], witnesses: Floats | None
) -> list[str]:
    """What each spelling is taken as: a commoner one, unless the data tells the two apart.

    The ``witnesses`` are the model's other side: the targets for an input, the inputs for a label.
    """
    counts = Counter[str]()
    for spelling, count in zip(spellings, np.bincount(codes).tolist(), strict=False):
        counts[spelling] += count
    texts, kept, taken = np.array(spellings, dtype=object), defaultdict[str, list[str]](list), {}

    def are_one(rare: str, common: str) -> bool:
        if witnesses is None:
            return counts[rare] < _SLIP * counts[common] or counts[rare] == 1 < counts[common]
        return not _differ(witnesses, (texts == rare)[codes], (texts == common)[codes])

    for spelling, _ in (+counts).most_common():
        alike = kept[key(spelling)]
        taken[spelling] = next((other for other in alike if are_one(spelling, other)), spelling)
        if taken[spelling] == spelling:
            alike.append(spelling)
    return [taken.get(spelling, spelling) for spelling in spellings]


def merger_note(name: str, spellings: Sequence[str], taken: Sequence[str]) -> list[str]:
    """A note on the spellings that were taken as others, if any were."""
    merged = {old: new for old, new in zip(spellings, taken, strict=True) if old != new}
    return [
        f"In column {name!r}, took {old!r} as {new!r}, which differs only in case"
        + (f", and {len(merged) - 1} more likewise." if len(merged) > 1 else ".")
        for old, new in [*merged.items()][:1]
    ]


def _differ(columns: Floats, one: Flags, other: Flags) -> bool:
    """Whether any column is distributed otherwise in two sets of rows."""
    from scipy.stats import ks_2samp  # Slow to import.

    tests = ks_2samp(columns[one], columns[other], nan_policy="omit")
    return bool(np.fmin.reduce(tests.pvalue) < _SIGNIFICANCE / columns.shape[1])
