"""Messages as camera drivers send them. They are built from the formats, without our decoders."""

import array
import gzip
import struct
from dataclasses import replace

import cv2
import numpy as np
from builtin_interfaces.msg import Time
from cloud_samples import packed_rgb
from raycast import Box, Raycaster
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2, PointField
from std_msgs.msg import Header

from grasp_perception import Camera

BOX = Box((0.09, 0.04, 0.04), (0.05, -0.03), 0.5)


def pinhole(width, height, focal=None):
    """Return a centered pinhole camera, by default with a Kinect's vertical field of view."""
    focal = focal or 525 * height / 480
    return Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)


def render_box(camera, box=BOX, aside=0.0):
    """Return the color and depth of a box, as seen through this camera's lens and distortion.

    The camera stands `aside` meters along the x axis of the usual one.
    """
    moved = replace(box, xy=(box.xy[0] - aside, box.xy[1]))
    frame = Raycaster(camera=replace(camera, distortion=())).frame(moved)
    if not camera.distortion:
        return frame.color, frame.depth
    pixels = np.mgrid[: camera.height, : camera.width][::-1].reshape(2, -1).T.astype(np.float32)
    k = camera.matrix
    undistorted = cv2.undistortPoints(pixels[:, None], k, np.array(camera.distortion), P=k)
    where = undistorted.reshape(camera.height, camera.width, 2)
    return tuple(
        cv2.remap(image, where, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        for image in (frame.color, frame.depth)
    )


def header(stamp=1.0, frame="eye"):
    """Return a Header with a stamp in seconds."""
    return Header(stamp=Time(sec=int(stamp), nanosec=int(stamp % 1 * 1e9)), frame_id=frame)


def raw(pixels, encoding, padding=0, big_endian=False):
    """Return pixels as a sensor_msgs/Image, with `padding` bytes after each row."""
    ordered = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">" if big_endian else "<"))
    rows = np.pad(ordered.reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, padding)))
    return Image(
        header=header(),
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=int(big_endian),
        step=rows.shape[1],
        data=array.array("B", rows.tobytes()),
    )


def packed(format, data):
    """Return bytes as a sensor_msgs/CompressedImage of this format."""
    return CompressedImage(header=header(), format=format, data=array.array("B", bytes(data)))


def zstd(image):
    """Return an Image as the zstd transport sends it."""
    fields = image.height, image.width, image.is_bigendian, image.step, len(image.encoding)
    data = struct.pack("<IIBII", *fields) + image.encoding.encode() + gzip.compress(image.data, 3)
    message = packed("zstd", data)
    message.header = image.header
    return message


def color_message(rgb, encoding="rgb8", **layout):
    """Return an RGB image as a message in a raw `encoding`, or as `jpeg` or `png`."""
    if encoding in ("jpeg", "png"):
        data = cv2.imencode(f".{encoding}", rgb[..., ::-1])[1]
        return packed(f"rgb8; {encoding} compressed bgr8", data)
    if encoding.startswith("bayer"):
        pixels = np.empty(rgb.shape[:2], np.uint8)
        for cell, letter in enumerate(encoding[6:10]):
            cells = np.s_[cell // 2 :: 2, cell % 2 :: 2]
            pixels[cells] = rgb[..., "rgb".index(letter)][cells]
    elif encoding in ("yuv422", "uyvy", "yuv422_yuy2", "yuyv"):
        bt601 = [[0.257, 0.504, 0.098], [-0.148, -0.291, 0.439], [0.439, -0.368, -0.071]]
        y, u, v = np.rint(rgb @ np.transpose(bt601) + (16, 128, 128)).transpose(2, 0, 1)
        u[:, 1::2] = v[:, ::2]
        pixels = np.dstack([u, y] if encoding in ("yuv422", "uyvy") else [y, u]).astype(np.uint8)
    elif encoding.startswith("mono"):
        pixels = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    else:
        rgba = np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])
        pixels = rgba[..., ["rgba".index(letter) for letter in encoding.rstrip("168")]]
    return raw(pixels * np.uint16(257) if encoding.endswith("16") else pixels, encoding, **layout)


