"""Format 3's stages, from the attributes that format 2 held."""

from typing import Any

import numpy as np

from orthoecho.core.records import require
from orthoecho.store.migrations.attributes import Function, Object

type Fields = dict[str, Any]
# Some fields, and the stages that go with them.
type Fitted = tuple[Fields, list[Fields]]

_PROBES = np.array([0.13, 0.71, 1.9])
_BLANK = "(none)"


def pick(old: Object, names: str) -> Fields:
    """Some attributes, named without their closing underscore."""
    return {name.removesuffix("_"): vars(old)[name] for name in names.split()}


def branches(*lists: list[Fields]) -> Fields:
    """Lists of stages side by side."""
    return {"kind": "branches", "branches": lists}


def encoding(old: Object, notes: Fields) -> Fields | None:
    """The command's recipes, which stood in the notes; or else the names of the columns."""
    names = vars(old).get("feature_names_in_")
    if names is None:
        return None
    in_time_order = old._class == "ReservoirRegressor"
    is_from_command = {"inputs", "targets", "group"} <= notes.keys()
    recipes = notes["inputs"] if is_from_command else [{"name": name} for name in names]
    return {
        "kind": "encode",
        "columns": [*map(_column, recipes)],
        "is_named": True,
        "in_time_order": in_time_order,
        "markers": notes.get("missing", ()) if is_from_command else (),
        "group": [*filter(None, [notes["group"]])] if is_from_command and in_time_order else [],
        "timing": None,
        "lists_indicators": True,
    }


def _column(recipe: Fields) -> Fields:
    if "levels" not in recipe:
        fields = {"kind": "number", "name": recipe["name"], "fill": recipe.get("fill")}
        return fields | {"markers": [], "span": []}
    levels = recipe["levels"]
    return {
        "kind": "category",
        "name": recipe["name"],
        "levels": levels,
        "shares": np.array(recipe["shares"]),
        "n_skipped": recipe.get("skipped", 0),
        "blank": levels.index(_BLANK) if _BLANK in levels else None,
        "is_text": True,
    }


def delay_line(old: Object) -> Fields:
    """Of a ``DelayReservoir``."""
    settings, node = old.settings_, old.settings_["node"]
    if isinstance(node, Function):
        node = {"name": node.name, "probes": _PROBES, "values": np.array(node.values)}

    def converter(side: str) -> Fields | None:
        if (bits := settings[f"{side}_bits"]) is None:
            return None
        low, high = vars(old)[f"{side}_range_"].tolist()
        return {"low": low, "high": high, "bits": bits}

    fields = pick(old, "mean_ deviation_ bias_ mask_ delayed_masks_ gamma_ phi_ rest_")
    fields |= pick(old, "delay_steps_ seed_") | {"node": node, "kind": "delay_line"}
    fields["oversampling"] = settings["oversampling"]
    fields["integrator"] = settings["integrator"].replace("exponential", "frozen")
    numbers = "beta", "exponent", "theta", "input_noise", "state_noise"
    return fields | {name: float(settings[name]) for name in numbers} | {
        "input_delays": np.array(old.input_delays_, dtype=np.int64),
        "separated": settings["mode"] == "separated",
        "input_converter": converter("input"),
        "output_converter": converter("output"),
    }  # fmt: skip


def echo_state(old: Object) -> Fields:
    """Of an ``EchoStateReservoir``."""
    fields = pick(old, "mean_ deviation_ bias_ input_weights_ offsets_ link_weights_")
    return fields | {"kind": "echo_state", "leak_rate": float(old.settings_["leak_rate"])}


def affine(old: Object) -> Fields:
    """Of any readout."""
    weights, offsets = np.atleast_2d(old.coef_), np.atleast_1d(old.intercept_)
    require(weights.shape[1] == old.n_features_in_, "the weights miss inputs")
    return {"kind": "affine", "weights": weights, "offsets": offsets}


def recurrences(old: list[Object]) -> list[Fields]:
    """Of each input."""
    return [pick(one, "centre scale shifts links") for one in old]


def terms(old: list[Object], degrees: np.ndarray, limits: np.ndarray | None) -> Fields:
    """Of a basis, or of a classifier's series."""
    fields = {"recurrences": recurrences(old), "terms": degrees, "input_limits": limits}
    return fields | {"kind": "polynomial_terms", "scale": 1.0, "scales": None, "is_free": None}


def products(old: Object) -> Fields:
    """The states, beside Hermite polynomials of their components, which were clipped at ±6."""
    count, links = len(old.offsets), np.sqrt(np.arange(old.terms.max() + 1.0))
    hermite = Object(centre=0.0, scale=1.0, shifts=np.zeros(len(links) - 1), links=links)
    values = terms([hermite] * count, old.terms, np.tile([-6.0, 6.0], (count, 1)))
    components = {"kind": "affine"} | pick(old, "weights offsets")
    return branches([], [components, values | {"scale": old.size}])
