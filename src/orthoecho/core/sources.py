"""A digest of the package's own code, to tell whether a stored result still stands."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def source_digest(containing: bytes = b"") -> str:
    """A digest of the source files that contain some text; by default, of all."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        if containing in (source := path.read_bytes()):
            digest.update(source)
    return digest.hexdigest()[:16]
