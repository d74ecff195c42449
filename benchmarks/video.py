"""`rcnn detect` on a short and a long video, and on the long one's frames as JPEG files.

    python benchmarks/video.py MODEL [--frames 3000] [--draw]

The cheaper the model, the more the reading of the video shows. Rates leave out the time to start,
which is that of a run on one frame.
"""

import argparse
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import skimage.data
from end_to_end.timing import Timing, timed
from PIL import Image

WIDTH, HEIGHT, RATE = 640, 360, 30


def frames(count: int) -> Iterator[np.ndarray]:
    """A camera that sways over a photo."""
    photo = np.asarray(Image.fromarray(skimage.data.astronaut()).resize((WIDTH + 200, HEIGHT + 200)))
    for index in range(count):
        x, y = (100 + 100 * np.sin(index / np.array([30, 47]))).astype(int)
        yield photo[y : y + HEIGHT, x : x + WIDTH].copy()


def write_video(path: Path, count: int) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("h264", RATE, {"preset": "veryfast"}, width=WIDTH, height=HEIGHT)
        for pixels in frames(count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode(None))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--frames", type=int, default=3000)
    parser.add_argument("--draw", action="store_true", help="also write the drawn video and images")
    arguments = parser.parse_args()
    counts = {"one.mp4": 1, "short.mp4": arguments.frames // 10, "long.mp4": arguments.frames}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def detect(source: str) -> Timing:
            command = [sys.executable, "-c", "from rcnn.cli import main; main()", "detect", source]
            command += ["--model", str(arguments.model.absolute()), "--out", "found.csv"]
            return timed(shlex.join(command + ["--draw", "drawn"] * arguments.draw), folder)

        for source, count in counts.items():
            write_video(folder / source, count)
        (folder / "images").mkdir()
        for index, pixels in enumerate(frames(arguments.frames)):
            Image.fromarray(pixels).save(folder / f"images/{index:06d}.jpg", quality=90)
        start = detect("one.mp4")
        for source, count in list((counts | {"images": arguments.frames}).items())[1:]:
            run = detect(source)
            print(
                f"{source:<10} {count:>6} frames: {run.peak_bytes / 1e6:.0f} MB at most, "
                f"{(count - 1) / (run.seconds - start.seconds):.1f} frames a second, "
                f"{(count - 1) / (run.cpu_seconds - start.cpu_seconds):.1f} a core-second",
                flush=True,
            )


if __name__ == "__main__":
    main()
