"""Images of more than 8 bits."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from rcnn.data.images import load_image, read_header

GREY = np.arange(256).reshape(8, 32)
PICTURE = np.dstack([GREY] * 3)
COLOUR = np.dstack([GREY, 255 - GREY, GREY // 2])
SENSORS = {
    "12-bit": (GREY * 16).astype(np.uint16),
    "thermal": (29_500 + GREY * 2).astype(np.uint16),
    "signed 8": (GREY - 128).astype(np.int8),
    "signed 16": (GREY * 257 - 32_768).astype(np.int16),
    "signed 32": (GREY * 1000 - 70_000).astype(np.int32),
    "bytes in 32": GREY.astype(np.int32),
    "unsigned 32": (GREY * 16_843_009).astype(np.uint32),
    "degrees": (GREY / 8 - 5).astype(np.float32),
}


@pytest.mark.parametrize("sensor", SENSORS)
def test_a_tiff_is_shown_at_full_contrast(tmp_path, sensor):
    tifffile.imwrite(tmp_path / "a.tif", SENSORS[sensor])
    np.testing.assert_array_equal(load_image(tmp_path / "a.tif"), PICTURE)


@pytest.mark.parametrize("sensor", sorted(SENSORS.keys() - {"degrees"}))
def test_an_array_of_integers_is_shown_as_its_file_is(sensor):
    np.testing.assert_array_equal(load_image(SENSORS[sensor]), PICTURE)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_min_is_white(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "a.tif", (255 - GREY).astype(dtype), photometric="miniswhite")
    np.testing.assert_array_equal(load_image(tmp_path / "a.tif"), PICTURE)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_twelve_bit_colour(tmp_path, name):
    cv2.imwrite(tmp_path / name, (COLOUR[..., ::-1] * 16).astype(np.uint16))
    np.testing.assert_array_equal(load_image(tmp_path / name), COLOUR)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_colour_is_turned_upright(tmp_path, orientation):
    for name, values in (("8.tif", COLOUR.astype(np.uint8)), ("12.tif", (COLOUR * 16).astype(np.uint16))):
        tifffile.imwrite(tmp_path / name, values, extratags=[(0x0112, "H", 1, orientation)])
    deep = load_image(tmp_path / "12.tif")
    np.testing.assert_array_equal(deep, load_image(tmp_path / "8.tif"))
    assert deep.shape[1::-1] == read_header(tmp_path / "12.tif")[:2]


def test_a_dull_8_bit_picture_saved_in_16_bits_stays_as_it_was(tmp_path):
    dull = 100 + GREY // 4
    Image.fromarray((dull * 257).astype(np.uint16)).save(tmp_path / "a.png")
    np.testing.assert_array_equal(load_image(tmp_path / "a.png")[..., 0], dull)


def test_a_hot_pixel_does_not_darken_the_rest():
    values, expected = np.tile(SENSORS["12-bit"], (10, 10)), np.tile(GREY, (10, 10))
    values[3, 3], expected[3, 3] = 65_535, 255
    np.testing.assert_array_equal(load_image(values)[..., 0], expected)


@pytest.mark.parametrize(
    ("values", "expected"), [([np.nan, -3, 5.5], [0, 0, 255]), ([np.nan] * 3, [0] * 3), ([300] * 3, [0] * 3)]
)
def test_gaps_and_flat_images(tmp_path, values, expected):
    tifffile.imwrite(tmp_path / "a.tif", np.float32([values]))
    assert load_image(tmp_path / "a.tif")[0, :, 0].tolist() == expected
