"""A C file in the making: its tables, its state and its functions, with the memory they take."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike

_NUMBERS_A_LINE = 4
_LARGEST_SHORT = 2**15 - 1
_PLAIN_CHARACTER = re.compile(rb"[A-Za-z0-9 _.,:;=+<>()\[\]{}#%&|!^~@$'-]")


class Member(NamedTuple):
    """An array in the state: its value at rest, and the table of any other that it resumes with."""

    name: str
    size: int
    rest: str
    resumed: str | None


@dataclass
class Program:
    """Templates call ``table``, ``member`` and ``local`` for all that takes memory."""

    name: str
    precision: str
    tables: list[str] = field(default_factory=list)
    members: list[Member] = field(default_factory=list)
    # Whole numbers in the state, which are 0 at rest, and what each resumes with.
    counters: dict[str, int] = field(default_factory=dict)
    # A forecaster's time, at rest and when it resumes.
    clock: tuple[int, int] | None = None
    functions: list[str] = field(default_factory=list)
    flash_bytes: int = 0
    n_locals: int = 0
    largest_index: int = 0

    def __post_init__(self) -> None:
        self._environment = Environment(
            loader=PackageLoader(__package__, "c"), undefined=StrictUndefined, trim_blocks=True,
            lstrip_blocks=True, keep_trailing_newline=True,
        )  # fmt: skip
        self._environment.filters |= {"number": self.number, "string": string}
        self._environment.globals |= {
            "program": self,
            "name": self.name,
            "NAME": self.name.upper(),
            "real": f"{self.name}_real",
            "index": f"{self.name}_index",
            "f": self.suffix,
        }

    @property
    def suffix(self) -> str:
        """What ends the name of a function of math.h, at this precision."""
        return "f" * (self.precision == "float")

    @property
    def real_bytes(self) -> int:
        """The size of a number."""
        return 4 if self.precision == "float" else 8

    @property
    def has_short_indices(self) -> bool:
        """Whether a 16-bit int reaches every array's end."""
        return self.largest_index <= _LARGEST_SHORT

    def render(self, template: str, **values: object) -> str:
        """Fill in one of the templates."""
        return self._environment.get_template(f"{template}.c.jinja").render(**values)

    def number(self, value: float) -> str:
        """A literal."""
        if np.isinf(value):
            return "-" * int(value < 0) + "INFINITY"
        if self.precision == "double":
            return repr(float(value))
        if abs(value) > 1e30:
            raise ValueError(f"The model holds {value:.3g}, too large for float: use double.")
        return f"{np.float32(value):.8e}f"

    def table(self, label: str, values: ArrayLike) -> str:
        """Put constants in flash. Returns their name, to be read by ``read``."""
        flat, own = np.ravel(values), f"{self.name}_{label}{len(self.functions)}"
        flat = flat if flat.size else np.zeros(1, flat.dtype)  # C has no empty arrays.
        if flat.dtype.kind == "i":
            self.largest_index = max(self.largest_index, int(flat.max()))
            kind, size = ("int16_t", 2) if flat.max() <= _LARGEST_SHORT else ("int32_t", 4)
            cells, step = [*map(str, flat.tolist())], 4 * _NUMBERS_A_LINE
        else:
            kind, size = f"{self.name}_real", self.real_bytes
            cells, step = [*map(self.number, flat.tolist())], _NUMBERS_A_LINE
        lines = ",\n    ".join(", ".join(cells[i : i + step]) for i in range(0, len(cells), step))
        self.tables.append(
            f"static const {kind} {own}[] {self.name.upper()}_FLASH = {{\n    {lines}\n}};"
        )
        self.flash_bytes += size * len(cells)
        self.largest_index = max(self.largest_index, len(cells))
        return own

    def member(self, label: str, size: int, rest: str, resumed: ArrayLike | None = None) -> str:
        """Add an array to the state. ``rest`` is a C expression for its element ``i``."""
        own = f"{label}{len(self.functions)}"
        table = None if resumed is None else self.table(f"resumed_{label}", resumed)
        self.members.append(Member(own, size, rest, table))
        self.largest_index = max(self.largest_index, size)
        return f"state->{own}"

    def counter(self, label: str, resumed: int = 0) -> str:
        """Add a whole number to the state."""
        own = f"{label}{len(self.functions)}"
        self.counters[own] = resumed
        return f"state->{own}"

    def local(self, label: str, size: int) -> str:
        """Declare an array on the stack."""
        self.n_locals += size
        self.largest_index = max(self.largest_index, size)
        return f"{self.name}_real {label}[{size}];"


def string(text: object) -> str:
    """A C string literal. What could end a string or comment, or start a trigraph, is octal."""
    codes = str(text).encode()[:1000]
    characters = (chr(b) if _PLAIN_CHARACTER.match(bytes([b])) else f"\\{b:03o}" for b in codes)
    return '"' + "".join(characters) + '"'
