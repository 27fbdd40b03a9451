"""How names and labels are compared."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import lru_cache

# The keys of cells that stand for no value.
MISSING = frozenset({
    "", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "#n/a", "<na>", "?", "-", "--", "–", "—",
})  # fmt: skip
# The category of empty cells.
BLANK = "(none)"


@lru_cache(maxsize=2**14, typed=True)
def key(text: object) -> str:
    """The form in which names and labels are compared: no case, padding or invisible marks."""
    plain = unicodedata.normalize("NFKC", re.sub("[\ufeff\u200b]", "", str(text)))
    return " ".join(plain.split()).casefold()


def commonest_spellings(counts: Counter[str], form: Callable[[str], str] = key) -> dict[str, str]:
    """For each form that some texts take, the commonest of them; in a tie, the first."""
    return {form(text): text for text, _ in reversed(counts.most_common())}
