"""A table among other lines, as instruments and offices write it."""

import h5py
import numpy as np
import pandas as pd
import pytest

from orthoecho.tables import text_tables
from orthoecho.tables.options import ReadOptions
from orthoecho.tables.reading import read_table
from orthoecho.tables.remarks import TableError

VALUES = np.column_stack([np.arange(30) / 100, np.random.default_rng(0).normal(size=30).round(3)])
DETAILS = "Name,Private Person\nDate of Birth,1970-01-01\nWeight,70\n"


def rows(separator=",", values=VALUES):
    return "".join(separator.join(map(str, row)) + "\n" for row in values)


@pytest.fixture
def read(tmp_path):
    def read_text(text, wanted=(), **options):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "t.csv", ReadOptions(**options), wanted)

    return read_text


def matrix(table):
    return np.column_stack([table.numbers(name) for name in table.names])


@pytest.mark.parametrize(
    ("above", "separator", "names"),
    [
        ("time,signal\ns,V\n", ",", "time signal"),
        ("time,signal\n(s),(mV)\n\n", ",", "time signal"),
        ("time;signal\nseconds;volts\n", ";", "time signal"),
        ("time,signal\n-,-\n", ",", "time signal"),
        ("time,signal\n# Recorded at night, in the cellar\n", ",", "time signal"),
        ("time,signal\nFirst run\n", ",", "time signal"),
        ("Logger,CR1000,7,v2\ntime,signal\ns,mV\n,Avg\n", ",", "time signal"),
        (DETAILS + "time,signal\n", ",", "time signal"),
        (DETAILS + "\ntime,signal\n", ",", "time signal"),
        ("".join(f"setting {i},{i}\n" for i in range(300)) + "time,signal\n", ",", "time signal"),
        ("Time (s) Voltage (V)\n", " ", "Time (s)|Voltage (V)"),
        ("x-axis,1\nVolt,Volt\n", ",", "x-axis 1"),
        ("Time:,Force:\n", ",", "Time: Force:"),
        ("Site,Leeds\nOperator,Private Person\nx,y\n\n", ",", "x y"),
        ("Born,1970-01-01\nName,Private Person\n", ",", "c1 c2"),
        ("% time signal\n", " ", "time signal"),
        ("Points\t30\nStep\t0.01\ntime\tsignal\n", "\t", "time signal"),
        (DETAILS, ",", "c1 c2"),
        (DETAILS + "Device,Watch\n\n", ",", "c1 c2"),
        (DETAILS + "Sex,Female\n[Data]\n", ",", "c1 c2"),
        ("Name:,Private Person\n", ",", "c1 c2"),
        ("Data: time signal\n", " ", "time signal"),
        ("time,signal\n=====\n", ",", "time signal"),
        ("# Monthly record\n", " ", "c1 c2"),
        ("# Loa data\n#\n", " ", "c1 c2"),
        ("# Load Strain\n#\n", " ", "Load Strain"),
        ("# See below\n", " ", "c1 c2"),
        ("# Station notes\n# They were checked twice over.\n", " ", "c1 c2"),
    ],
)
def test_what_stands_above(read, above, separator, names):
    values = np.tile(VALUES, (1 + len(above) // 200, 1))
    table = read(above + rows(separator, values))
    assert table.names == names.split("|" if "|" in names else " ")
    np.testing.assert_array_equal(matrix(table), values)
    assert "Private" not in " ".join(table.notes)


@pytest.mark.parametrize("mark", ".,")
def test_details_above_one_column_are_no_header(read, mark):
    samples = "".join(f'"{value}"\n'.replace(".", mark) for value in VALUES[:, 1])
    table = read(f"{DETAILS}\nLead,Lead I\nUnit,µV\n\n{samples}")
    assert table.names == ["c1"]
    np.testing.assert_array_equal(table.numbers("c1"), VALUES[:, 1])


@pytest.mark.parametrize(
    "below",
    [
        "\nEnd of data\n",
        "Balance:,12\n",
        "Checked by,the lab,on,Monday\n",
        "\nmean,deviation,count\n1,2,3\n",
    ],
)
def test_what_stands_below(read, below):
    table = read("time,signal\n" + rows() + below)
    np.testing.assert_array_equal(matrix(table), VALUES)
    assert any("line 3" in note for note in table.notes)


@pytest.mark.parametrize("n_first", [1, 3, 27])
@pytest.mark.parametrize("between", ["Run 2\n", "time,signal\n", "\nRun 2,\ntime,signal\n"])
def test_text_among_the_rows_loses_none(read, n_first, between):
    first, second = np.split(VALUES, [n_first])
    table = read("time,signal\n" + rows(",", first) + between + rows(",", second))
    assert table.names == ["time", "signal"]
    np.testing.assert_array_equal(matrix(table), VALUES)
    assert n_first + 2 + between.startswith("\n") in table.dividers


@pytest.mark.parametrize("line", [2, 3, 16, 31])
@pytest.mark.parametrize("row", ["oops,1", "1,oops"])
def test_a_stray_word_is_named_wherever_it_stands(read, line, row):
    lines = ("time,signal\n" + rows()).splitlines()
    lines[line - 1] = row
    with pytest.raises(TableError, match=f"'oops' on line {line}"):
        matrix(read("\n".join(lines), wanted=["signal"]))


@pytest.mark.parametrize("note", ["Length,30,Points,", "Length,30,,", ",,,"])
def test_notes_beside_the_rows(read, note):
    lines = rows().splitlines()
    left = [note, "Source,CH1,,", *[",,,"] * 28]
    table = read("".join(f"{a}{b}\n" for a, b in zip(left, lines, strict=True)))
    np.testing.assert_array_equal(matrix(table), VALUES)
    assert table.find("5") == table.find("last") == "c5"
    lines[20] += ",,probe moved"
    np.testing.assert_array_equal(matrix(read("\n".join(["time,signal", *lines]))), VALUES)


def test_a_cell_that_a_comma_has_cut_is_no_note(read):
    with pytest.raises(TableError, match="Line 3 has more cells"):
        read("age,name,city\n30,Ann,Rome\n40,Lee, Jo,Oslo\n" + "50,Max,Bern\n" * 9)


@pytest.mark.parametrize(
    ("text", "line", "names"),
    [
        ("remark\n" * 5000 + "a,b\n" + rows(), 5001, ["a", "b"]),
        ("1,2\n3,4\n5,6\n7,8\n" + rows(), 4, ["7", "8"]),
        ("# a is,b was\n" + rows(), 1, ["a is", "b was"]),
        ("a,b\nx,y\nV,A\n" + rows(), 1, ["a", "b"]),
        ("a,b\n" + rows() + "\nc,d,e\n" + "1,2,3\n" * 99, 1, ["a", "b"]),
        ("a,b\n" + rows() + "\nc,d\n" + "1,2\n" * 99, 1, ["a", "b"]),
        ("c,d,e\n" + "1,2,3\n" * 99 + "\na,b\n" + rows(), 102, ["a", "b"]),
    ],
    ids=range(7),
)
def test_a_stated_header_always_holds(read, text, line, names):
    table = read(text, header=line)
    assert table.names == names
    np.testing.assert_array_equal(matrix(table), VALUES)


def test_row_names_without_a_name_of_their_own(read):
    table = read('"a" "b"\n' + "".join(f'"{i}" {x} {y}\n' for i, (x, y) in enumerate(VALUES, 1)))
    np.testing.assert_array_equal(table.numbers("b"), VALUES[:, 1])
    assert read('"","kind"\n"1","tall"\n"2","short"\n').names == ["c1", "kind"]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x\n1\n\n3\n\n5\n6\n", [1, np.nan, 3, np.nan, 5, 6]),
        ("x\n1\n\n3\n\n5\n", [1, np.nan, 3, np.nan, 5]),
        ('x\n\n2\n""\n\n', [np.nan, 2, np.nan]),
        ("x\n\n1\n\n2\n\n3\n\n", [1, 2, 3]),
    ],
)
def test_in_one_column_an_empty_line_is_an_empty_cell(read, text, values):
    np.testing.assert_array_equal(read(text).numbers("x"), values)


