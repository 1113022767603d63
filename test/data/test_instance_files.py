"""A user's own segmentation, in each form that segmenters save it in."""

import json
from dataclasses import replace

import numpy as np
import pytest
from driver_messages import raw
from PIL import Image
from raycast import Box

from grasp_perception import Frame, GraspError
from grasp_perception.cli.main import main
from grasp_perception.data.folder import list_frames, write_frame
from grasp_perception.data.images import read_instances
from grasp_perception.data.messages.images import decode_segmentation
from grasp_perception.data.saved_frames import DetectionInputs, read_inputs, save_inputs
from grasp_perception.settings import Settings

IDS = np.zeros((48, 64), np.uint8)
IDS[5:30, 5:30], IDS[10:15, 10:15], IDS[35:45, 40:60] = 1, 2, 3
MASKS = np.array([(IDS == 1) | (IDS == 2), IDS == 2, IDS == 3])  # the first lies under the second
COLORS = np.array([(0, 0, 0), (0, 0, 255), (0, 255, 0), (255, 0, 0)], np.uint8)


def ids_of(instances):
    return Frame(np.zeros((48, 64, 3), np.uint8), instances=instances).instances


def same_objects(ids):
    return (
        len({*zip(ids.flat, IDS.flat, strict=True)}) == len(np.unique(ids)) == 4 and not ids[0, 0]
    )


@pytest.mark.parametrize(
    "masks",
    [MASKS, list(MASKS), MASKS[:, None], 0.2 + 0.7 * MASKS, MASKS * np.uint8(255)],
    ids=["stack", "list", "torchvision", "chances", "bytes"],
)
def test_masks_get_their_numbers_and_the_smaller_is_on_top(masks):
    assert (ids_of(masks) == IDS).all()


@pytest.mark.parametrize("masks", [[], MASKS[:0]])
def test_no_masks_are_no_objects(masks):
    assert not ids_of(masks).any()


@pytest.mark.parametrize("bad", [COLORS[IDS], [MASKS[0], MASKS[0, 1:]], "masks"])
def test_other_arrays_are_refused(bad):
    with pytest.raises(GraspError, match="or a stack of masks"):
        ids_of(bad)


@pytest.mark.parametrize(
    "form", ["gray", "16-bit", "palette", "rgb", "rgba", "ids", "masks", "folder"]
)
def test_each_form_of_file_gives_the_same_objects(tmp_path, form):
    path = tmp_path / ("objects.npy" if form in ("ids", "masks") else "objects.png")
    palette = Image.fromarray(IDS)
    palette.putpalette([255, 255, 255, *COLORS[1:].ravel()])
    rgba = np.dstack([np.where(IDS[..., None], COLORS[IDS], 255), 255 * (IDS > 0)]).astype("u1")
    images = {"gray": IDS, "16-bit": IDS.astype("u2") * 300, "rgb": COLORS[IDS], "rgba": rgba}
    if form in images or form == "palette":
        (palette if form == "palette" else Image.fromarray(images[form])).save(path)
    elif form == "folder":
        for index, mask in enumerate(MASKS):
            Image.fromarray(mask).save(tmp_path / f"{index + 9}.png")
        ((path := tmp_path) / "metadata.csv").write_text("id,area")
    else:
        np.save(path, IDS.astype(">i8") if form == "ids" else MASKS)
    assert same_objects(ids := ids_of(read_instances(path)))
    assert form != "folder" or (ids == IDS).all()


def test_a_lossy_image_or_a_photo_is_refused(tmp_path):
    Image.fromarray(IDS).save(tmp_path / "a.jpg")
    with pytest.raises(GraspError, match=r"a\.jpg: JPEG"):
        read_instances(tmp_path / "a.jpg")
    photo = np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8)
    Image.fromarray(photo).save(tmp_path / "b.png")
    with pytest.raises(GraspError, match="one plain color, on black"):
        read_instances(tmp_path / "b.png")


@pytest.mark.parametrize(
    ("pixels", "encoding"),
    [
        (IDS, "mono8"),
        (IDS.astype("i4"), "32SC1"),
        (COLORS[IDS], "bgr8"),
        (np.moveaxis(MASKS, 0, 2).astype("u1"), "8UC3"),
        (np.dstack([*MASKS, 0 * IDS, 0 * IDS]).astype("u1"), "8UC5"),
    ],
)
def test_each_form_of_message_gives_the_same_objects(pixels, encoding):
    assert same_objects(ids_of(decode_segmentation(raw(pixels, encoding))))


def test_the_command_line_uses_the_ids(tmp_path, small_raycaster, capsys):
    boxes = Box((0.08, 0.04, 0.04), (-0.1, 0)), Box((0.08, 0.04, 0.04), (0.1, 0))
    write_frame(tmp_path, replace(small_raycaster.frame(*boxes), name="a"))
    owners = small_raycaster.trace(boxes)[3]
    np.save(path := tmp_path / "masks.npy", [owners == 5, owners == 1])
    assert main(["detect", str(tmp_path), "--json", "--instances", str(path)]) == 0
    grasps = json.loads(capsys.readouterr().out)["grasps"]
    assert {(each["object_id"], each["position"][0] > 0) for each in grasps} == {(2, True)}


def test_a_saved_frame_keeps_them(tmp_path, small_frame):
    frame = replace(small_frame, instances=IDS)
    save_inputs(tmp_path, DetectionInputs(frame, Settings()))
    assert (read_inputs(list_frames(tmp_path)[0], {}).frame.instances == frame.instances).all()


def test_the_reason_for_no_objects_names_the_segmentation(pipeline, small_frame):
    assert (
        "given instances hold no object"
        in pipeline.detect(replace(small_frame, instances=[])).reason
    )
