from glob import glob
from pathlib import Path

from setuptools import find_packages, setup

NAME = "grasp_perception"
EXTRAS = "realsense", "sim", "web", "words"


def requirements(name):
    # `colcon build --symlink-install` runs this file through a link in its build folder.
    return Path(__file__).resolve().with_name(name).read_text().split()


setup(
    name=NAME,
    version="0.1.0",
    description="Ranked two-finger grasp poses from a depth camera.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={
        NAME: [
            "py.typed",
            "data/messages/cameras/*",
            "detectors/shipped/*",
            "tools/*/*.safetensors",
            "training/recipes/*",
            "words/*.txt",
        ]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob("config/*.*")),
        (f"share/{NAME}/config/cameras", glob("config/cameras/*.yaml")),
        (f"share/{NAME}/config/cells", glob("config/cells/*.yaml")),
        (f"share/{NAME}/config/robots", glob("config/robots/*.yaml")),
    ],
    install_requires=requirements("requirements.txt"),
    extras_require={extra: requirements(f"requirements-{extra}.txt") for extra in EXTRAS}
    | {"test": ["hypothesis", "pytest"]},
    entry_points={
        "console_scripts": [
            f"{NAME} = {NAME}.cli.main:main",
            f"cell = {NAME}.ros.cell_node:main",
            f"detector = {NAME}.ros.detector_node:main",
            f"pick = {NAME}.ros.pick_node:main",
            f"replay = {NAME}.ros.replay_node:main",
            f"trials = {NAME}.ros.trials_node:main",
        ]
    },
)