def test_lines_are_sifted_alike_in_every_piece(read, monkeypatch):
    monkeypatch.setattr(text_tables, "_PIECE_BYTES", 256)
    monkeypatch.setattr(text_tables, "_OPENING_LINES", 20)
    table = read("time,signal\n" + "Next run\n# checked\n\n".join([rows()] * 9))
    np.testing.assert_array_equal(matrix(table), np.tile(VALUES, (9, 1)))
    assert [n for n, text in table.dividers.items() if text] == list(range(32, 32 + 8 * 33, 33))


def test_a_name_matches_by_case_only_where_that_is_unambiguous(read):
    table = read("Co,CO,ni\n1,2,3\n")
    assert [*map(table.find, ["Co", "CO", "NI"])] == ["Co", "CO", "ni"]
    with pytest.raises(TableError, match="'co' may be the column 'Co' or 'CO'"):
        table.find("co")


@pytest.mark.parametrize("marker", [-99.99, -999, -9999.0, -200, 9.9e37])
def test_a_marker_far_from_the_values_is_missing(read, marker):
    values = np.where(np.arange(30)[:, None] == [7, -1], marker, VALUES)
    table = read("a,b\n" + rows(",", values))
    assert np.flatnonzero(np.isnan(table.numbers("a"))).tolist() == [7]
    assert "line 9" in table.notes[0]
    assert read("a,b\n" + rows(",", values), keep_value=(marker,)).numbers("a")[7] == marker


