"""Which object each scene shows, from objects.csv, and the groups that a split keeps together."""

import csv
from collections.abc import Mapping, Sequence
from io import StringIO
from pathlib import Path
from typing import Literal, NamedTuple

from ..errors import GraspError, error_context
from ..utils.files import write_atomically
from ..utils.text import read_text
from .cornell import PART_PATTERN, read_cornell_objects
from .dataset import LabeledFrame
from .folder import folder_files

COLUMNS = ("scene", "object")
SEPARATORS = ",;\t"  # spreadsheets choose by locale

Split = Literal["object", "image"]


class _Table(NamedTuple):
    """A parsed objects.csv: each scene's object, and the layout of the file."""

    objects: dict[str, str]
    separator: str
    header: list[str]  # the last one, in lower case


def read_object_ids(path: Path) -> dict[str, str]:
    """Return each scene's object id from an objects.csv, by scene name.

    They are the first two columns, unless a header names others. A title may stand above the
    header.
    """
    with error_context(path):
        return _parse_table(read_text(path)).objects


def add_objects(path: Path, objects: Mapping[str, str]) -> None:
    """Append the scenes that are not listed, in the file's own layout. The rest is untouched."""
    with error_context(path):
        text = read_text(path) if path.exists() else ""
        stored, table = path.read_bytes() if text else b"", _parse_table(text)
        new = [row for row in objects.items() if _plain(row[0]) not in table.objects]
        if not new:
            return
        ending = "\r\n" if b"\r\n" in stored else "\n"
        added = StringIO()
        writer = csv.writer(added, delimiter=table.separator, lineterminator=ending)
        if text and not text.endswith("\n"):
            added.write(ending)
        if not text.strip():
            writer.writerow(COLUMNS)
        for row in new:
            cells = dict(zip(COLUMNS, row, strict=True))
            writer.writerow([cells.get(column, "") for column in table.header])
    write_atomically(path.resolve(), stored + added.getvalue().encode())


def _parse_table(text: str) -> _Table:
    """Parse the text of an objects.csv, whatever its separator and its order of columns."""
    lines = text.splitlines()
    # The likeliest separator is one that reveals a header, and then the commonest.
    separator = max(SEPARATORS, key=lambda it: (bool(_header_line(lines, it)), text.count(it)))
    objects, header, first = dict[str, str](), list(COLUMNS), _header_line(lines, separator)
    for number, row in _rows(lines, separator):
        title = number < first and sum(map(bool, row)) < 2
        if _is_header(row):
            header = [cell.lower() for cell in row]
        elif any(row) and not title:
            cells = row + [""] * len(header)
            scene, item = (cells[header.index(column)] for column in COLUMNS)
            if not scene or not item:
                raise GraspError(f"line {number} is {lines[number - 1]!r}. Write `scene,object`.")
            if objects.setdefault(scene, item) != item:
                raise GraspError(f"line {number} gives {scene} a second object. Keep one.")
    return _Table(objects, separator, header)


def _rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """Return each row as the number of its last line and its plain cells."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return [(reader.line_num, list(map(_plain, row))) for row in reader]
    except csv.Error as error:
        raise GraspError(f"line {reader.line_num}: {error}. Check the quotes up to it.") from error


def _plain(text: str) -> str:
    """Return the words with one space between them, in place of tabs or no-break spaces."""
    return " ".join(text.split())


def _header_line(lines: list[str], separator: str) -> int:
    """Return the line number of the first header, or 0 if there is none."""
    rows = (_rows([line], separator)[0][1] for line in lines)
    return next((number for number, row in enumerate(rows, start=1) if _is_header(row)), 0)


def _is_header(row: list[str]) -> bool:
    return set(COLUMNS) <= {cell.lower() for cell in row}


def split_groups(frames: Sequence[LabeledFrame], split: Split) -> list[str]:
    """Return a group name for each frame. A split must keep each group on one side.

    The group is the frame's object for an object-wise split, and the frame itself otherwise.
    """
    if split == "image":
        return [str(frame.files.image) for frame in frames]
    try:
        return object_ids_of(frames)
    except GraspError as error:
        raise GraspError(f"{error} Or evaluate with --split image.") from error


def object_ids_of(frames: Sequence[LabeledFrame]) -> list[str]:
    """Return the object id of each frame, from its folder's objects.csv or Cornell's z.txt."""
    places = {frame.files.image.parent: frame.folder for frame in frames}
    lists = {place: _object_list(folder, place) for place, folder in places.items()}
    objects = []
    for files in (frame.files for frame in frames):
        path, listed = lists[files.image.parent]
        if _plain(files.name) not in listed:
            raise GraspError(f"{path}: no line for the scene {files.name}. Give every frame one.")
        objects.append(listed[_plain(files.name)])
    return objects


def _object_list(folder: Path, place: Path) -> tuple[Path, dict[str, str]]:
    """Return the path and the content of the object list for the frames in `place`.

    `place` is `folder` itself, or a numbered folder of the Cornell download in it.
    """
    files = folder_files(place) | folder_files(folder)
    if "objects.csv" in files:
        return files["objects.csv"], read_object_ids(files["objects.csv"])
    if PART_PATTERN.fullmatch(place.name):  # z.txt lies beside the numbered folders
        files = folder_files(place.parent) | files
    if "z.txt" in files:
        return files["z.txt"], read_cornell_objects(files["z.txt"])
    raise GraspError(
        f"{folder}: an object-wise split needs objects.csv, or Cornell's z.txt, in this folder. "
        "Write objects.csv with one `scene,object` line a frame."
    )
