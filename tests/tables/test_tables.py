import io
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from orthoecho.cli.flags import worded_error
from orthoecho.cli.steps.inputs import plan_inputs
from orthoecho.tables import text_tables
from orthoecho.tables.dates import read_dates
from orthoecho.tables.options import ReadOptions
from orthoecho.tables.reading import read_table
from orthoecho.tables.remarks import TableError

VALUES = np.random.default_rng(0).normal(0, 50, (12, 3)).round(4)
NAMES = ["température", "load", "y"]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read_text(text, encoding="utf-8", **options):
        path.write_bytes(text.encode(encoding))
        return read_table(path, ReadOptions(**options))

    return read_text


def matrix(table):
    return np.column_stack([table.numbers(name) for name in table.names])


@given(
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    above=st.sampled_from([[], ["Results"], ["# made by hand", ""], ["", "Run 7 of the rig"]]),
    has_header=st.booleans(),
    is_trailing=st.booleans(),
    gap=st.integers(1, 12),
)
def test_any_spelling_reads_the_same(
    read, marks, encoding, ending, above, has_header, is_trailing, gap
):
    separator, decimal = marks
    rows = [NAMES] * has_header + [[str(v).replace(".", decimal) for v in row] for row in VALUES]
    lines = [separator.join(row) + separator * is_trailing for row in rows]
    lines.insert(gap, "")
    table = read(ending.join(above + lines), encoding)
    assert table.names == (NAMES if has_header else ["c1", "c2", "c3"])
    np.testing.assert_array_equal(matrix(table), VALUES)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("word", ["é", "été", "à"])
def test_a_table_dense_with_accents_is_still_text(read, word, encoding):
    table = read(f"x,{word}\n" + "".join(f"{i},{word}\n" for i in range(200)), encoding)
    assert table.names == ["x", word]
    np.testing.assert_array_equal(table.numbers("x"), np.arange(200))


@pytest.mark.parametrize(
    ("text", "names", "values"),
    [
        ("value\n1,5\n2\n", ["value"], [[1.5], [2]]),
        ("# t x\n0 1\n2 3\n", ["t", "x"], [[0, 1], [2, 3]]),
        ("t,x\n[s],[V]\n0,1\n2,3\n", ["t", "x"], [[0, 1], [2, 3]]),
        ("air speed   lift\n1.5   2\n2.5   3\n", ["air speed", "lift"], [[1.5, 2], [2.5, 3]]),
        ('a,b\n"1,234.5",−2\n$3,4%\n', ["a", "b"], [[1234.5, -2], [3, 4]]),
        ("a;b\n1.234,5;2\n1.000;3\n", ["a", "b"], [[1234.5, 2], [1000, 3]]),
        (
            "a,b\n1,2\nNA,NA\n3,?\nSource: the rig\n",
            ["a", "b"],
            [[1, 2], [np.nan] * 2, [3, np.nan]],
        ),
        ("a,a,A\n1,2,3\n", ["a", "a (2)", "A"], [[1, 2, 3]]),
    ],
)
def test_typed_tables(read, text, names, values):
    table = read(text)
    assert table.names == names
    np.testing.assert_array_equal(matrix(table), values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,5\n2,5\n", "two columns or one number"),
        ("a;b\n1,234;1\n2,345;2\n", "decimal mark or a thousands"),
        ("a,b\n1,2\n3,oops\n4,5\n", "'b' has 'oops' on line 3"),
        ("a,b\n1,2\n\n3,inf\n", "'inf' on line 4"),
        ("a,b\n1,2,9\n" + "3,4\n" * 9, "Line 2 has more cells"),
        ("a b c\n1 2\n" + "3 4 5\n" * 9, "Line 2 has fewer cells"),
        ("a,b\n", "no rows"),
        ("", "no table"),
    ],
)
def test_ambiguous_or_broken_tables_say_why(read, text, message):
    with pytest.raises(ValueError, match=message):
        matrix(read(text))


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%d.%m.%Y"])
def test_date_spellings(read, spelling):
    dates = pd.date_range("2021-01-05", periods=40)
    table = read("when;y\n" + "".join(f"{date:{spelling}};1\n" for date in dates))
    assert read_dates(table, "when").tolist() == dates.tolist()


def test_ambiguous_dates_need_an_option(read):
    text = "when,y\n01/02/2024,1\n02/02/2024,2\n"
    with pytest.raises(ValueError, match="the day or the month first"):
        read_dates(read(text), "when")
    assert read_dates(read(text, day_first=True), "when").iloc[0] == pd.Timestamp("2024-02-01")


