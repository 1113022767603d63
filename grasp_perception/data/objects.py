"""objects.csv: the object that each scene shows."""

import csv
from pathlib import Path

from ..errors import GraspError, blaming
from .text import read_text

COLUMNS = ("scene", "object")
SEPARATORS = ",;\t"  # spreadsheets choose by locale


def read_objects(path: Path) -> dict[str, str]:
    """The first two columns, unless a header names others."""
    objects: dict[str, str] = {}
    places = [0, 1]
    with blaming(path):
        text = read_text(path)
        lines = text.splitlines()
        rows = csv.reader(lines, delimiter=max(SEPARATORS, key=text.count), skipinitialspace=True)
        for row in rows:
            cells = dict(enumerate(cell.strip() for cell in row))
            named = {cell.lower(): place for place, cell in cells.items()}
            if named.keys() >= set(COLUMNS):
                places = [named[column] for column in COLUMNS]
            elif any(cells.values()):
                number = rows.line_num
                scene, item = (cells.get(place) for place in places)
                if not scene or not item:
                    raise GraspError(
                        f"line {number} is {lines[number - 1]!r}. Write `scene,object`."
                    )
                if objects.setdefault(scene, item) != item:
                    raise GraspError(f"line {number} gives {scene} a second object. Keep one.")
    return objects