def test_nines_among_the_values_are_values_and_far_above_them_are_in_doubt(read):
    values = np.append(np.linspace(-90, 90, 20), [-99, 99])
    np.testing.assert_array_equal(read("a\n" + rows(",", values[:, None])).numbers("a"), values)
    with pytest.raises(TableError, match=r"1 cell\(s\) of 999.9") as caught:
        read("a\n" + rows(",", values[:20, None]) + "999.9\n").numbers("a")
    assert (caught.value.option, caught.value.value) == ("marker", "999.9")


@pytest.mark.parametrize("last", ["2024-03-11,9", "11,9", "Paris,9"])
def test_a_last_row_with_its_own_name_is_data(read, last):
    first = {"2": "2024-03-{:02}", "1": "{}", "P": "town{}"}[last[0]]
    assert len(read("a,b\n" + "".join(f"{first.format(i)},1\n" for i in range(1, 10)) + last)) == 10


def test_matlab_7_3(tmp_path):
    with h5py.File(path := tmp_path / "t.mat", "w", userblock_size=512) as file:
        for name, array, kind in (
            ("t", VALUES[:, :1], "double"),
            ("states", VALUES, "double"),
            ("title", np.full((30, 1), 65, np.uint16), "char"),
        ):
            file.create_dataset(name, data=array.T).attrs["MATLAB_class"] = np.bytes_(kind)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    table = read_table(path)
    assert table.names == ["states1", "states2", "t"]
    np.testing.assert_array_equal(matrix(table), VALUES[:, [0, 1, 0]])


def test_an_archive_of_arrays(tmp_path):
    np.savez(tmp_path / "t.npz", u=VALUES[:, 0], y=VALUES[:, 1])
    assert read_table(tmp_path / "t.npz").frame.to_dict("list") == pd.DataFrame(
        VALUES, columns=["u", "y"]
    ).to_dict("list")


@pytest.mark.parametrize(
    "content",
    [b"\x89HDF\r\n\x1a\n" + bytes(99), b"TDSm\x0e\0\0\0", np.random.default_rng(0).bytes(4000)],
    ids=range(3),
)
def test_another_binary_format_is_called_so(tmp_path, content):
    (tmp_path / "t.dat").write_bytes(content)
    with pytest.raises(TableError, match="binary format that orthoecho does not read"):
        read_table(tmp_path / "t.dat")


