"""How names and labels are compared."""

import re
import unicodedata
from functools import lru_cache

# The keys of cells that stand for no value.
MISSING = frozenset({
    "", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "#n/a", "<na>", "?", "-", "--", "–", "—",
    ".", "..", ":",
})  # fmt: skip
# The category of empty cells.
BLANK = "(none)"


@lru_cache(maxsize=2**14, typed=True)
def key(text: object) -> str:
    """The form in which names and labels are compared: no case, padding or invisible marks."""
    plain = unicodedata.normalize("NFKC", re.sub("[\ufeff\u200b]", "", str(text)))
    return " ".join(plain.split()).casefold()
