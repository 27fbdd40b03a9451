from pathlib import Path

import pytest

from orthoecho.core.files import check_destination


@pytest.fixture(autouse=True)
def _folder_with_links(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sub/deep").mkdir(parents=True)
    Path("link").symlink_to("x")
    Path("here").symlink_to(".")
    Path("deep").symlink_to("sub/deep")


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("spelling", ["x", "{}/x", "sub/../x", "link", "here/x", "deep/../../x"])
def test_an_input_is_no_destination_however_it_is_spelt(spelling, exists, tmp_path):
    if exists:
        Path("x").touch()
    for destination, read in ("x", spelling.format(tmp_path)), (spelling.format(tmp_path), "x"):
        with pytest.raises(ValueError, match="would overwrite an input"):
            check_destination(destination, "other", read)


def test_a_hard_link_is_its_file_and_a_namesake_is_not():
    check_destination("x", "sub/x", "deep/../x", "absent/x", "y")
    Path("x").touch()
    Path("y").hardlink_to("x")
    with pytest.raises(ValueError, match="would overwrite an input"):
        check_destination("x", "y")


def test_a_sweep_s_table_cannot_replace_its_new_store(run):
    sweep = "sweep --task narma10 --grid beta=0.5 --store x -o x"
    assert "would overwrite an input" in run(*sweep.split(), fails=True).err
    assert not Path("x").exists()
