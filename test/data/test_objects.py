import pytest

from grasp_perception import GraspError
from grasp_perception.data.objects import read_objects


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
    assert read_objects(tmp_path / "objects.csv") == {"a": "cup", "b": "01"}


@pytest.mark.parametrize(
    ("text", "message"), [("scene,object\na\n", "line 2 is 'a'"), ("a,1\na,2", "second object")]
)
def test_bad_objects_name_the_line(tmp_path, text, message):
    (tmp_path / "objects.csv").write_text(text)
    with pytest.raises(GraspError, match=message):
        read_objects(tmp_path / "objects.csv")
