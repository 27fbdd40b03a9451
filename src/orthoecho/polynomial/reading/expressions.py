"""The text of a formula: names, curves and limits, and sums that are flat or nested."""

import keyword
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from importlib.metadata import version
from typing import NamedTuple, Self

from orthoecho.polynomial.reading.algebra import SparseTerms
from orthoecho.polynomial.reading.powers import Powers
from orthoecho.stages.transform import Curve

LITERAL = re.compile(r"True|False|-?\d+(\.\d+)?(e[-+]\d+)?")
_MOST_FLAT_TERMS = 24
# Parsers recurse on each bracket and each part of a sum, and their stacks are short.
_MOST_NESTED_DEGREE, _MOST_SUMMANDS = 70, 24
# numexpr takes no more columns and constants than about this.
_MOST_OPERANDS = 30
# Unless a power is written as a float, one of whole numbers may wrap from this degree on.
_LARGE_POWER = 5

# A term's place among the weights, and its factors as (variable, degree).
type _Term = tuple[int, list[tuple[int, int]]]


def variable(name: str) -> str:
    """A column's name as it stands in an expression: in backticks unless it is an identifier."""
    if name.isidentifier() and not keyword.iskeyword(name) and name.lower() != "inf":
        return name
    return "`" + re.sub(r"\s", " ", name).replace("`", "``") + "`"


class Operand(NamedTuple):
    """An expression that binds as tightly as a name. Whole numbers wrap, and need care."""

    text: str
    is_whole: bool = False

    def clipped(self, low: float, high: float) -> Operand:
        """Held within limits, either of which may be infinite."""
        if (low, high) == (-math.inf, math.inf):
            return self
        ends = ", ".join(repr(float(end)) if math.isfinite(end) else "None" for end in (low, high))
        cast = ".astype('float')" * self.is_whole
        return Operand(f"{self.text}{cast}.clip({ends})")

    def standardised(self, shift: float, scale: float) -> Operand:
        """(self − shift) / scale."""
        if (shift, scale) == (0, 1):
            return self
        if shift and scale < 0:
            text, scale = f"({float(shift)!r} - {self._float()})", -scale
        else:
            text = f"({self.text}{_plus(-shift)})" if shift else self.text
        return Operand(text if scale == 1 else f"({text}/{float(scale)!r})")

    def curved(self, curve: Curve, columns: Collection[str]) -> Operand:
        """Through a curve, but for its floor. ``columns`` hide functions of their names."""
        if curve.is_identity:
            return self
        inner = self.standardised(curve.shift, curve.scale)
        if curve.function == "reciprocal":
            return Operand(f"(1.0/{inner.text})")
        # NumPy takes the logarithm of 8-bit numbers in half precision.
        argument = f"({self._float()})" if inner is self else inner.text
        if curve.function == "log" and "log" in columns:
            return Operand(f"({math.log(10)!r}*log10{argument})")
        return Operand(curve.function + argument)

    def power(self, exponent: int) -> str:
        """To follow a float in a product. numexpr multiplies out even a float exponent."""
        if exponent == 1 or (self.is_whole and exponent == 2):
            return "*".join([self.text] * exponent)
        base = f"({self._float()})" if self.is_whole else self.text
        return f"{base}**{exponent}{'.0' * (exponent >= _LARGE_POWER)}"

    def _float(self) -> str:
        return "1.0*" * self.is_whole + self.text


def _plus(number: float) -> str:
    return f" {'-' if number < 0 else '+'} {abs(float(number))!r}"


class Layout(NamedTuple):
    """A sum of terms with places for its weights, which many outputs can share."""

    template: str
    # For each place in turn: its term, whether it opens a sum, and whether it must be a float.
    places: list[tuple[int, bool, bool]]

    @classmethod
    def of(
        cls,
        terms: SparseTerms,
        kept: Sequence[int],
        variables: Mapping[int, tuple[Operand, Powers]],
    ) -> Self:
        """Flat and in graded order if it is short, and else nested by shared factors."""
        rows = zip(kept, terms.columns[kept].tolist(), terms.degrees[kept].tolist(), strict=True)
        own = [(t, [f for f in zip(c, d, strict=True) if f[1]]) for t, c, d in rows]
        own.sort(key=lambda term: (_degree(term), [(column, -k) for column, k in term[1]]))
        writer = _Writer(variables)
        is_long = len(own) > _MOST_FLAT_TERMS or any(p.roots for _, p in variables.values())
        if own and is_long and _degree(own[-1]) <= _MOST_NESTED_DEGREE:
            counts = Counter(column for _, factors in own for column, _ in factors)
            for _, factors in own:
                factors.sort(key=lambda factor: -counts[factor[0]])
            return cls(writer.nested(own, (-1, 0)), writer.places)
        parts = [writer.term(term, (-1, 0), index) for index, term in enumerate(own)]
        return cls(_sum(parts) or "0", writer.places)

    def filled(self, numbers: Mapping[int, str]) -> str:
        """The text, given that of each term's weight."""
        cells = []
        for term, is_first, is_float in self.places:
            number = numbers[term]
            if is_float and "." not in number and "e" not in number:
                number += ".0"
            if not is_first:
                number = f"- {number[1:]}" if number[0] == "-" else f"+ {number}"
            cells.append(number)
        return self.template.format(*cells)


