"""Videos, read and written a frame at a time. PyAV gives true time stamps, and writes H.264 for browsers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
lazy import av

from rcnn.data.files import suffix
from rcnn.errors import RcnnError

VIDEO_SUFFIXES = frozenset(
    {
        ".mp4",
        ".m4v",
        ".mov",
        ".3gp",
        ".mkv",
        ".webm",
        ".avi",
        ".mpg",
        ".mpeg",
        ".mts",
        ".m2ts",
        ".wmv",
        ".flv",
    }
)
# FFmpeg would also follow a playlist under any name, to other files or to a network.
_READING = {"format_whitelist": "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv"}
_ENCODING = {"preset": "veryfast", "crf": "20"}
_TICK = Fraction(1, 90_000)  # of a second: MPEG's clock
_USUAL_RATE = 25
_SLACK_SECONDS = 1  # by which a whole video may end before its stated length


@dataclass(frozen=True)
class Picture:
    """A photo or a video's frame, and where it came from."""

    pixels: np.ndarray  # (H, W, 3) uint8 RGB, upright
    path: Path | None = None
    frame: int | None = None  # from 0
    time: float | None = None  # seconds after the first frame


def is_video(path: Path | str) -> bool:
    return suffix(str(path)) in VIDEO_SUFFIXES


def read_frames(path: Path) -> Iterator[Picture]:
    """Turned upright, as a player shows them. A damaged video gives the frames that it can, and then an error."""
    with _open(path) as stream:
        converter, step = av.video.reformatter.VideoReformatter(), 1 / float(_rate(stream))
        start, index, time = None, -1, -step
        for index, frame in enumerate(stream.container.decode(stream)):  # type: ignore[attr-defined]
            start = (frame.time or 0) if start is None else start
            stamped = frame.time is not None and frame.time - start > time
            time = frame.time - start if stamped else time + step
            pixels = converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
            upright = np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))
            yield Picture(upright, path, index, round(time, 6))
        if index < 0:
            raise RcnnError(f"{path}: none of its frames can be decoded")
        end = time + max(step, float(frame.duration * (frame.time_base or 0)))
        if (start or 0) + end + _SLACK_SECONDS < (stated := _stated_seconds(stream)):
            raise RcnnError(f"{path}: cut short, after {end:.1f} of {stated:.1f} seconds")


def count_frames(path: Path) -> int:
    """An estimate from the header, for a progress bar. It leaves errors to `read_frames`."""
    try:
        with _open(path) as stream:
            return stream.frames or round(_stated_seconds(stream) * _rate(stream))
    except RcnnError:
        return 1


class VideoWriter:
    """An MP4 file without sound. Frames keep their times, so one of varying rate plays as its source does."""

    def __init__(self, file: Path, source: Path) -> None:
        with _open(source) as original:
            rate = _rate(original)
        self._container = av.open(file.absolute(), "w", "mp4", options={"movflags": "faststart"})
        self._stream = self._container.add_stream("h264", rate, _ENCODING, time_base=_TICK)
        self._converter, self._started = av.video.reformatter.VideoReformatter(), False

    def write(self, pixels: np.ndarray, time: float) -> None:
        height, width, _ = pixels.shape
        if height % 2 or width % 2:  # colour is stored for 2x2 pixels
            pixels = np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
        frame = self._converter.reformat(
            av.VideoFrame.from_ndarray(pixels),
            format="yuv420p",
            dst_colorspace="ITU709",
            dst_color_range="MPEG",
        )
        if not self._started:
            codec, self._started = self._stream.codec_context, True
            codec.width, codec.height, codec.colorspace = frame.width, frame.height, frame.colorspace
        frame.pts, frame.time_base = round(time / _TICK), _TICK
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))


@contextmanager
def _open(path: Path) -> Iterator[av.VideoStream]:
    try:
        # An absolute path cannot be taken for an address.
        with av.open(path.absolute(), container_options=_READING) as container:
            if (stream := container.streams.best("video")) is None:
                raise RcnnError(f"{path}: it holds no video")
            assert isinstance(stream, av.VideoStream)
            yield stream
    except OSError as error:
        raise RcnnError(f"{path}: {error.strerror}") from None
    except av.FFmpegError as error:
        raise RcnnError(f"{path}: damaged, or not a video ({error.strerror})") from None


def _rate(stream: av.VideoStream) -> Fraction:
    rate = stream.guessed_rate or stream.average_rate
    return Fraction(rate.numerator, rate.denominator) if rate else Fraction(_USUAL_RATE)


def _stated_seconds(stream: av.VideoStream) -> float:
    """0 if unknown. The whole file's length says nothing where there is sound, which may last longer."""
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    whole = getattr(stream.container, "duration", None) or 0
    return whole / av.time_base if len(stream.container.streams) == 1 else 0
