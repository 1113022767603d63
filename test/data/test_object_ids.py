"""Tests of reading and extending objects.csv."""

import pytest

from grasp_perception import GraspError
from grasp_perception.data.dataset import read_dataset
from grasp_perception.data.object_ids import add_objects, object_ids_of, read_object_ids


@pytest.mark.parametrize(
    "text",
    [
        "scene,object\na,cup\nb,01\n",
        "a,cup\nb,01",
        '\ufeff"scene","object"\r\n a , cup\r\n,\r\n"b", "01"',
        "Scene;Object\na;cup\nb;01\n",
        "scene\tobject\na\tcup\nb\t01\n",
        "sep=,\nMy objects,\n\nscene,object\na,cup\nb,01\n",
        "a,cup\nscene,object\nb,01\n",
        "note,object,scene\nred; chipped,cup,a\n,01,b\n",
    ],
)
def test_objects_read_the_same_however_they_were_saved(tmp_path, text):
    (tmp_path / "objects.csv").write_bytes(text.encode())
    assert read_object_ids(tmp_path / "objects.csv") == {"a": "cup", "b": "01"}


@pytest.mark.parametrize(
    ("text", "message"), [("scene,object\na\n", "line 2 is 'a'"), ("a,1\na,2", "second object")]
)
def test_bad_objects_name_the_line(tmp_path, text, message):
    (tmp_path / "objects.csv").write_text(text)
    with pytest.raises(GraspError, match=message):
        read_object_ids(tmp_path / "objects.csv")


def test_commas_in_notes_do_not_hide_the_separator(tmp_path):
    (tmp_path / "objects.csv").write_text("scene;object;note\na;cup;1, 2, 3, 4, 5, 6\n")
    assert read_object_ids(tmp_path / "objects.csv") == {"a": "cup"}


@pytest.mark.parametrize(
    ("before", "added"),
    [
        ("", "scene,object\na,1\nb,2\n"),
        ('scene,object,note\na,"mug, red",=1+1\n', "b,2,\n"),
        ("\ufeffMine\r\nnote;Object;Scene\r\nchipped;mug;a", "\r\n;2;b\r\n"),
        ("a\tmug\n", "b\t2\n"),
        ("b,cup\na,mug", ""),
    ],
)
def test_added_scenes_follow_the_files_layout_and_change_nothing_in_it(tmp_path, before, added):
    path = tmp_path / "objects.csv"
    path.write_bytes(before.encode())
    path.chmod(0o660)
    for _ in range(2):
        add_objects(path, {"a": "1", "b": "2"})
        assert path.read_bytes() == (before + added).encode()
    assert read_object_ids(path).keys() == {"a", "b"}
    assert path.stat().st_mode & 0o777 == 0o660


def test_a_no_break_space_reads_as_a_space(folder):
    for path in folder.glob("a*"):
        path.rename(folder / f"a\u202fnew{path.name[1:]}")
    rows = "a new,red cup\nb\u00a0,red\u00a0cup\nc,red  cup\nd,1\ne,2\nf,3\n"
    (folder / "objects.csv").write_text(rows, encoding="utf-8")
    assert object_ids_of(read_dataset([folder])) == ["red cup"] * 3 + ["1", "2", "3"]