def depth_message(meters, encoding="16UC1", **layout):
    """Return depth in meters as a message. `encoding` is a raw one or a compressed format."""
    millimeters = np.rint(np.nan_to_num(meters, posinf=0, neginf=0) * 1000).astype(np.uint16)
    if encoding in ("16UC1", "mono16"):
        return raw(millimeters, encoding, **layout)
    if encoding == "32FC1":
        return raw(meters.astype(np.float32), encoding, **layout)
    if "compressedDepth" not in encoding:
        return packed(encoding, cv2.imencode("." + encoding.split()[1], millimeters)[1])
    values, a, b = millimeters, 100 * 101, 1 - 100 * 101 / 10
    if encoding.startswith("32FC1"):
        values = np.where(millimeters > 0, a / meters + b, 0).astype(np.uint16)
    payload = rvl(values) if "rvl" in encoding else cv2.imencode(".png", values)[1].tobytes()
    return packed(encoding, struct.pack("<iff", 0, a, b) + payload)


def rvl(image):
    """Return a uint16 depth image as RVL bytes."""
    numbers, previous, pixels, at = [], 0, image.ravel().tolist(), 0
    while at < len(pixels):
        start = next((n for n in range(at, len(pixels)) if pixels[n]), len(pixels))
        end = next((n for n in range(start, len(pixels)) if not pixels[n]), len(pixels))
        numbers += [start - at, end - start]
        for value in pixels[start:end]:
            numbers.append(
                2 * (value - previous) if value >= previous else 2 * (previous - value) - 1
            )
            previous = value
        at = end
    digits = ""
    for number in numbers:
        while number > 7:
            digits, number = digits + f"{number & 7 | 8:x}", number >> 3
        digits += f"{number:x}"
    words = np.frombuffer(bytes.fromhex(digits + "0" * (-len(digits) % 8)), ">u4")
    return struct.pack("<II", *image.shape[::-1]) + words.astype("<u4").tobytes()


def cloud_message(points, colors, padding=0, big_endian=False, color_field="rgb"):
    """Return points (H, W, 3) or (N, 3) and their colors as a PointCloud2, laid out as by PCL.

    `padding` is the number of bytes after each row.
    """
    height, width = (1, *points.shape[:-1])[-2:]
    words = np.zeros((height, width, 8), ">u4" if big_endian else "<u4")
    words[..., :3], words[..., 4] = points.astype("f4").view("u4"), packed_rgb(colors)
    rows = np.pad(words.reshape(height, -1).view(np.uint8), ((0, 0), (0, padding)))
    offsets = {"x": 0, "y": 4, "z": 8, color_field: 16}
    return PointCloud2(
        header=header(),
        height=height,
        width=width,
        fields=[PointField(name=n, offset=at, datatype=7, count=1) for n, at in offsets.items()],
        is_bigendian=big_endian,
        point_step=32,
        row_step=rows.shape[1],
        data=array.array("B", rows.tobytes()),
    )


def info_message(camera, **fields):
    """Return the camera's CameraInfo, with any `fields` replaced."""
    defaults = {
        "header": header(),
        "width": camera.width,
        "height": camera.height,
        "distortion_model": "plumb_bob",
        "d": [float(value) for value in camera.distortion],
        "k": camera.matrix.ravel().tolist(),
        "p": np.pad(camera.matrix, ((0, 0), (0, 1))).ravel().tolist(),
    }
    return CameraInfo(**defaults | fields)


def apart(one, other):
    """Return the millimeters and degrees between two poses, each a position and a quaternion.

    A hand is the same after half a turn about its approach axis.
    """
    rotation = Rotation.from_quat(one[1]).inv() * Rotation.from_quat(other[1])
    angle = min(rotation.magnitude(), (rotation * Rotation.from_euler("z", np.pi)).magnitude())
    return 1000 * np.linalg.norm(np.subtract(one[0], other[0])), np.degrees(angle)
