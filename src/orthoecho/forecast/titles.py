"""A forecaster's recipes in words."""

from orthoecho.core.records import to_fields
from orthoecho.store.findings.forecasters import Candidate, Recipe


def candidate_rows(candidates: tuple[Candidate, ...]) -> list[dict[str, object]]:
    """A row of a table for each, with the fields of its recipe."""
    return [
        {"score": one.score, "n_folds": one.n_folds, "share": one.share}
        | to_fields(one.recipe)
        | {"periods": one.recipe.periods, "is_refitted": bool(one.share and one.is_refitted)}
        | {"is_fragile": one.is_fragile}
        for one in candidates
    ]


def chosen_title(candidates: tuple[Candidate, ...], given: str) -> str:
    """Of the one that has a share, or of the mean of several."""
    chosen = [one for one in candidates if one.share]
    if len(chosen) == 1:
        return title(chosen[0].recipe, given)
    return "the mean of " + "; ".join(f"{title(one.recipe)} ({one.share:.0%})" for one in chosen)


def title(recipe: Recipe, given: str = "the given model") -> str:
    """Such as "a linear model, 2 steps back, fitted to free runs". ``given`` names a user's own."""
    degree = f" of degree {recipe.degree}" * (recipe.degree > 0)
    nodes = f" of {recipe.size} nodes" * (recipe.size > 0) + " with products" * (recipe.degree > 1)
    kind = "polynomial" if recipe.rung else "linear"
    parts = [
        {
            "smoothing": "exponential smoothing",
            "linear": "a linear model",
            "given": given,
            "sparse polynomial": f"a polynomial{degree} with up to {recipe.size} terms",
            "polynomial": f"a polynomial{degree} in {recipe.size} component(s)",
            "state space": f"a {kind} state-space model"
            + f", at rung {recipe.rung}" * (recipe.rung > 0),
            "delay reservoir": f"a delay reservoir{nodes}",
            "echo state": f"{'a slow' if recipe.leak_rate < 1 else 'an'} echo state network{nodes}",
        }[recipe.method]
        + {"together": "", "apart": " of each variable", "alike": " that the variables share"}[
            recipe.variables
        ]
    ]
    parts += [f"{recipe.lags} step(s) back"] * (recipe.lags > 0)
    parts += [f"fitted with a jitter of {recipe.jitter:g}"] * (recipe.jitter > 0)
    parts += ["fitted to free runs"] * (recipe.free_run > 0)
    return ", ".join(parts) + recipe.trend_season.phrase()
