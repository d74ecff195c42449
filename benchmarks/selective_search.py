"""Selective search against its peers, and as a whole process. RCNN_TEST_DATA names the data folder.

python benchmarks/selective_search.py peers      # a quarter of an hour on one core
python benchmarks/selective_search.py process    # a minute; needs two idle cores
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from peer_environments import install_peers
from PIL import Image
from tqdm import tqdm

from rcnn.data.dataset import Sample
from rcnn.data.images import load_image
from rcnn.data.reading import read_dataset
from rcnn.evaluation.proposals import proposal_quality
from rcnn.parallel import ordered_map
from rcnn.params.proposals import MODES, ProposalParams
from rcnn.proposals.search import search

HERE = Path(__file__).resolve().parent
# Each peer, how many images it gets (None is all), and the modes that it is compared with on those images.
PEERS = {
    "opencv fast": (None, ("fast", "turbo", "single")),
    "opencv quality": (100, ("quality",)),
    "selectivesearch": (10, ("single",)),
}
CUTS = (300, 1000, 2000, 10**6)


class Run(NamedTuple):
    boxes: np.ndarray
    cpu: float
    wall: float


def run_ours(mode: str, pixels: np.ndarray) -> Run:
    params = ProposalParams(mode=mode)
    cpu, wall = time.process_time(), time.perf_counter()
    boxes = search(pixels, params)
    return Run(boxes, time.process_time() - cpu, time.perf_counter() - wall)


def run_all(samples: Sequence[Sample], peers: Sequence[str]) -> dict[str, list[Run]]:
    """Every method takes its turn on each image, so that a change in the machine's load hits them alike."""
    runs: dict[str, list[Run]] = defaultdict(list)
    for mode in MODES:
        run_ours(mode, load_image(samples[0].path))
    with (
        tempfile.NamedTemporaryFile(suffix=".npy") as file,
        subprocess.Popen(
            [install_peers("search"), HERE / "selective_search_peer.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as worker,
    ):
        for index, sample in enumerate(tqdm(samples, mininterval=5)):
            pixels = load_image(sample.path)
            np.save(file.name, pixels)
            for mode in MODES:
                runs[mode].append(run_ours(mode, pixels))
            for peer in peers:
                if index < (PEERS[peer][0] or len(samples)):
                    print(json.dumps([peer, file.name]), file=worker.stdin, flush=True)
                    boxes, cpu, wall = json.loads(worker.stdout.readline())
                    runs[peer].append(Run(np.array(boxes), cpu, wall))
    return runs


def print_row(name: str, samples: Sequence[Sample], runs: Sequence[Run]) -> None:
    quality = proposal_quality(samples[: len(runs)], (run.boxes for run in runs), CUTS)
    cells = [name, str(len(runs)), *(f"{1000 * seconds:.1f}" for seconds in mean_times(runs))]
    cells += [f"{quality[-1]['mean_boxes']:.0f}"]
    cells += [f"{row['mabo']:.4f} / {row['recall']:.3f}" for row in quality]
    print("|", " | ".join(cells), "|")


def mean_times(runs: Sequence[Run]) -> np.ndarray:
    return np.mean([(run.cpu, run.wall) for run in runs], axis=0)


def compare(samples: Sequence[Sample], peers: Sequence[str]) -> None:
    runs = run_all(samples, peers)
    print("| method | images | CPU ms | wall ms | boxes | MABO / recall, first 300 | 1,000 | 2,000 | all |")
    print("|---" * 9 + "|")
    for name, results in runs.items():
        print_row(name, samples, results)
    ratios = []
    for peer in peers:
        for mode in PEERS[peer][1]:
            ours = runs[mode][: len(runs[peer])]
            if len(ours) < len(samples):
                print_row(mode, samples, ours)
            cpu, wall = mean_times(runs[peer]) / mean_times(ours)
            ratios.append(
                f"{mode} is {cpu:.1f} times faster than {peer} by CPU time, {wall:.1f} by wall time"
            )
    print("", *ratios, sep="\n")


def two_workers(samples: Sequence[Sample]) -> None:
    images = [load_image(sample.path) for sample in samples[:100]]
    for mode in ("fast", "turbo"):
        work = partial(search, params=ProposalParams(mode=mode))
        work(images[0])
        rates = defaultdict(list)
        for workers in (1, 2) * 3:
            start = time.perf_counter()
            list(ordered_map(work, images, workers))
            rates[workers].append(len(images) / (time.perf_counter() - start))
        one, two = map(statistics.median, rates.values())
        print(f"{mode}: {one:.1f} images/s with one worker, {two:.1f} with two: {two / one:.2f} times")


def whole_process(sample: Sample) -> None:
    with tempfile.TemporaryDirectory() as folder:
        large = Path(folder, "large.jpg")
        # Grain makes the enlarged photo as slow to decode as a camera's.
        pixels = cv2.resize(load_image(sample.path), (4000, 3000))
        grain = np.random.default_rng(0).integers(0, 12, pixels.shape, np.uint8)
        Image.fromarray(cv2.add(pixels, grain)).save(large, quality=92)
        for name, path in ((f"{sample.width}x{sample.height}", sample.path), ("4000x3000", large)):
            seconds = []
            for _ in range(6):
                start = time.perf_counter()
                command = [Path(sys.executable).with_name("rcnn"), "propose", path]
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
                seconds.append(time.perf_counter() - start)
            print(f"rcnn propose, {name}: {statistics.median(seconds[1:]):.2f} s (median of 5, warm)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=("peers", "process"))
    parser.add_argument("--dataset", default="voc2007-subset", help="a folder under $RCNN_TEST_DATA/data")
    parser.add_argument("--split", default="val")
    parser.add_argument("--images", type=int, help="use only the first so many")
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    options = parser.parse_args()
    if not os.environ.get("RCNN_TEST_DATA"):
        parser.error("set RCNN_TEST_DATA to the folder that holds data/")
    dataset = read_dataset(Path(os.environ["RCNN_TEST_DATA"], "data", options.dataset))
    samples = dataset.splits[options.split][: options.images]
    cv2.setNumThreads(1)
    if options.part == "peers":
        compare(samples, options.peers)
    else:
        two_workers(samples)
        whole_process(samples[0])


if __name__ == "__main__":
    main()
