"""Tests of reading PCD and PLY files, and of one scene in every form."""

import json

import numpy as np
import pytest
from cloud_samples import cloud_of, packed_rgb, pcd, ply, shuffled
from raycast import Box, Raycaster
from scipy.spatial.transform import Rotation

from grasp_perception import Camera, Frame, GraspError, read_frames
from grasp_perception.cli.main import main

RAYCASTER = Raycaster(0.7, 20, Camera(64, 48, 120.0, 120.0, 31.5, 23.5))
FRAME = RAYCASTER.frame(Box())
FRAME.depth[5:8, 5:9] = np.nan
POINTS, COLOR, RGB = cloud_of(FRAME), FRAME.color, packed_rgb(FRAME.color)
TEXT_PCD, TEXT_PLY = pcd(POINTS, RGB, "ascii"), ply(POINTS, COLOR, "ascii")
COMPRESSED = pcd(POINTS, RGB, "binary_compressed")
PCL_ELEMENTS = "element face 0\nelement camera 1\nproperty float view_px\n"
FACES = "element face 1\nproperty list uchar int vertex_indices\n"


@pytest.fixture
def read(tmp_path):
    """A function that saves bytes under a name, and reads that file as a frame."""

    def read(name, data, **options):
        (tmp_path / name).write_bytes(data)
        (frame,) = read_frames(tmp_path / name, **options)
        return frame

    return read


def assert_same_frame(frame, expected=FRAME):
    assert frame.camera.matrix == pytest.approx(expected.camera.matrix, abs=0.002)
    np.testing.assert_allclose(frame.depth, expected.depth, atol=1e-6)
    assert (frame.color == expected.color)[np.isfinite(expected.depth)].all()


def as_windows_saves_it(text):
    return b"\xef\xbb\xbf" + text.replace(b" ", b"\t").replace(b"\n", b" \r\n\r\n")


GOOD_FILES = {
    "binary.pcd": pcd(POINTS, RGB.view("f4")),
    "padded_to_a_page.PCD": pcd(POINTS, RGB) + bytes(3000),
    "doubles.pcd": pcd(POINTS.astype(float), RGB),
    "shuffled.pcd": pcd(shuffled(POINTS, COLOR)[0], packed_rgb(shuffled(POINTS, COLOR)[1])),
    "compressed.pcd": COMPRESSED,
    "text.pcd": TEXT_PCD,
    "rgba.pcd": TEXT_PCD.replace(b"rgb", b"rgba"),
    "color_as_a_tiny_float.pcd": pcd(POINTS, packed_rgb(COLOR, 0).view("f4"), "ascii"),
    "color_as_an_integer_of_type_f.pcd": TEXT_PCD.replace(b"F F F U", b"F F F F"),
    "version_5.pcd": TEXT_PCD.replace(b"VERSION 0.7", b"VERSION .5").replace(b"COUNT", b"#"),
    "windows.pcd": as_windows_saves_it(TEXT_PCD),
    "little.ply": ply(POINTS, COLOR),
    "big.ply": ply(POINTS, COLOR, "binary_big_endian"),
    "doubles.ply": ply(*shuffled(POINTS, COLOR), kind="double"),
    "pcl.ply": ply(POINTS, COLOR, after=PCL_ELEMENTS) + bytes(4),
    "text.ply": TEXT_PLY,
    "mesh.ply": ply(POINTS, COLOR, "ascii", after=FACES) + b"3 0 1 2\n",
    "camera_first.ply": ply(POINTS, COLOR, before=PCL_ELEMENTS).replace(b"r\n", b"r\n1234", 1),
    "windows.ply": as_windows_saves_it(TEXT_PLY),
}


@pytest.mark.parametrize("name", GOOD_FILES)
@pytest.mark.filterwarnings("error")
def test_every_encoding_gives_the_same_frame(read, name):
    frame = read(name, GOOD_FILES[name])
    assert_same_frame(frame)
    assert frame.name == name[:-4]


def test_a_cloud_of_no_color_or_one_color_is_gray(read):
    for data in (pcd(POINTS), pcd(POINTS, RGB * 0)):
        assert (read("a.pcd", data).color == 128).all()


