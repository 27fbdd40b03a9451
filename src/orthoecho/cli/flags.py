"""Word the reader's errors and notes in the command line's flags."""

import shlex

from orthoecho.tables.remarks import Guess, TableError

_HOW_TO_GIVE = {
    "separator": "name the separator with --separator: one character, or tab, space or none",
    "decimal": "give --decimal . or --decimal , for the decimal mark",
    "header": "give the header's line with --header N, or --header 0 for none",
    "missing": "name a marker for missing cells with --missing",
    "day_first": "say which with --day-first or --month-first",
    "sheet": "choose one with --sheet",
    "encoding": "name the encoding, such as utf-8 or cp1252, with --encoding",
    "codes": "name a marker with --missing; for a column of codes, use --categorical or --ignore",
    "words": "give --header {0} if it is the header, or name a marker with --missing",
    "text": "name its encoding with --encoding if it is text",
    "marker": "give --missing {0} if that marks a gap, or else --keep-value {0}",
    "date_format": "give the spelling with --date-format, or name another time with --time",
    "time": "name the time's column(s) with --time, or keep the rows as they come with --time none",
    "order": "give --time {0} to order them by it, or else --time none",
    "misread": "give --time {0} to sort them, --date-format if it was misread, or else --time none",
    "spelling": "give their spelling with --date-format",
    "series": "give --group {0} to keep them apart, or --group none if they are one",
    "repeats": "tell the series apart with --group, or give --time all its columns, or none",
}


def worded_error(error: Exception) -> str:
    """An error's sentence, with the flag that would settle it."""
    if not (isinstance(error, TableError) and error.option):
        return str(error)
    flags = _HOW_TO_GIVE[error.option].format(shlex.quote(error.value))
    return f"{error.cause}: {', or '.join(filter(None, [error.cure, flags]))}."


def worded_note(note: str) -> str:
    """A note, with the flag that would change what it reports."""
    if not isinstance(note, Guess):
        return note
    flag = f"--{note.option.replace('_', '-')} {note.value}".rstrip()
    return f"{note.removesuffix('.')}; {flag} changes that."
