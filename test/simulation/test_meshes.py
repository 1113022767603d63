"""Parts from mesh files, and the conditions of a cell."""

import json

import numpy as np
import pytest
import trimesh
from scipy.spatial import Delaunay

from grasp_perception import GraspError, read_frames
from grasp_perception.cli.main import main
from grasp_perception.data.pick_log import read_pick_log
from grasp_perception.gripper import PANDA
from grasp_perception.simulation import meshes
from grasp_perception.simulation.conditions import Conditions
from grasp_perception.simulation.meshes import read_mesh, read_meshes
from grasp_perception.simulation.parts import box
from grasp_perception.simulation.physics.picking import WorldGrasp, simulate_pick
from grasp_perception.simulation.physics.rendering import CameraSetup, Renderer
from grasp_perception.simulation.physics.world import World


@pytest.fixture(autouse=True)
def _coarse_voxels(monkeypatch):
    monkeypatch.setattr(meshes, "VOXELS", 10_000)


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    assert main(["parts", str(folder)]) == 0
    return folder


@pytest.fixture
def channel(parts, tmp_path):
    """A folder with one part: a channel of 60 x 36 x 26 mm, with walls of 4 mm."""
    (tmp_path / "cad").mkdir()
    (tmp_path / "cad/Channel.OBJ").write_bytes((parts / "channel_bracket.obj").read_bytes())
    (tmp_path / "cad/Channel.mtl").write_text("newmtl steel")
    return tmp_path / "cad"


def cube_world(**conditions):
    def cube(_):
        return [box((0.05, 0.05, 0.05))]

    return World(
        np.random.default_rng(0), [cube], "packed", PANDA, conditions=Conditions(**conditions)
    )


def test_the_example_parts_are_ten_solids_that_are_never_overwritten(parts, capsys):
    assert [read_mesh(path).is_volume for path in parts.iterdir()] == [True] * 10
    assert main(["parts", str(parts)]) == 2
    assert "is there already" in capsys.readouterr().err


@pytest.mark.parametrize("ending", ["stl", "obj", "ply"])
@pytest.mark.parametrize("unit", [1, 1000])
def test_meters_and_millimeters_give_the_same_part(tmp_path, ending, unit):
    block = trimesh.creation.box((0.06, 0.02, 0.01)).apply_translation((3, 0, 0))
    block.apply_scale(unit).export(tmp_path / f"block.{ending}")
    bounds = read_mesh(tmp_path / f"block.{ending}").bounds
    np.testing.assert_allclose(bounds, np.outer((-1, 1), (0.03, 0.01, 0.005)), atol=1e-6)


def test_a_concave_part_keeps_its_hollow_and_its_weight(channel):
    (family,) = read_meshes(channel)
    points = [(0, 0, 0.005), (0, 0.016, 0.005), (0, 0, -0.011)]
    inside = [Delaunay(piece.size).find_simplex(points) >= 0 for piece in family.pieces]
    assert np.any(inside, axis=0).tolist() == [False, True, True]
    steel = Conditions(density=7800)
    world = World(np.random.default_rng(0), [family], "apart", PANDA, conditions=steel)
    volume = 60 * (36 * 26 - 28 * 22) - 2 * np.pi * 3.5**2 * 4
    assert world.model.body_mass[world.objects] == pytest.approx(7800e-9 * volume, rel=0.03)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no valid triangles"),
        ("v 0 0 0\nv 50 0 0\nv 0 50 0\nf 1 2 3", "no thickness"),
        (trimesh.creation.box((2, 1, 1)).export(file_type="obj"), "2 units long"),
    ],
    ids=["empty", "sheet", "inches"],
)
def test_a_bad_mesh_is_named(tmp_path, content, message):
    with pytest.raises(GraspError, match="no meshes"):
        read_meshes(tmp_path)
    (tmp_path / "part.obj").write_text(content)
    with pytest.raises(GraspError, match=f"part.obj: .*{message}"):
        read_meshes(tmp_path)


@pytest.mark.parametrize(("friction", "lifted"), [(None, True), (0.1, False)])
def test_slippery_pads_lose_a_heavy_cube(friction, lifted):
    world = cube_world(friction=friction, density=5000)  # 6.1 N, and 0.1 of 2 x 30 N holds 6
    (body,) = world.objects
    axes = world.data.xmat[body].reshape(3, 3) * (1, -1, -1)
    outcome = simulate_pick(world, WorldGrasp(world.data.xipos[body].copy(), axes, 0.07))
    assert (outcome.result == "lifted") == lifted


def test_an_error_of_calibration_moves_the_hand_along_the_cameras_axes():
    positions = []
    for error in ((0, 0, 0), (0, 0, 0.003)):
        with Renderer(cube_world(calibration_error=error)) as renderer:
            view = renderer.render(CameraSetup(0.7, 0, 0, 60, "ideal"), np.random.default_rng(0))
        positions.append(view.point_in_world((0, 0, 0.6)))
    np.testing.assert_allclose(positions, [(0, 0, 0.1), (0, 0, 0.097)], atol=1e-9)


def test_picks_reports_each_part_and_logs_the_attempt(channel, tmp_path, capsys):
    flags = "--trials=1", "--first", "--json", "--workers=1", "--distance=0.6", "--tilt=0"
    assert main(["picks", f"--meshes={channel}", f"--log={tmp_path / 'log'}", *flags]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert [(row["name"], row["count"]) for row in rows] == [("Channel.OBJ", 1), ("all parts", 1)]
    ((_, (pick,)),) = read_pick_log(tmp_path / "log")
    assert pick.success
    assert pick.position[2] == pytest.approx(0.57, abs=0.04)


def test_simulate_labels_the_parts(channel, tmp_path):
    flags = f"--meshes={channel}", "--scenes=1", "--seed=2", "--workers=1"
    assert main(["simulate", str(tmp_path / "out"), *flags]) == 0
    assert len(list(read_frames(tmp_path / "out"))) == 3
    assert any(path.read_text() for path in (tmp_path / "out").glob("*cpos.txt"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["parts"], "needs --meshes"),
        (["shelf", "--friction", "0.4"], "only for the suites"),
    ],
)
def test_bad_conditions_are_refused(capsys, arguments, cause):
    assert main(["picks", *arguments]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("values", [{"calibration_error": (3, 0, 0)}, {"density": 7.8}])
def test_conditions_in_other_units_are_refused(values):
    with pytest.raises(GraspError, match=next(iter(values))):
        Conditions(**values)
