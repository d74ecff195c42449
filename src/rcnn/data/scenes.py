"""Synthetic scenes: cut-out subjects among clutter, written as a VOC folder. Nothing is downloaded."""

import math
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from rcnn.data.cutouts import CLASS_NAMES, SUBJECT_PHOTOGRAPHS, TEXTURES, cutout, dyed, photograph
from rcnn.data.dataset import Sample
from rcnn.data.writing import voc_annotation
from rcnn.parallel import ordered_map
from rcnn.params.dataset import DatasetParams, SceneParams
from rcnn.progress import progress

_SPLITS = ("train", "test")
_SUBJECT_SIDES = (44, 160)  # pixels along the longer side, with three subjects in the scene
_CLUTTER_SIDES = (24, 110)
_CLUTTER_BEHIND, _CLUTTER_IN_FRONT = 7, 4
_MAX_TILT = 40  # degrees
_DIFFICULT_BELOW = 0.55  # the share of a subject that shows
_BILINEAR = Image.Resampling.BILINEAR

Generator = np.random.Generator


def write_scenes(folder: Path, params: DatasetParams, workers: int = 1) -> None:
    """Write the splits `train` and `test` into a new or empty `folder`."""
    counts = dict(zip(_SPLITS, (params.scenes.train_images, params.scenes.test_images), strict=True))
    images, annotations, lists = folder / "JPEGImages", folder / "Annotations", folder / "ImageSets" / "Main"

    def write(job: tuple[str, int]) -> None:
        image, sample = draw_scene(*job, seed=params.seed, params=params.scenes)
        image.save(images / f"{sample.id}.jpg", quality=85)
        (annotations / f"{sample.id}.xml").write_bytes(voc_annotation(sample, f"{sample.id}.jpg"))

    for part in (images, annotations, lists):
        part.mkdir(parents=True)
    jobs = ((split, index) for split, count in counts.items() for index in range(count))
    for _ in progress(ordered_map(write, jobs, workers), "scenes", sum(counts.values())):
        pass
    for split, count in counts.items():
        ids = "".join(f"{_scene_id(split, index)}\n" for index in range(count))
        (lists / f"{split}.txt").write_bytes(ids.encode())


def draw_scene(split: str, index: int, *, seed: int, params: SceneParams) -> tuple[Image.Image, Sample]:
    """One scene and its objects. It has its own random stream, so the number of scenes does not change it."""
    rng = np.random.default_rng([seed, _SPLITS.index(split), index])
    size = int(rng.integers(320, 401)), int(rng.integers(240, 301))
    canvas = _texture(rng, size, TEXTURES)
    for _ in range(_CLUTTER_BEHIND):
        piece = _clutter(rng)
        canvas.paste(piece, _position(rng, piece, size), piece)

    spread = params.objects_per_image // 2
    count = params.objects_per_image + int(rng.integers(-spread, spread + 1))
    classes = rng.integers(params.classes, size=count)
    classes[-1] = index % params.classes  # the topmost subject takes each class in turn, so none is missing
    labels = np.array([CLASS_NAMES[number] for number in classes])
    subjects = [_subject(rng, name, shrink=min(1, (3 / count) ** 0.35)) for name in labels]

    # `owners` says which piece shows at each pixel, from 1; boxes bound what shows, as in VOC.
    owners = Image.new("L", size)
    full_areas = []
    for number, piece in enumerate(subjects + [_clutter(rng) for _ in range(_CLUTTER_IN_FRONT)], 1):
        mask = piece.getchannel("A").point([0] * 128 + [255] * 128)
        # Subjects mostly avoid each other, while the clutter in front of them falls anywhere.
        corners = [_position(rng, piece, size) for _ in range(3 if number <= count else 1)]
        corner = max(corners, key=partial(_free_pixels, owners, piece))
        canvas.paste(piece, corner, piece)
        owners.paste(number, corner, mask)
        full_areas.append(mask.histogram()[255])
    boxes, shown = _visible_boxes(owners, count)
    seen = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= 4
    difficult = shown < _DIFFICULT_BELOW * np.array(full_areas[:count])
    sample = Sample(_scene_id(split, index), None, *size, boxes[seen], labels[seen], difficult[seen])
    return canvas, sample


