"""``orthoecho data``."""

from cyclopts import App

from orthoecho.cli.output import say
from orthoecho.core.progress import working

app = App(name="data", help="Get public data sets.")


@app.command
def fetch(name: str, /, *, mirror: str | None = None) -> None:
    """Download a data set, check it, and print its folder. A download that was stopped resumes.

    Data goes under $ORTHOECHO_DATA if that is set, else into your cache.

    Parameters
    ----------
    name
        santafe (the laser series) or mitdb (the MIT-BIH Arrhythmia Database, 90 MB).
    mirror
        The address of another folder that holds the same files.
    """
    from orthoecho.data import public

    with working("Fetching") as describe:
        folder = public.fetch(name.lower(), mirror, lambda file: describe(f"Fetching {file}"))
    say(str(folder))
