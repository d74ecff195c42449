"""Images of any common kind, as upright 8-bit RGB."""

import os
import struct
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
lazy import cv2

from rcnn.data.contrast import to_eight_bits
from rcnn.data.files import is_image, list_folder
from rcnn.data.video import is_video
from rcnn.errors import RcnnError

ImageSource = str | os.PathLike[str] | Image.Image | np.ndarray

MAX_PIXELS = 120_000_000  # above a 108-megapixel phone camera
_THUMBNAIL = (16, 16)
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF")
# How Pillow reports a damaged file.
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, IndexError, RuntimeError, struct.error)
_MIN_IS_WHITE = 0  # a TIFF's PhotometricInterpretation
_SIGNED = 2  # a TIFF's SampleFormat

# The EXIF orientations, each as the move that makes the stored pixels upright.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# Pillow starts to warn below MAX_PIXELS, which is checked here before anything is decoded.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Header(NamedTuple):
    width: int  # of the upright image
    height: int
    orientation: int  # EXIF; 5 to 8 are stored sideways
    thumbnail: bytes = b""  # upright and grey; only of an image that was decoded


def load_image(source: ImageSource) -> np.ndarray:
    """A path, a Pillow image or an array -> (H, W, 3) uint8 RGB, upright. Transparent parts become white.

    Arrays are (H, W) or (H, W, 1, 3 or 4) in RGB order.
    White is 1 in floats and 255 in uint8 and int64. Integers of 16 or 32 bits are shown as such files are.
    """
    if isinstance(source, np.ndarray):
        with _errors_naming("the image array"):
            return _from_array(source)
    if isinstance(source, Image.Image):
        with _errors_naming(getattr(source, "filename", "") or "the Pillow image"):
            _check_size(*source.size)
            return _upright_rgb(source)
    if not isinstance(source, str | os.PathLike):
        raise RcnnError(f"An image is a path, a Pillow image or a NumPy array, not {type(source).__name__}")
    with _open(source) as image:
        return _deep_colour(source, image) if _has_deep_colour(image) else _upright_rgb(image)


def read_header(path: Path, *, decode: bool = False) -> Header:
    """An image's size, read without its pixels unless `decode` asks for proof that they are all there."""
    with _open(path) as image:
        (width, height), orientation = image.size, _orientation(image)
        if orientation >= 5 and image.format != "TIFF":
            width, height = height, width
        return Header(width, height, orientation, _thumbnail(image) if decode else b"")


def has_more_frames(path: Path) -> bool:
    """Whether `load_image` leaves pages or frames unread. A JPEG's further pictures are previews or depth maps."""
    with _open(path) as image:
        return image.format != "MPO" and getattr(image, "is_animated", False)


def find_images(paths: Iterable[Path | str], *, videos: bool = False) -> list[Path]:
    """`paths` without repeats, with each folder replaced by the images below it, and the videos if asked.

    Files are passed on unchecked, so that one bad name does not cost a batch its other results.
    """
    found: list[Path] = []
    for path in map(Path, paths):
        if not path.is_dir():
            found.append(path)
            continue
        files, lost_links = list_folder(path)
        wanted = [name for name in files if is_image(name) or (videos and is_video(name))]
        if not (names := sorted([*wanted, *lost_links])):
            raise RcnnError(f"There are no images{' or videos' * videos} in {path}")
        found += [path / name for name in names]
    return list(dict.fromkeys(found))


