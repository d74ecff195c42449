"""Filling a page's template. Text is escaped, and figures and photos go into the page itself."""

import base64
import io
from collections.abc import Iterator, Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image
lazy from matplotlib.figure import Figure

from rcnn.report import gallery, style
lazy from rcnn.report.figures import to_svg


def render(template: str, /, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("rcnn.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        svg=_svg_uri,
        jpeg=_jpeg_uri,
        flatten=_flatten,
        points=lambda fraction, sign="": f"{100 * fraction:{sign}z.1f}".replace("-", "\N{MINUS SIGN}"),
        grouped=lambda number: f"{number:,.0f}",
    )
    return environment.get_template(template).render(values, style=style, gallery=gallery)


def _svg_uri(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(to_svg(figure)).decode()}"


def _jpeg_uri(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=80, subsampling=0)  # subsampled colour would smear the thin boxes
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Dotted keys, with values as they would be typed in params.yaml."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", _as_text(value)


def _as_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_as_text, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)