@pytest.mark.parametrize("words", ["WARNING,Private Person", "signal,time"])
@pytest.mark.parametrize("n_first", [5, 25])
def test_like_rows_are_never_cut_off_by_a_line_of_words(read, words, n_first):
    first, second = (rows(",", part) for part in np.split(VALUES, [n_first]))
    table = read(f"time,signal\n{first}\n{words}\n{second}", wanted=["signal"])
    with pytest.raises(TableError, match=f"^Line {n_first + 3} has words") as caught:
        matrix(table)
    assert "Private" not in str(caught.value)


@pytest.mark.parametrize("separator", ",\t")
def test_a_header_that_is_a_name_short(read, separator):
    lines = [f"{3 * i + 2}{separator}{line}" for i, line in enumerate(rows(separator).splitlines())]
    table = read("\n".join([f"a{separator}b", *lines]))
    np.testing.assert_array_equal(table.numbers("b"), VALUES[:, 1])


def test_summaries_go_wherever_their_arithmetic_holds(read):
    def items(start, stop):
        return "".join(f"n{i},{i}\n" for i in range(start, stop))

    text = f"{items(0, 9)}Subtotal,36\nTotal,3\n{items(10, 19)}Grand total,162\nMean,9\nSD,6\n"
    table = read("name,a\n" + text)
    assert table.numbers("a").tolist() == [*range(9), 3, *range(10, 19)]
    assert len(read("state,a\nND,4\nSD,5\nAverage,5\nMIN,6\nTN,5\n")) == 5


def test_an_odd_marker_is_in_doubt_and_one_refund_is_not(read):
    prices = rows(",", np.linspace(1, 40, 20)[:, None])
    assert read("a\n" + "-200\n0\n200\n400\n" * 9).numbers("a")[0] == -200
    assert read(f"a\n{prices}99\n").numbers("a")[-1] == 99
    with pytest.raises(TableError, match=r"2 cell\(s\) of -1,"):
        read("a\n-1\n-1\n" + rows(",", np.linspace(400, 410, 20)[:, None])).numbers("a")
    with pytest.raises(TableError, match=r"2 cell\(s\) of -32768"):
        read(f"a\n-32768\n{prices}-32768\n").numbers("a")
    assert read(f"a\n{prices}-9.99\n").numbers("a")[-1] == -9.99


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        ("well,260,280\n" + "".join(f"A{i},{i}.5,1.{i}1\n" for i in range(9)), "well 260 280", 9),
        ("x,y\n<0.5,1\n" + rows(), "x y", 31),
        ("site,1/22/20,1/23/20,1/24/20\n" + "a,1,2,3\n" * 9, "site 1/22/20 1/23/20 1/24/20", 9),
        ('n,text\n1,"' + "10 20 30 40\n" * 30 + '"\n', "n text", 1),
        ("Version,2\nSamples,3\n\nname,value\nA,1\nB,2\nC,3\n", "name value", 3),
        ("t,stress,strain\ns,MPa,1\n" + "1,2,3\n" * 9, "t stress strain", 9),
        ("name,a\n" + "b,1\n" * 9 + "\nConfidential\n", "name a", 9),
    ],
    ids=range(7),
)
def test_lines_that_could_pass_for_rows(read, text, names, n_rows):
    table = read(text)
    assert (table.names, len(table)) == (names.split(), n_rows)


def test_a_wanted_name_parts_the_table_from_numbers_above_it(read):
    table = read("Calibration\n0,0.1\n10,9.9\ntime,signal\n" + rows(), wanted=["signal"])
    np.testing.assert_array_equal(matrix(table), VALUES)


@pytest.mark.parametrize("between", ["# run 2\n", "\n"])
def test_a_comment_or_an_empty_line_divides_runs_that_begin_alike(read, between):
    assert [*read(f"a,b\n{rows()}{between}{rows()}").dividers] == [32]
    assert not read(f"a,b\n{rows()}{between}{rows(',', VALUES + 1)}").dividers
