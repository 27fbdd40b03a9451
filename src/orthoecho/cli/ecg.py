"""``orthoecho ecg``."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from orthoecho.cli.options import AS_FOUND, AsJson, Output, RandomSeed, Reading
from orthoecho.cli.output import note, print_json, say, write_csv
from orthoecho.cli.reports import print_confusion
from orthoecho.core.progress import working

app = App(name="ecg", help="Find and label heartbeats. A research tool, not a medical device.")

Records = Annotated[
    tuple[str, ...],
    Parameter(
        consume_multiple=True,
        show_default=False,
        help="Names of records, or DS1 or DS2. By default, every annotated record in the folder.",
    ),
]
Lead = Annotated[
    str | None, Parameter(help="A lead's name or position. By default, the nearest to lead II.")
]
Annotator = Annotated[str, Parameter(help="The ending of the reference annotation files.")]


@app.command
def train(
    folder: Path | None = None,
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    records: Records = (),
    classic: bool = False,
    lead: Lead = None,
    annotator: Annotator = "atr",
    seed: RandomSeed = 0,
) -> None:
    """Train a beat classifier on annotated WFDB records.

    Parameters
    ----------
    folder
        Where the records are. By default, the fetched MIT-BIH Arrhythmia Database.
    output
        Save the model to this file.
    classic
        Follow the published protocol, with both its readouts.
    """
    from orthoecho import ecg, save
    from orthoecho.core.files import check_destination

    folder = _folder(folder)
    inputs = [path for ending in ("hea", "dat", annotator) for path in folder.glob(f"*.{ending}")]
    check_destination(output, *inputs)
    with working("Training"):
        found = ecg.read_records(folder, records, lead or (None if classic else "all"), annotator)
        kind = ecg.ClassicBeatClassifier if classic else ecg.BeatClassifier
        model = kind(random_state=seed).fit(found)
    beats = {record.name: len(record.labels) for record in found}
    save(model, output, notes={"records": list(beats)})
    say(f"Trained on {sum(beats.values()):,} beats of {len(beats)} record(s). Saved to {output}.")


@app.command
def score(
    folder: Path | None = None,
    /,
    *,
    model: Path,
    records: Records = (),
    detect: bool = False,
    lead: Lead = None,
    annotator: Annotator = "atr",
    as_json: AsJson = False,
) -> None:
    """Score a beat classifier against annotated WFDB records.

    Parameters
    ----------
    folder
        Where the records are. By default, the fetched MIT-BIH Arrhythmia Database.
    model
        A model from `ecg train`.
    detect
        Find the beats in the signal, and count missed and false ones.
    """
    from orthoecho import ecg

    classifier, notes = _load(model)
    is_classic = isinstance(classifier, ecg.ClassicBeatClassifier)
    with working("Scoring"):
        found = ecg.read_records(_folder(folder), records, lead, annotator)
        if seen := sorted({record.name for record in found} & set(notes.get("records", []))):
            note(f"The model was trained on {', '.join(seen)}, so these scores flatter it.")
        variants = classifier.with_each_readout() if is_classic else {"default": classifier}
        scores = {name: c.evaluate(found, detect_beats=detect) for name, c in variants.items()}
    if as_json:
        print_json(scores)
        return
    for name, figures in scores.items():
        if is_classic:
            figures["by_class"] = {"V+F": figures["by_class"]["V+F"]}
            say(f"\nThe {name} readout, which labels V and F as V, and N and S as N:")
        print_confusion(figures)


@app.command
def label(
    record: Path,
    /,
    *,
    model: Path,
    output: Output = None,
    annotations: Path | None = None,
    plot: Path | None = None,
    start: float | None = None,
    fs: float | None = None,
    lead: Lead = None,
    reading: Reading = AS_FOUND,
) -> None:
    """Find a record's beats and give each its AAMI class.

    Writes NAME.beats.csv, a WFDB annotation file NAME.beats and a strip plot NAME.beats.png.

    Parameters
    ----------
    record
        A WFDB record, or a table of samples.
    model
        A model from `ecg train`.
    output
        The folder for the three files. By default, the current one.
    annotations
        Another name for the annotation file.
    plot
        Another name for the plot.
    start
        The second at which the plot starts. By default, the minute with most ectopic beats.
    fs
        A table's sampling rate, in hertz.
    """
    from orthoecho import ecg, plots
    from orthoecho.core.files import check_destination
    from orthoecho.ecg.records import check_annotation_path
    from orthoecho.plots.canvas import literal

    classifier, signal = _load(model)[0], _read_signal(record, fs, lead, reading)
    folder = output or Path()
    folder.mkdir(parents=True, exist_ok=True)
    table = folder / f"{signal.name}.beats.csv"
    annotations = annotations or folder / f"{signal.name}.beats"
    plot = plot or folder / f"{signal.name}.beats.png"
    check_destination(table, record, model)
    check_annotation_path(annotations)
    plots.check_figure_path(plot, record, model)
    beats = classifier.label(signal)
    if beats.empty:
        raise ValueError(
            f"No heartbeats were found in lead {signal.lead!r}: check --lead and --fs."
        )
    write_csv([beats.round(4)], table)
    ecg.write_annotations(annotations, beats["sample"].to_numpy(), beats["label"], signal.fs)
    figure, axes = plots.new_figure(size=(12, 7.5))
    plots.ecg_strip(signal.signal, signal.fs, beats, start, axes[0])
    axes[0].set_title(literal(f"{signal.name}, lead {signal.lead}: model-labelled beats"))
    plots.save_figure(figure, plot)
    counts = ", ".join(f"{n:,} {name}" for name, n in beats["label"].value_counts().items())
    say(f"{len(beats):,} beats in lead {signal.lead}: {counts}.")
    note(f"Wrote {table}, {annotations} and {plot}.")


def _folder(given: Path | None) -> Path:
    from orthoecho.data.public import locate

    return given or locate("mitdb")


def _load(path: Path) -> tuple[Any, dict[str, Any]]:
    from orthoecho.ecg.labeller import Labeller
    from orthoecho.store import load_with_notes

    model, notes = load_with_notes(path)
    if not isinstance(model, Labeller):
        raise ValueError(f"{path} is not a beat classifier: make one with `orthoecho ecg train`.")
    return model, notes


def _read_signal(path: Path, fs: float | None, lead: str | None, reading: Reading) -> Any:
    from orthoecho.ecg import records

    if Path(f"{records.stem(path)}.hea").exists() or not path.exists():
        if fs is not None and not path.exists():
            raise FileNotFoundError(f"There is no table {path}: check its name.")
        return records.read_record(path, lead)
    if fs is None:
        raise ValueError(f"{path} is no WFDB record, so its sampling rate is unknown: give --fs.")
    table = reading.read(path, [lead])
    note(*table.notes)
    return records.record_from_table(table, fs, path.stem, lead)
