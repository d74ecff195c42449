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

from rcnn.data.files import is_image, visible_files
from rcnn.errors import RcnnError

ImageSource = str | os.PathLike[str] | Image.Image | np.ndarray

MAX_PIXELS = 120_000_000  # above a 108-megapixel phone camera
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF")
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error)  # as Pillow reports it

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


def load_image(source: ImageSource) -> np.ndarray:
    """A path, a Pillow image or an array -> (H, W, 3) uint8 RGB, upright. Transparent parts become white.

    Arrays are (H, W) or (H, W, 1, 3 or 4) in RGB order.
    White is 255 in integers, 65535 in uint16 and 1 in floats.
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
        return _upright_rgb(image)


def read_header(path: Path, *, decode: bool = False) -> Header:
    """An image's size, read without its pixels unless `decode` asks for proof that they are all there."""
    with _open(path) as image:
        (width, height), orientation = image.size, _orientation(image)
        if orientation >= 5 and image.format != "TIFF":
            width, height = height, width
        if decode:
            image.draft(None, (1, 1))  # a JPEG is then read to its end at an eighth of the size
            image.load()
    return Header(width, height, orientation)


def find_images(paths: Iterable[Path | str]) -> list[Path]:
    """`paths` without repeats, with each folder replaced by the images below it.

    Files are passed on unchecked, so that one bad name does not cost a batch its other results.
    """
    found: list[Path] = []
    for path in map(Path, paths):
        if not path.is_dir():
            found.append(path)
        elif images := [path / name for name in visible_files(path) if is_image(name)]:
            found += images
        else:
            raise RcnnError(f"There are no images in {path}")
    return list(dict.fromkeys(found))


@contextmanager
def _errors_naming(name: object) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise RcnnError(f"{name}: damaged, or not an image in one of {', '.join(_FORMATS)}") from None
    except Image.DecompressionBombError:
        raise RcnnError(f"{name}: over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except _DAMAGE as error:
        raise RcnnError(f"{name}: {getattr(error, 'strerror', None) or error}") from None


@contextmanager
def _open(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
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
    # The PNG class's own getexif would decode all the pixels first.
    value = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    return int(value) if value in _TURNS else 1


def _upright_rgb(image: Image.Image) -> np.ndarray:
    # Pillow turns a TIFF by itself.
    turn = None if image.format == "TIFF" else _TURNS.get(_orientation(image))
    if image.mode.startswith(("I", "F")):  # `convert` would clip these at 255
        values = np.asarray(image)
        if values.dtype.kind != "f":
            values = values.clip(0, 65535).astype(np.uint16)
        image = Image.fromarray(_to_bytes(values))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode != "RGB":
        image = image.convert("RGB")
    return np.array(image if turn is None else image.transpose(turn))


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
    white = 1 if values.dtype.kind in "bf" else 65535 if values.dtype == np.uint16 else 255
    scaled = np.rint(values.astype(np.float32) * np.float32(255 / white))
    if not (scaled.min() >= 0 and scaled.max() <= 255):  # written so that NaN fails too
        raise ValueError(
            f"{values.dtype} values should lie in 0..{white}, not {values.min():g}..{values.max():g}"
        )
    return scaled.astype(np.uint8)
