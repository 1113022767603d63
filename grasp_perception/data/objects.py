"""objects.csv: the object that each scene shows."""

import csv
from pathlib import Path

from ..errors import GraspError, blaming
from .text import read_text

COLUMNS = ("scene", "object")
SEPARATORS = ",;\t"  # spreadsheets choose by locale


def read_objects(path: Path) -> dict[str, str]:
    """The first two columns, unless a header names others. A title may stand above it."""
    objects: dict[str, str] = {}
    places = [0, 1]
    with blaming(path):
        text = read_text(path)
        lines = text.splitlines()
        reader = csv.reader(lines, delimiter=max(SEPARATORS, key=text.count), skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        header = next((number for number, row in rows if _places(row)), 0)
        for number, row in rows:
            title = number < header and sum(map(bool, row)) < 2
            if named := _places(row):
                places = named
            elif any(row) and not title:
                scene, item = (row[place] if place < len(row) else "" for place in places)
                if not scene or not item:
                    raise GraspError(
                        f"line {number} is {lines[number - 1]!r}. Write `scene,object`."
                    )
                if objects.setdefault(scene, item) != item:
                    raise GraspError(f"line {number} gives {scene} a second object. Keep one.")
    return objects


def _places(row: list[str]) -> list[int]:
    """Where a header puts the columns. It is empty for any other row."""
    names = [cell.lower() for cell in row]
    return [names.index(column) for column in COLUMNS] if set(COLUMNS) <= set(names) else []
