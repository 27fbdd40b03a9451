"""Write a model as one C99 file."""

import re
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from sklearn.utils.validation import check_is_fitted

from orthoecho.core.checks import check_choice, input_names
from orthoecho.core.files import PathLike, atomic_write
from orthoecho.export.precision import check_float_suffices
from orthoecho.export.stages import describe_stages

_PER_LINE = 4


def export_c(model: Any, path: PathLike, *, precision: str = "double", name: str = "model") -> None:
    """Write a C99 file that needs only libm and allocates nothing. Its first comment shows its use.

    Simulated noise is left out; converter bits are kept.

    Parameters
    ----------
    model : a fitted polynomial or delay-reservoir regressor or classifier
    path : str or path
    precision : {"double", "float"}
        "float" is refused where its rounding would spoil the predictions.
    name : str
        Begins every name in the file.
    """
    check_choice("precision", precision, ("double", "float"))
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,40}", name):
        raise ValueError(f"{name!r} cannot begin a C name: use letters, digits and underscores.")
    check_is_fitted(model)
    stages = describe_stages(model)
    if precision == "float":
        check_float_suffices(model)
    suffix = "f" * (precision == "float")

    def number(value: float) -> str:
        if np.isinf(value):
            return "-" * (value < 0) + "INFINITY"
        if suffix and abs(value) > 1e30:
            raise ValueError(f"The model holds {value:.3g}, too large for float: use double.")
        return f"{np.float32(value):.9e}f" if suffix else repr(float(value))

    def braces(values: Any) -> str:
        flat = np.ravel(values)
        cells = [*map(str if flat.dtype.kind in "iu" else number, flat.tolist())] or ["0"]
        step = _PER_LINE * (4 if flat.dtype.kind in "iu" else 1)
        lines = (", ".join(cells[start : start + step]) for start in range(0, len(cells), step))
        return "{\n    " + ",\n    ".join(lines) + "\n}"

    environment = Environment(
        loader=PackageLoader(__package__, "."), undefined=StrictUndefined, trim_blocks=True,
        keep_trailing_newline=True,
    )  # fmt: skip
    environment.filters |= {"number": number, "braces": braces, "string": _string}
    source = environment.get_template("model.c.jinja").render(
        kind=type(model).__name__, inputs=input_names(model), name=name, NAME=name.upper(),
        precision=precision, f=suffix, **stages,
    )  # fmt: skip
    with atomic_write(path) as file:
        file.write(source.encode("ascii"))


def _string(text: object) -> str:
    """A C string literal. What could end a string or comment, or start a trigraph, is octal."""
    plain = re.compile(rb"[A-Za-z0-9 _.,:;=+<>()\[\]{}#%&|!^~@$'-]")
    characters = (
        chr(b) if plain.match(bytes([b])) else f"\\{b:03o}" for b in str(text).encode()[:1000]
    )
    return '"' + "".join(characters) + '"'