def _degree(term: _Term) -> int:
    return sum(degree for _, degree in term[1])


class _Writer:
    """Writes Horner's form. ``done`` is a variable, and how much of it is outside the bracket."""

    def __init__(self, variables: Mapping[int, tuple[Operand, Powers]]) -> None:
        self._variables = variables
        self.places: list[tuple[int, bool, bool]] = []

    def term(self, term: _Term, done: tuple[int, int], position: int) -> str:
        place, factors = term
        has_whole = any(self._variables[column][0].is_whole for column, _ in factors)
        self.places.append((place, position % _MOST_SUMMANDS == 0, has_whole or done[0] >= 0))
        return "*".join(["{}", *(self._factor(*factor, done) for factor in factors)])

    def nested(self, terms: list[_Term], done: tuple[int, int]) -> str:
        groups = defaultdict(list)
        for term in terms:
            groups[term[1][0][0] if term[1] else -1].append(term)
        parts: list[str] = []
        # The deepest bracket comes last, where it adds least to the depth of the syntax tree.
        for column in sorted(groups, key=lambda column: (column >= 0, column == done[0], column)):
            if len(group := groups[column]) == 1:
                parts.append(self.term(group[0], done, len(parts)))
                continue
            shared = min(factors[0][1] for _, factors in group)
            rest = [(place, factors[factors[0][1] == shared :]) for place, factors in group]
            inner, factor = self.nested(rest, (column, shared)), self._factor(column, shared, done)
            # A product of whole numbers must begin with a float.
            is_whole = self._variables[column][0].is_whole and "*" in factor
            product = f"({inner})*{factor}" if is_whole else f"{factor}*({inner})"
            parts.append("+ " * bool(len(parts) % _MOST_SUMMANDS) + product)
        return _sum(parts)

    def _factor(self, column: int, degree: int, done: tuple[int, int]) -> str:
        (operand, powers), start = self._variables[column], done[1] * (column == done[0])
        if powers.roots:
            text = "*".join(operand.standardised(r, 1).text for r in powers.roots[start:degree])
        else:
            text = operand.power(degree - start)
        return text.replace("{", "{{").replace("}", "}}")


def _sum(parts: list[str]) -> str:
    """Join signed parts, in brackets of a few. The first of each bracket has no plus sign."""
    if len(parts) <= _MOST_SUMMANDS:
        return " ".join(parts)
    groups = [parts[i : i + _MOST_SUMMANDS] for i in range(0, len(parts), _MOST_SUMMANDS)]
    return _sum([
        "+ " * bool(index % _MOST_SUMMANDS) + f"({' '.join(group)})"
        for index, group in enumerate(groups)
    ])  # fmt: skip


@cache
def _brackets_have_methods() -> bool:
    """Whether ``DataFrame.eval`` reads ``(a + b).clip(0, 1)``."""
    return int(version("pandas").partition(".")[0]) >= 3


def limited(text: str, low: float, high: float, n_operands: int) -> str:
    """A sum held within limits, either of which may be infinite."""
    # With a method on its bracket, pandas does the sum itself, and numexpr's bound is no matter.
    has_methods = _brackets_have_methods()
    if (low, high) == (-math.inf, math.inf):
        return f"({text}).copy()" if has_methods and n_operands > _MOST_OPERANDS else text
    if has_methods:
        return Operand(f"({text})").clipped(low, high).text
    ends = [
        f"abs({text}{_plus(-end)})" if math.isfinite(end) else f"({text})" for end in (low, high)
    ]
    middle = sum(end for end in (low, high) if math.isfinite(end))
    sign = "-" if math.isfinite(high) else "+"
    return f"({ends[0]} {sign} {ends[1]}{_plus(middle)})/2.0"


def inverted(text: str, curve: Curve, columns: Collection[str]) -> str:
    """Through the inverse of an output's curve. ``columns`` hide functions of their names."""
    if curve.is_identity:
        return text
    exp = f"{math.e!r}**" if "exp" in columns else "exp"
    text = f"{exp if curve.function == 'log' else 'sinh'}({text})"
    if curve.scale != 1:
        text = f"{float(curve.scale)!r}*{text}"
    return text + _plus(curve.shift) if curve.shift else text
