"""Options that several commands share."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from orthoecho.tables.options import ReadOptions

if TYPE_CHECKING:
    from orthoecho.tables.arrangement import Keys
    from orthoecho.tables.columns import Table

TableFile = Annotated[Path, Parameter(allow_leading_hyphen=True)]
Output = Annotated[Path | None, Parameter(name=["--output", "-o"])]
AsJson = Annotated[bool, Parameter(name="--json", help="Print the figures as JSON.")]
Columns = Annotated[tuple[str, ...], Parameter(show_default=False)]
Time = Annotated[
    Columns,
    Parameter(
        help="The column of dates or times, if it is not found; or several, such as year,month; "
        "or none, to keep the rows as they come."
    ),
]
RandomSeed = Annotated[int, Parameter(help="Seeds the masks and the folds.")]
ReservoirKind = Annotated[
    Literal["delay", "classic", "echo-state"], Parameter(help="The reservoir to start from.")
]
Method = Annotated[
    Literal["auto", "linear", "polynomial", "reservoir"],
    Parameter(
        help='"auto" searches among many methods, and may average the best. A linear model and a '
        "polynomial print their equation."
    ),
]
Tune = Annotated[bool, Parameter(help="Search for better settings, on the training rows alone.")]
Trials = Annotated[int, Parameter(help="How many settings --tune tries.")]
Settings = Annotated[
    tuple[str, ...],
    Parameter(
        name="--set",
        show_default=False,
        help="A parameter of the model, as NAME=VALUE, such as n_nodes=100. May be repeated.",
    ),
]


@Parameter(name="*", group="Reading the table")
@dataclass(frozen=True, kw_only=True)
class Reading(ReadOptions):
    __doc__ = ReadOptions.__doc__

    # These need more than a plain flag.
    missing: Annotated[Columns, Parameter(allow_leading_hyphen=True)] = ()
    keep_value: Annotated[
        tuple[float, ...], Parameter(allow_leading_hyphen=True, show_default=False)
    ] = ()
    day_first: Annotated[bool | None, Parameter(negative="--month-first")] = None

    def read(
        self, path: Path, wanted: Sequence[str | None] = (), group: Sequence[str] = ()
    ) -> Table:
        """Read a whole table, in which the ``wanted`` columns are expected."""
        from orthoecho.tables.reading import read_table

        return read_table(path, self, [*wanted, *group], group)


AS_FOUND = Reading()


def find_columns(table: Table, given: Sequence[str]) -> list[str]:
    """Resolve column options, each a name, a position, or several of them joined by commas."""
    names = [part for text in given for part in ([text] if table.match(text) else text.split(","))]
    return list(dict.fromkeys(table.find(name.strip()) for name in names))


def find_keys(table: Table, time: Sequence[str], group: Sequence[str]) -> Keys:
    """Resolve ``--time`` and ``--group``, either of which may be "none"."""
    from orthoecho.tables.arrangement import Keys

    def found(given: Sequence[str]) -> list[str] | None:
        is_none = [name.lower() for name in given] == ["none"] and not table.has("none")
        return [] if is_none else find_columns(table, given) or None

    return Keys(found(time), found(group))


def make_reservoir(kind: str) -> Any:
    """The reservoir that ``--reservoir`` names."""
    import orthoecho as oe

    kinds: dict[str, Any] = {"delay": oe.DelayReservoir, "classic": oe.DelayReservoir.classic}
    return kinds.get(kind, oe.EchoStateReservoir)()


def one_step_model(method: str) -> Any:
    """The forecaster's model that ``--model`` names."""
    import orthoecho as oe

    return {
        "auto": None,
        "linear": oe.RidgeReadout(),
        "polynomial": oe.PolynomialRegressor(),
        "reservoir": oe.ReservoirRegressor(degree="auto"),
    }[method]


def parse_value(text: str) -> Any:
    """Read a number, a list, True, False or None; anything else is a word."""
    try:
        return ast.literal_eval(text.strip())
    except ValueError, SyntaxError:
        return text.strip()


def split_setting(setting: str) -> tuple[str, str]:
    """Split NAME=VALUE."""
    name, equals, value = setting.partition("=")
    if not equals:
        raise ValueError(f"{setting!r} has no value: write it as NAME=VALUE.")
    return name.strip(), value


def apply_settings(model: Any, settings: Sequence[str]) -> Any:
    """Apply each NAME=VALUE to a model, or to the part of it that has that parameter."""
    from orthoecho.estimator.parts import full_name

    for name, value in map(split_setting, settings):
        model.set_params(**{full_name(model, name): parse_value(value)})
    return model
