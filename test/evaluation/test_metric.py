import math
from dataclasses import replace

import pytest

from grasp_perception import Rectangle
from grasp_perception.evaluation.metric import STANDARD, STRICT

LABEL = Rectangle(100, 100, 0, 60, 30)


@pytest.mark.parametrize(
    ("found", "standard", "strict"),
    [
        (LABEL, True, True),
        (replace(LABEL, x=125), True, True),  # Jaccard 35 / 85
        (replace(LABEL, x=127), True, False),  # 33 / 87
        (replace(LABEL, x=135), True, False),  # 25 / 95
        (replace(LABEL, x=137), False, False),  # 23 / 97
        (replace(LABEL, angle=math.radians(14)), True, True),
        (replace(LABEL, angle=math.radians(-29)), True, False),
        (replace(LABEL, angle=math.radians(31)), False, False),
        (Rectangle(100, 100, -math.pi / 2, 30, 60), False, False),  # the same outline, crosswise
        (None, False, False),
    ],
)
def test_worked_cases(found, standard, strict):
    labels = [replace(LABEL, y=400), LABEL]
    assert (STANDARD.accepts(found, labels), STRICT.accepts(found, labels)) == (standard, strict)


def test_angles_meet_across_the_wrap():
    assert STRICT.accepts(replace(LABEL, angle=1.5), [replace(LABEL, angle=-1.5)])