@pytest.mark.parametrize("organized", [True, False])
@pytest.mark.parametrize("unit", [1, 0.001])
def test_a_viewpoint_takes_the_points_back_to_the_camera(read, organized, unit):
    points, colors = (POINTS, COLOR) if organized else shuffled(POINTS, COLOR)
    world = np.nan_to_num(
        (points @ RAYCASTER.rotation.as_matrix().T + RAYCASTER.position + (0, 0, 0.7)) / unit
    )
    pose = *((RAYCASTER.position + (0, 0, 0.7)) / unit), *np.roll(RAYCASTER.rotation.as_quat(), 1)
    data = pcd(world, packed_rgb(colors), viewpoint=" ".join(map(str, pose)))
    assert_same_frame(read("a.pcd", data, depth_unit=unit))


@pytest.mark.parametrize("viewpoint", ["0 0 0 0 1 0 0", "0.1 0.2 -0.3 1 0 0 0"])
def test_points_that_are_in_the_optical_frame_already_stay_there(read, viewpoint):
    assert_same_frame(read("a.pcd", pcd(POINTS, RGB, viewpoint=viewpoint)))


BAD_FILES = {
    "nothing.pcd": (b"", "not a PCD file"),
    "nothing.ply": (b"", "not a PLY file"),
    "noise.ply": (np.random.default_rng(0).bytes(200_000), "not a PLY file"),
    "misnamed.pcd": (TEXT_PLY, "not a PCD file"),
    "empty.pcd": (pcd(np.zeros((0, 3), "f4")), "is empty"),
    "empty.ply": (ply(POINTS[:0], COLOR[:0]), "is empty"),
    "holes.pcd": (pcd(POINTS * np.nan), "all 3,072 points"),
    "huge.pcd": (COMPRESSED.replace(b"POINTS 3072", b"POINTS 4000000000"), "too large"),
    "huge.ply": (TEXT_PLY.replace(b"vertex 3072", b"vertex 4000000000"), "too large"),
    "wide.pcd": (TEXT_PCD.replace(b"1 1 1 1", b"1 1 1 4000000000"), "its header"),
    "cut.pcd": (pcd(POINTS)[:-1], "ends after 3,071 of its 3,072 points"),
    "cut.ply": (ply(POINTS, COLOR)[:-20], "ends after 3,070"),
    "cut_text.ply": (TEXT_PLY[: TEXT_PLY.index(b"end_header") + 11], "ends after 0"),
    "cut_row.pcd": (TEXT_PCD[:-20], "not rows of 4 numbers"),
    "cut_compressed.pcd": (COMPRESSED[:-99], "compressed data is broken"),
    "fewer.pcd": (COMPRESSED.replace(b"POINTS 3072", b"POINTS 3000"), "compressed data is broken"),
    "commas.ply": (TEXT_PLY.replace(b"0.6", b"0,6"), "not rows of 6 numbers.*decimal points"),
    "no_z.ply": (TEXT_PLY.replace(b"float z", b"float w"), "fields x y w.*needs x, y and z"),
    "type.ply": (TEXT_PLY.replace(b"float z", b"U9 z"), "its header"),
    "type.pcd": (TEXT_PCD.replace(b"F F F U", b"F F F"), "its header"),
    "viewpoint.pcd": (pcd(POINTS, viewpoint="1 0 0 0 0 0 0"), "unit quaternion"),
    "millimeters.pcd": (pcd(POINTS * 1000), r"--depth-unit\) to 0.001"),
}


@pytest.mark.parametrize("name", BAD_FILES)
@pytest.mark.filterwarnings("error")
def test_a_bad_file_is_refused_with_its_name_and_the_cause(read, name):
    data, message = BAD_FILES[name]
    with pytest.raises(GraspError, match=f"{name}: .*{message}"):
        read(name, data)