@pytest.mark.parametrize(
    ("text", "option", "flag"),
    [
        ("1,5\n2,5\n", "separator", "--separator"),
        ("a;b\n1,234;1\n2,345;2\n", "decimal", "--decimal"),
        ("a,b\n1,2\n3,oops\n4,5\n", "missing", "--missing"),
        ("a\0b", "text", "--encoding"),
    ],
)
def test_only_the_command_line_knows_the_flags(read, run, tmp_path, text, option, flag):
    with pytest.raises(TableError) as caught:
        matrix(read(text))
    assert caught.value.option == option
    assert "--" not in str(caught.value)
    (tmp_path / "t.csv").write_text(text)
    assert flag in run("fit", "t.csv", "--target", "last", fails=True).err


def test_other_formats(tmp_path, monkeypatch):
    frame = pd.DataFrame(VALUES, columns=["a", "b", "y"])
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    frame.to_parquet(tmp_path / "t.parquet")
    np.save(tmp_path / "t.npy", VALUES)
    savemat(tmp_path / "t.mat", {name: frame[name].to_numpy() for name in frame})
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(frame.to_csv(index=False).encode()))
    )
    for path in [*tmp_path.iterdir(), "-"]:
        np.testing.assert_array_equal(matrix(read_table(path)), VALUES)


def test_pieces_join_up(read, monkeypatch):
    monkeypatch.setattr(text_tables, "_PIECE_BYTES", 512)
    table = read("a,é\n" + "".join(f'{i if i != 700 else "?"},"x\ny"\n' for i in range(900)))
    expected = np.where(np.arange(900) == 700, np.nan, np.arange(900))
    np.testing.assert_array_equal(table.numbers("a"), expected)


def test_text_identifiers_and_gaps_are_handled_and_reported(read):
    table = read(
        "id,name,site,x\n1,a,North,1\n2,b,south,-9\n3,c, north,3\n4,d,North,8\n", missing=("-9",)
    )
    encoding = plan_inputs(table, [])
    assert encoding.input_names == ["site=south", "x"]
    assert encoding.apply(table).T.tolist() == [[0, 1, 0, 0], [1, 3, 3, 8]]
    assert all(any(repr(name) in note for note in table.notes) for name in table.names)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("airfoil/airfoil_self_noise.dat", (1503, 6)),
        ("airquality/AirQualityUCI.csv", (9357, 15)),
        ("energy/ENB2012_data.xlsx", (768, 10)),
        ("japanese_vowels/ae.train", (4544, 12)),
        ("melbourne/daily-min-temperatures.csv", (3650, 2)),
        ("nist/Filip.dat", (82, 2)),
        ("nist/Longley.dat", (16, 7)),
        ("nist/NoInt2.dat", (3, 2)),
        ("nist/Pontius.dat", (40, 2)),
        ("nist/Wampler1.dat", (21, 2)),
        ("santafe/santafe_laser.txt", (10093, 1)),
        ("silverbox/SNLS80mV.csv", (131072, 2)),
        ("silverbox/SNLS80mV.mat", (131072, 2)),
        ("wine/winequality-red.csv", (1599, 12)),
        ("yacht/yacht_hydrodynamics.data", (308, 7)),
    ],
)
def test_public_tables_read_as_they_are(public, name, shape):
    table = read_table(public(name))
    assert table.frame.shape == shape
    n_marked = 366 if "AirQuality" in name else 0
    assert np.isnan(table.numbers(table.find("last"))).sum() == n_marked
    assert all(-200 not in table.numbers(name) for name in table.names[2:])


@pytest.mark.parametrize(
    "footer", ["Total,45,90", ",45,90", "Summe,45,", "Total,45,90\n\nSource: the office"]
)
def test_totals_are_no_row(read, footer):
    table = read("name,a,b\n" + "".join(f"n{i},{i},{2 * i}\n" for i in range(10)) + footer)
    assert table.numbers("a").tolist() == list(range(10))
    assert any("totals" in note for note in table.notes)


def test_dates_and_numbers_without_a_header(read):
    table = read("".join(f"2020-01-{day:02},{day}.5\n" for day in range(1, 9)))
    assert table.numbers("c2").tolist() == [day + 0.5 for day in range(1, 9)]


def test_doubling_or_one_chance_sum_is_no_total(read):
    assert len(read("x,y\n" + "".join(f"{i},3\n" for i in range(10)) + "10,30")) == 11
    assert len(read("y\n" + "".join(f"{2**i}\n" for i in range(20)))) == 20


def test_no_row_is_lost_at_the_end_of_a_piece(read, monkeypatch):
    monkeypatch.setattr(text_tables, "_PIECE_BYTES", 64)
    rows = [f"town {i},{i if i % 2 else ''}\n" for i in range(600)]
    assert len(read("name,a\n" + "".join(rows))) == 600


