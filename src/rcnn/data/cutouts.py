"""The material of generated scenes: subjects and textures cut from scikit-image's photographs.

Only files that come inside the wheel, and that it lists as CC0 or free of copyright, are used.
"""

from functools import cache

from PIL import Image, ImageChops, ImageDraw, ImageOps
lazy import skimage.data

_SIDE = 192  # about the largest that a subject is drawn, so shrinking one stays cheap

# A subject is the union of its outlines in a photograph: four numbers bound an ellipse, more are a polygon.
# fmt: off
_SUBJECTS: dict[str, tuple[str, list[tuple[int, ...]]]] = {
    "cat": ("chelsea", [(50, 0, 368, 298), (60, 0, 140, 0, 60, 110), (290, 10, 385, 0, 360, 110)]),
    "cup": ("coffee", [(77, 76, 480, 387), (171, 16, 412, 207)]),
    "astronaut": ("astronaut", [(153, 16, 302, 140), (178, 70, 276, 190)]),
    "horse": ("grass", []),  # filled into the silhouette of skimage.data.horse
    "shuttle": ("astronaut", [(410, 0, 433, 16, 452, 48, 456, 175, 460, 240, 420, 280, 382, 280, 353, 225,
                                   353, 199, 372, 175, 379, 48, 392, 16)]),
    "coin": ("coins", [(306, 16, 364, 73)]),
    "badge": ("astronaut", [(132, 347, 210, 425)]),
    "photographer": ("camera", [(212, 66, 252, 82, 267, 133, 318, 145, 328, 196, 299, 276, 252, 311,
                                     201, 305, 148, 375, 2, 375, 2, 260, 68, 149, 156, 109, 177, 82)]),
    "retina": ("retina", [(30, 40, 1385, 1385)]),
    "helmet": ("astronaut", [(280, 345, 505, 511)]),
}
# fmt: on

# More classes than subjects come from dyeing them.
_DYES = {
    "blue": (40, 70, 230),
    "green": (30, 170, 50),
    "purple": (160, 40, 210),
    "yellow": (235, 215, 20),
    "cyan": (20, 205, 215),
    "pink": (255, 110, 180),
    "red": (215, 15, 25),
}

CLASS_NAMES = (*_SUBJECTS, *(f"{dye}_{subject}" for dye in _DYES for subject in _SUBJECTS))
TEXTURES = ("brick", "grass", "gravel", "immunohistochemistry", "rocket", "hubble_deep_field")
SUBJECT_PHOTOGRAPHS = ("chelsea", "coffee", "astronaut", "camera")


@cache
def photograph(name: str) -> Image.Image:
    return Image.fromarray(getattr(skimage.data, name)()).convert("RGB")


@cache
def cutout(class_name: str) -> Image.Image:
    """The class's subject as a tight RGBA image. It is shared, so callers must not change it."""
    dye, _, subject = class_name.rpartition("_")
    source, outlines = _SUBJECTS[subject]
    image = photograph(source)
    if outlines:
        mask = Image.new("L", image.size)
        draw = ImageDraw.Draw(mask)
        for outline in outlines:
            (draw.ellipse if len(outline) == 4 else draw.polygon)(outline, fill=255)
    else:
        mask = ImageChops.invert(photograph("horse").convert("L"))
        image = dyed(image.resize(mask.size), (120, 75, 40))
    image = dyed(image, _DYES[dye]) if dye else image.copy()
    image.putalpha(mask)
    return ImageOps.contain(image.crop(mask.getbbox()), (_SIDE, _SIDE), Image.Resampling.LANCZOS)


def dyed(image: Image.Image, colour: tuple[int, ...]) -> Image.Image:
    """The image's shading in one colour: black and white stay, and mid grey becomes `colour`."""
    return ImageOps.colorize(image.convert("L"), "black", "white", mid=colour)