@pytest.mark.parametrize("axes", [[0, 1, 2], [2, 0, 1]], ids=["OpenGL", "link frame"])
def test_the_flags_that_detect_suggests_give_the_right_grasps(tmp_path, small_frame, capsys, axes):
    def detect(points, *flags):
        (tmp_path / "a.ply").write_bytes(ply(points, small_frame.color))
        return main(["detect", str(tmp_path / "a.ply"), "--json", *flags]), *capsys.readouterr()

    turned = 1000 * cloud_of(small_frame)[..., axes] * (1, -1, -1)
    status, _, errors = detect(turned)
    assert status == 2
    viewpoint = errors[errors.index("--viewpoint") : errors.index(", and for a topic")].split()
    assert "--depth-unit" in detect(turned, *viewpoint)[2]
    plain = 1000 * cloud_of(small_frame) * 0.001  # rounded alike, since the search is chaotic
    answers = detect(turned, *viewpoint, "--depth-unit", "0.001"), detect(plain)
    one, other = (json.loads(out)["grasps"][0]["position"] for _, out, _ in answers)
    assert one == pytest.approx(other, abs=1e-6)


def test_one_scene_gives_the_same_sound_grasp_in_every_form(read, pipeline, box_frame):
    points, color = cloud_of(box_frame), box_frame.color
    forms = [
        box_frame,
        Frame.from_cloud(points, color),
        Frame.from_cloud(*shuffled(points, color)),
        read("a.ply", ply(points, color)),
        read("a.pcd", pcd(points, packed_rgb(color), "binary_compressed")),
    ]
    expected = pipeline.detect(box_frame)[0]
    for frame in forms:
        assert_same_frame(frame, box_frame)
        best = pipeline.detect(frame)[0]
        assert_sound(best)
        turn = Rotation.from_quat(best.orientation).inv() * Rotation.from_quat(expected.orientation)
        assert np.linalg.norm(np.subtract(best.position, expected.position)) < 0.002
        assert np.degrees(turn.magnitude()) < 2


def test_a_thinned_cloud_without_color_gives_a_sound_grasp(pipeline, box_frame):
    points, _ = shuffled(cloud_of(box_frame), box_frame.color)
    assert_sound(pipeline.detect(Frame.from_cloud(points[:80_000]))[0])


def assert_sound(grasp):
    """Assert that the grasp comes from above and closes across the usual box, with room."""
    (along, across, height), closing, approach = Raycaster().errors(
        Box(), grasp.position, grasp.orientation
    )
    assert abs(along) < 0.05
    assert 0.009 < height < 0.04
    assert grasp.width / 2 - abs(across) > 0.02
    assert closing < 15
    assert approach < 31


@pytest.mark.parametrize("nan", [b"nan", b"-nan(ind)", b"1.#QNAN0", b"-1.#IND00e+000", b"inf"])
@pytest.mark.parametrize(
    "name", ["text.pcd", "color_as_a_tiny_float.pcd", "color_as_an_integer_of_type_f.pcd"]
)
def test_a_hole_whose_color_is_nan_leaves_the_other_colors(read, name, nan):
    lines = GOOD_FILES[name].splitlines()
    holes = [b" ".join([nan] * 4) if line.startswith(b"nan") else line for line in lines]
    assert holes != lines
    assert_same_frame(read(name, b"\n".join(holes)))


@pytest.mark.parametrize("scale", [1, 255])
@pytest.mark.parametrize("fields", ["r g b", "intensity"])
def test_one_nan_in_a_color_channel_leaves_the_other_colors(read, fields, scale):
    names = ["x", "y", "z", *fields.split()]
    header = f"ply\nformat ascii 1.0\nelement vertex {64 * 48}\n"
    header += "".join(f"property float {name}\n" for name in names) + "end_header\n"
    table = np.dstack([POINTS, COLOR / scale]).reshape(-1, 6)[:, : len(names)]

    def color():
        rows = "\n".join(" ".join(map(str, row)) for row in table)
        return read("channels.ply", (header + rows).encode()).color

    clean = color()
    table[0, 3:] = np.nan
    assert np.ptp(clean) > 20
    assert np.abs(color().astype(int) - clean)[1:].max() <= 1