@pytest.mark.parametrize("name", ["level", None])
def test_a_series_as_pandas_saves_it(read, name):
    series = pd.Series(VALUES[:, 0], pd.date_range("2020", periods=12), name=name)
    table = read(series.to_csv())
    np.testing.assert_array_equal(table.numbers(table.find("last")), series)


@pytest.mark.parametrize(
    "names",
    [
        ["1999", "2000", "2001"],
        ["id", "2010", "2020"],
        ["2021", "2020", "total"],
        ["Mg", "Ca", "Na"],
        ["margin1", "margin2", "sepal3"],
        ["2018-19", "2019-20", "2020-21"],
        ["1100", "1102", "1104", "1106", "1108", "fat"],
        ["850.0", "852.02", "854.04", "856.06", "858.08", "860.1"],
    ],
)
def test_names_that_look_like_values(read, names):
    values = np.resize(VALUES, (6, len(names)))
    table = read(pd.DataFrame(values, columns=names).to_csv(index=False))
    assert table.names == names
    np.testing.assert_array_equal(matrix(table), values)


@pytest.mark.parametrize(
    "rows",
    [
        [[1999, 2050], [2000, 2101], [2001, 2300]],
        [[1, 2, 3, 4, 5], [2, 2, 1, 5, 3], [4, 1, 1, 2, 2]],
        [[100 * row + 7 * column for column in range(6)] for row in range(3)],
    ],
)
def test_a_regular_first_row_is_still_data(read, rows):
    table = read("".join(" ".join(map(str, row)) + "\n" for row in rows))
    np.testing.assert_array_equal(matrix(table), rows)


def test_numeric_names_that_are_asked_for_mark_the_header(tmp_path):
    (path := tmp_path / "bands.csv").write_text("450,1,675\n1,2,3\n4,5,7\n")
    assert read_table(path, wanted=["450", "675"]).names == ["450", "1", "675"]
    assert len(read_table(path, wanted=["1"])) == 3


@given(cell=st.text('a,;"# -\n', max_size=60), row=st.integers(0, 11))
def test_any_quoted_cell_keeps_the_rows_and_their_line_numbers(read, cell, row):
    frame = pd.DataFrame(VALUES, columns=NAMES).assign(remark="none")
    frame.loc[row, "remark"] = f"a{cell}"
    table = read(frame.to_csv(index=False, lineterminator="\n"))
    assert table.frame["remark"].tolist() == frame["remark"].tolist()
    np.testing.assert_array_equal(table.numbers("y"), VALUES[:, 2])
    assert table.where(-1) == f"line {13 + (row < 11) * cell.count(chr(10))}"


def test_a_row_of_the_most_columns(read):
    values = np.random.default_rng(0).normal(size=(3, 10_000))
    table = read(pd.DataFrame(values).add_prefix("x").to_csv(index=False))
    np.testing.assert_allclose(table.frame, values)


def test_codes_among_numbers_are_left_out_or_name_the_cure(read):
    rows = "".join(f"{i}{'A' * (i == 7)},{i % 3}\n" for i in range(30))
    assert plan_inputs(read("ID,x\n" + rows), []).names == ["x"]
    with pytest.raises(ValueError, match="'7A' on line 9") as caught:
        plan_inputs(read("family,x\n" + rows), [])
    assert "--categorical or --ignore" in worded_error(caught.value)
    with pytest.raises(ValueError, match="'oops' on line 3"):
        plan_inputs(read("refractive index\n1.33\noops\n1.5\n1.7\n"), [])


def test_words_that_begin_like_months_are_categories(read):
    table = read("place,y\n" + "".join(f"market{i % 3},{i}\n" for i in range(30)))
    assert plan_inputs(table, ["y"]).columns[0].levels == ("market0", "market1", "market2")


def test_a_hash_before_every_row_is_no_comment(read):
    table = read("# Orders\n#,y\n" + "".join(f"#{i},{i}.5\n" for i in range(9)))
    assert table.names == ["#", "y"]
    assert table.numbers("y").tolist() == [i + 0.5 for i in range(9)]


@pytest.mark.parametrize("separator", ";\t")
def test_a_table_of_text_with_commas_and_spaces(read, separator):
    frame = pd.DataFrame({"agent": ["2,4-D", "2,4-DB"] * 5, "age": ["under 50", "over 50"] * 5})
    table = read(frame.to_csv(sep=separator, index=False))
    assert table.frame.to_dict("list") == frame.to_dict("list")
