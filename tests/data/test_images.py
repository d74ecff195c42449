import re
import struct

import numpy as np
import pytest
from data.folders import IMAGE, write
from PIL import Image, ImageOps

from rcnn.data.images import find_images, load_image, read_header
from rcnn.errors import RcnnError

COLOURS = np.array(
    [[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0], [51, 102, 153], [0, 0, 0]], np.uint8
)
RGB = COLOURS.reshape(2, 3, 3).repeat(16, 0).repeat(16, 1)
GREY = np.arange(256, dtype=np.uint8).reshape(8, 32)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("palette.png", "P", {}),
        ("palette.gif", "P", {}),
        ("alpha.png", "RGBA", {}),
        ("cmyk.tiff", "CMYK", {}),
        ("really a png.jpg", "RGB", {"format": "PNG"}),
        ("lossless.webp", "RGB", {"lossless": True}),
        ("фото $1 'é'.BMP", "RGB", {}),
    ],
)
def test_an_image_equals_its_rgb_twin(tmp_path, name, mode, options):
    Image.fromarray(RGB).convert(mode).save(tmp_path / name, **options)
    loaded = load_image(tmp_path / name)
    assert loaded.dtype == np.uint8
    np.testing.assert_array_equal(loaded, RGB)


@pytest.mark.parametrize(("name", "mode"), [("a.JPG", "RGB"), ("a.jpeg", "CMYK")])
def test_a_jpeg_is_close_to_its_twin(tmp_path, name, mode):
    Image.fromarray(RGB).convert(mode).save(tmp_path / name, quality=100, subsampling=0)
    np.testing.assert_allclose(load_image(str(tmp_path / name)).astype(int), RGB, atol=3)


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.pgm"])
@pytest.mark.parametrize("values", [GREY, GREY * np.uint16(257)], ids=["8-bit", "16-bit"])
def test_grey_is_scaled_and_not_clipped(tmp_path, name, values):
    Image.fromarray(values).save(tmp_path / name)
    np.testing.assert_array_equal(load_image(tmp_path / name), np.dstack([GREY] * 3))


def test_transparent_parts_are_white():
    assert load_image(np.array([[[9, 9, 9, 0], [9, 9, 9, 255]]], np.uint8)).tolist() == [[[255] * 3, [9] * 3]]


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tiff", "a.avif"])
@pytest.mark.parametrize("orientation", range(1, 10))
def test_exif_rotation_agrees_with_pillow(tmp_path, name, orientation):
    exif, path = Image.Exif(), tmp_path / name
    exif[0x0112] = orientation
    Image.fromarray(RGB).save(path, exif=exif)
    with path.open("rb") as file:
        expected = np.array(ImageOps.exif_transpose(Image.open(file)))
    assert expected.shape[:2] == ((48, 32) if 5 <= orientation <= 8 else (32, 48))
    np.testing.assert_array_equal(load_image(path), expected)
    with path.open("rb") as file:
        np.testing.assert_array_equal(load_image(Image.open(file)), expected)
    assert read_header(path)[:2] == expected.shape[1::-1]


@pytest.mark.parametrize("size", [(1, 1), (2000, 20), (4000, 3000)])
def test_extreme_sizes_keep_their_pixels(tmp_path, size):
    Image.new("L", size, 7).save(tmp_path / "a.jpg")
    assert load_image(tmp_path / "a.jpg").shape == (size[1], size[0], 3)


@pytest.mark.parametrize(
    "array",
    [GREY, GREY[..., None], GREY / 255, GREY.astype(np.int64), GREY * np.uint16(257), np.dstack([GREY] * 3)],
)
def test_arrays_of_any_usual_type(array):
    np.testing.assert_array_equal(load_image(array), np.dstack([GREY] * 3))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros((3, 20, 20), np.uint8), r"shape should be .* not \(3, 20, 20\)"),
        (np.zeros((0, 5, 3), np.uint8), "has no pixels"),
        (np.full((2, 2), 200.0), r"float64 values should lie in 0\.\.1"),
        (np.full((2, 2), np.nan), "should lie in"),
        (np.full((2, 2), "a"), "should be numbers"),
        (None, "not NoneType"),
    ],
)
def test_what_is_no_image_is_refused(source, message):
    with pytest.raises(RcnnError, match=message):
        load_image(source)


@pytest.mark.parametrize(
    "content", [b"", b"<html>", IMAGE[:100], IMAGE[:-60], None], ids=str.split("empty text head tail absent")
)
def test_a_bad_file_is_named(tmp_path, content):
    write(tmp_path, {} if content is None else {"bad.jpg": content})
    with pytest.raises(RcnnError, match=re.escape(str(tmp_path / "bad.jpg"))):
        load_image(tmp_path / "bad.jpg")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tiff", "a.bmp", "a.gif", "a.avif"])
def test_damaged_bytes_raise_nothing_but_our_error(tmp_path, name):
    exif, path, rng = Image.Exif(), tmp_path / name, np.random.default_rng(0)
    exif[0x0112] = 6
    Image.fromarray(RGB).save(path, exif=exif)
    clean, refused = np.frombuffer(path.read_bytes(), np.uint8), 0
    for _ in range(60):
        damaged = clean.copy()
        damaged[rng.integers(min(len(clean), 200), size=2)] ^= np.uint8(1 << rng.integers(4))
        path.write_bytes(damaged[: rng.integers(len(clean) // 2, 2 * len(clean))].tobytes())
        try:
            assert load_image(path).shape[2] == 3
        except RcnnError:
            refused += 1
    assert refused


def test_folders_expand_and_files_pass_through(tmp_path):
    write(tmp_path, dict.fromkeys(["b.JPG", "sub/a.png", "._b.JPG", "__MACOSX/c.jpg", "notes.txt"], b""))
    found = find_images([tmp_path, tmp_path / "b.JPG", tmp_path / "absent.jpg"])
    assert found == [tmp_path / "b.JPG", tmp_path / "sub/a.png", tmp_path / "absent.jpg"]


def test_a_folder_without_images_is_an_error(tmp_path):
    with pytest.raises(RcnnError, match="no images in"):
        find_images([tmp_path])


def test_a_folder_s_avif_heic_and_dangling_links_are_not_passed_over(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.avif", quality=100, subsampling="4:4:4")
    write(tmp_path, {"b.HEIC": b"\0\0\0\x18ftypheic"})
    (tmp_path / "c.jpg").symlink_to("gone.jpg")
    (tmp_path / "day2").symlink_to("day2")
    avif, heic, *links = find_images([tmp_path])
    np.testing.assert_allclose(load_image(avif).astype(int), RGB, atol=3)
    with pytest.raises(RcnnError, match=r"b\.HEIC.*Convert HEIC"):
        load_image(heic)
    assert len(links) == 2
    for link in links:
        with pytest.raises(RcnnError, match="which is missing"):
            load_image(link)


@pytest.mark.parametrize("name", ["a.jpg", "a.webp"])
def test_a_photo_with_damaged_exif_is_read_as_stored(tmp_path, name):
    orientation = struct.pack("<HHII", 0x0112, 3, 1, 6)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 1) + orientation + bytes(4)
    Image.fromarray(RGB).save(tmp_path / name, exif=exif)
    assert load_image(tmp_path / name).shape == (48, 32, 3)
    write(tmp_path, {name: (tmp_path / name).read_bytes().replace(b"II*\0", b"??*\0")})
    assert load_image(tmp_path / name).shape == (32, 48, 3)
