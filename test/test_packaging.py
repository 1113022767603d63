"""Tests of what colcon and rosdep need from the package."""

import runpy
from xml.etree import ElementTree

import pytest
import setuptools
from packaging.requirements import Requirement


@pytest.mark.parametrize(
    ("name", "refused", "allowed"),
    [
        ("setuptools", "80.0.0", "79.0.1"),  # torch would lift it to one that colcon cannot use
        ("threadpoolctl", "3.4.0", "3.5.0"),  # an older one does not find NumPy 2's OpenBLAS
    ],
)
def test_both_installs_keep_out_a_version_that_does_not_work(root, name, refused, allowed):
    requirements = map(Requirement, (root / "requirements.txt").read_text().split())
    (versions,) = [each.specifier for each in requirements if each.name == name]
    assert refused not in versions and allowed in versions
    assert name in (root / "requirements-minimal.txt").read_text().split()


def test_setup_runs_through_a_link_and_agrees_with_package_xml(root, tmp_path, monkeypatch):
    arguments = {}
    monkeypatch.setattr(setuptools, "setup", arguments.update)
    (link := tmp_path / "setup.py").symlink_to(root / "setup.py")  # as --symlink-install does
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(link))
    assert any(each.startswith("numpy") for each in arguments["install_requires"])

    declared = {each.text for each in ElementTree.parse(root / "package.xml").iter("test_depend")}
    assert {f"python3-{name}" for name in arguments["extras_require"]["test"]} <= declared