def _scene_id(split: str, index: int) -> str:
    return f"scene_{split}_{index:06d}"


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _relit(rng: Generator, image: Image.Image) -> Image.Image:
    """An RGB image under other light: brighter or darker, with a colour cast, and more or less saturated."""
    saturation = rng.uniform(0.5, 1.2)
    gains = _log_uniform(rng, 0.7, 1.25) * rng.uniform(0.85, 1.15, (3, 1))
    matrix = gains * (saturation * np.eye(3) + (1 - saturation) / 3)
    return image.convert("RGB", tuple(np.hstack([matrix, np.zeros((3, 1))]).ravel()))


def _texture(rng: Generator, size: tuple[int, int], sources: tuple[str, ...], zoom: float = 1) -> Image.Image:
    """A random part of a photograph. Grey ones are dyed."""
    name = sources[rng.integers(len(sources))]
    source = photograph(name)
    scale = min(rng.uniform(0.5, 1.3) / zoom, (source.width - 1) / size[0], (source.height - 1) / size[1])
    width, height = size[0] * scale, size[1] * scale
    left, top = rng.uniform(0, source.width - width), rng.uniform(0, source.height - height)
    part = source.resize(size, _BILINEAR, (left, top, left + width, top + height))
    if name in TEXTURES[:3]:
        part = dyed(part, tuple(rng.integers(60, 200, 3).tolist()))
    return _relit(rng, part)


def _clutter(rng: Generator) -> Image.Image:
    """A blob that is no object. Half are close-ups of the subjects' photographs, so colour misleads."""
    side = _log_uniform(rng, *_CLUTTER_SIDES)
    size = round(side), round(side * _log_uniform(rng, 0.5, 1.6))
    is_decoy = rng.random() < 0.5
    piece = _texture(rng, size, SUBJECT_PHOTOGRAPHS, zoom=2.2) if is_decoy else _texture(rng, size, TEXTURES)
    corners = int(rng.integers(4, 14))
    angles = (np.arange(corners) + rng.random(corners)) * 2 * np.pi / corners
    points = (1 + rng.uniform(0.75, 1, corners) * np.array([np.cos(angles), np.sin(angles)])).T * size / 2
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).polygon(points.round().ravel().tolist(), fill=255)
    piece.putalpha(mask.filter(ImageFilter.SMOOTH))
    return piece


def _subject(rng: Generator, class_name: str, shrink: float) -> Image.Image:
    """The class's cut-out at a random size, stretch, tilt and light."""
    piece = cutout(class_name)
    scale = shrink * _log_uniform(rng, *_SUBJECT_SIDES) / max(piece.size)
    stretch = _log_uniform(rng, 0.85, 1.18)
    size = round(piece.width * scale * stretch), round(piece.height * scale / stretch)
    piece = piece.resize(size, _BILINEAR)
    if rng.random() < 0.5:
        piece = ImageOps.mirror(piece)
    piece = piece.rotate(rng.uniform(-_MAX_TILT, _MAX_TILT), _BILINEAR, expand=True)
    relit = _relit(rng, piece.convert("RGB"))
    relit.putalpha(piece.getchannel("A"))
    return relit.crop(relit.getbbox())


def _position(rng: Generator, piece: Image.Image, size: tuple[int, int]) -> tuple[int, int]:
    """A top left corner at which up to a sixth of the piece hangs over an edge."""
    left = rng.uniform(-piece.width / 6, size[0] - piece.width * 5 / 6)
    top = rng.uniform(-piece.height / 6, size[1] - piece.height * 5 / 6)
    return round(left), round(top)


def _free_pixels(owners: Image.Image, piece: Image.Image, corner: tuple[int, int]) -> int:
    left, top = corner
    return owners.crop((left, top, left + piece.width, top + piece.height)).histogram()[0]


def _visible_boxes(owners: Image.Image, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The box and the number of pixels that each of the first `count` pieces still shows."""
    tables = np.eye(256, dtype=int)[1 : count + 1].tolist()
    boxes = [owners.point(table).getbbox() or (0, 0, 0, 0) for table in tables]
    return np.array(boxes, np.float32), np.array(owners.histogram()[1 : count + 1])