@contextmanager
def _errors_naming(name: object) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise RcnnError(
            f"{name}: damaged, or not an image in one of {', '.join(_FORMATS)}. "
            "Convert HEIC and other formats to JPEG or PNG."
        ) from None
    except Image.DecompressionBombError:
        raise RcnnError(f"{name}: over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except _DAMAGE as error:
        raise RcnnError(f"{name}: {getattr(error, 'strerror', None) or error}") from None


@contextmanager
def _open(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    if Path(path).is_symlink() and not Path(path).exists():
        raise RcnnError(
            f"{path}: a link to {Path(path).readlink()}, which is missing. Restore it, or remove the link."
        )
    with _errors_naming(os.fspath(path)), Path(path).open("rb") as file:
        image = Image.open(file, formats=_FORMATS)
        _check_size(*image.size)
        yield image


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if width * height == 0:
        raise ValueError("has no pixels")


def _orientation(image: Image.Image) -> int:
    try:
        # The PNG class's own getexif would decode all the pixels first.
        value = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except _DAMAGE:  # viewers and labelling tools show such a photo as it is stored
        return 1
    return int(value) if value in _TURNS else 1


def _turn(image: Image.Image) -> Image.Transpose | None:
    return None if image.format == "TIFF" else _TURNS.get(_orientation(image))  # decoding turns a TIFF


def _has_deep_colour(image: Image.Image) -> bool:
    """Of 16 bits a channel, Pillow keeps the upper 8, in which 12-bit values are nearly black."""
    tiles = getattr(image, "tile", ())
    return (
        image.mode in ("RGB", "RGBA")
        and any(";16" in str(tile.args) for tile in tiles)
        and image.format != "BMP"
    )


def _deep_colour(path: str | os.PathLike[str], image: Image.Image) -> np.ndarray:
    image.load()  # Pillow says what is wrong with a damaged file
    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise ValueError("its 16-bit colours cannot be decoded; save it as a PNG")
    pixels, turn = _from_array(values[..., [2, 1, 0, 3][: values.shape[2]]]), _turn(image)
    return pixels if turn is None else np.array(Image.fromarray(pixels).transpose(turn))


def _measurements(image: Image.Image) -> np.ndarray | None:
    """A grey image in 8 bits, if its values are not plain bytes. Pillow ignores what a TIFF says they mean."""
    tags = getattr(image, "tag_v2", {})
    signed = _SIGNED in tags.get(ExifTags.Base.SampleFormat, ())
    if image.mode == "L" and signed:
        return to_eight_bits(np.asarray(image).view(np.int8))
    if not image.mode.startswith(("I", "F")):
        return None
    values = np.asarray(image)
    if image.mode == "I" and tags and not signed:
        values = values.view(np.uint32)
    grey = to_eight_bits(values)
    return 255 - grey if tags.get(ExifTags.Base.PhotometricInterpretation) == _MIN_IS_WHITE else grey


def _upright_rgb(image: Image.Image) -> np.ndarray:
    turn = _turn(image)
    if (grey := _measurements(image)) is not None:
        image = Image.fromarray(grey)
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode != "RGB":
        image = image.convert("RGB")
    return np.array(image if turn is None else image.transpose(turn))


def _thumbnail(image: Image.Image) -> bytes:
    if draft := image.draft(None, (32, 32)):  # a JPEG is then read to its end, but at a reduced size
        image = image.resize(_THUMBNAIL, Image.Resampling.BILINEAR, box=draft[1])
    grey = Image.fromarray(_upright_rgb(image)).convert("L")
    return grey.resize(_THUMBNAIL, Image.Resampling.BILINEAR).tobytes()


def _from_array(array: np.ndarray) -> np.ndarray:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 and array.shape[2:] not in ((3,), (4,)):
        raise ValueError(f"its shape should be (height, width) or (height, width, 3 or 4), not {array.shape}")
    _check_size(*array.shape[:2])
    array = _to_bytes(array)
    return np.ascontiguousarray(array) if array.shape[2:] == (3,) else _upright_rgb(Image.fromarray(array))


def _to_bytes(values: np.ndarray) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind not in "biuf":
        raise ValueError(f"its values should be numbers, not {values.dtype}")
    if values.dtype.kind in "iu" and values.itemsize < 8:
        if values.shape[2:] != (4,):
            return to_eight_bits(values)
        opacity = values[..., 3] >> 8 if values.dtype == np.uint16 else values[..., 3].clip(0, 255)
        return np.dstack([to_eight_bits(values[..., :3]), opacity.astype(np.uint8)])
    white = 1 if values.dtype.kind in "bf" else 255
    scaled = np.rint(values.astype(np.float32) * np.float32(255 / white))
    if not (scaled.min() >= 0 and scaled.max() <= 255):  # written so that NaN fails too
        raise ValueError(
            f"{values.dtype} values should lie in 0..{white}, not {values.min():g}..{values.max():g}"
        )
    return scaled.astype(np.uint8)
