"""A tiny experiment in a checkout of its own, driven as a user would drive it."""

import ast
import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from ruamel.yaml import YAML
from safetensors.numpy import save_file

from rcnn.params.loading import load_params, merge, read_values
from rcnn.pipeline.execution import JOURNAL, ensure
from rcnn.pipeline.plan import make_plan
from rcnn.pipeline.workspace import Workspace

REPOSITORY = Path(__file__).parents[2]
FILES = (
    *("Snakefile", "profiles", "workflow", "src", "params.yaml", "environment.yml", "Makefile"),
    *("pyproject.toml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore", "results/.gitignore"),
)
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
FOREIGN = ("DVC_", "GIT_", "RCNN_STORE", "SNAKEMAKE_", "PYTHONPATH", "MAKE", "SLURM_", "SBATCH_", "AWS_")
DRIVERS = {"snakemake": "snakemake --cores 2", "dvc": "dvc repro"}
AFTER_BBOX = ["bbox", "detect", "evaluate", "model", "report"]
TRAIN_IMAGES, TEST_IMAGES = 8, 6
# The data and the weights are relative and ignored by git, which is the hardest case for DVC.
TINY = {
    "dataset": {"source": "data/shapes"},
    "proposals": {"mode": "single", "k": 50, "min_box": 8, "max_boxes": 30},
    "features": {"backbone": "alexnet", "weights": "data/alexnet.safetensors", "layer": "pool5"}
    | {"size": 67, "context": 4, "bins": 1, "device": "cpu", "precision": "float32"},
    "finetune": {"steps": 0},
    "svm": {"c": 0.001},
    "bbox": {"lambda": 1000, "min_iou": 0.4},
    "model": {"scores": "svm"},
    "detect": {"nms_iou": 0.3},
    "evaluate": {"iou": 0.5},
    "run": {"shards": 1},
}


@dataclass
class Experiment:
    root: Path
    variables: dict[str, str] = field(default_factory=dict)
    printed: str = ""  # by the last command given to `computes`

    @staticmethod
    def checkout(root, **variables):
        """The repository's files as they are now, with no results."""
        for name in FILES:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            _copy(REPOSITORY / name, root / name)
        with (root / ".gitignore").open("a") as file:
            file.write("/data/\n")
        experiment = Experiment(root, variables)
        experiment.run("sh workflow/pipeline.sh dvc_yaml")
        experiment.run("git init --quiet --initial-branch main")
        return experiment

    def make_tiny(self):
        write_shapes(self.root / "data/shapes")
        write_weights(self.root / "data/alexnet.safetensors", seed=0)
        YAML().dump(TINY, self.root / "params.yaml")
        return self

    def copy(self, root):
        subprocess.run(["cp", "-a", self.root, root], check=True)  # keeps times and hard links
        return Experiment(root)

    def clone(self, root):
        self.run(f"git clone --quiet . {shlex.quote(str(root))}")
        return self.furnish(Experiment(root))

    def furnish(self, other):
        """Give another checkout the ignored data, and the compiled kernels, which take long to make."""
        for name in ("data", "src"):
            if (self.root / name).exists():
                _copy(self.root / name, other.root / name)
        return other

    def start(self, command, **options):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)}
        private = self.root.parent / f"{self.root.name}.home"
        variables = {
            "PATH": PATH,
            "SHELL": "/bin/sh",
            "DVC_NO_ANALYTICS": "1",
            "DVC_STUDIO_OFFLINE": "true",
            "DVC_SITE_CACHE_DIR": str(private / "dvc"),
            "DVC_GLOBAL_CONFIG_DIR": str(private),
            "GIT_CONFIG_GLOBAL": os.devnull,
            **{f"GIT_{role}_NAME": "Test" for role in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{role}_EMAIL": "test@example.org" for role in ("AUTHOR", "COMMITTER")},
        }
        return subprocess.Popen(
            ["sh", "-c", command],
            cwd=self.root,
            env=inherited | variables | self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def run(self, command, *, fails=False, **options):
        """Returns what the command printed."""
        return finish(self.start(DRIVERS.get(command, command), **options), fails=fails)

    def computes(self, command):
        """Run a command or a driver, and return the sorted names of the jobs that really computed."""
        before = len(self.journal())
        self.printed = self.run(command)
        return sorted(job["name"] for job in self.journal()[before:])

    def journal(self):
        path = self.workspace.store.folder / JOURNAL
        lines = path.read_text().splitlines(keepends=True) if path.exists() else []
        return [json.loads(line) for line in lines if line.endswith("\n")]

    def set(self, values):
        path = self.root / "params.yaml"
        YAML().dump(merge(read_values(path), values), path)

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new, 1))

    def edit_code(self, name, function):
        """A change that alters no result, though only running it would show that."""
        path = self.root / "src/rcnn" / name
        tree = ast.parse(path.read_bytes())
        [found] = [node for node in ast.walk(tree) if getattr(node, "name", "") == function]
        found.body.append(ast.parse("assert True").body[0])
        path.write_text(ast.unparse(tree))

    def commit(self):
        self.run("git add --all && git commit --quiet --allow-empty --message Results")

    def read(self, name):
        return (self.root / name).read_bytes()

    @property
    def metrics(self):
        return self.read("results/metrics.json")

    @property
    def workspace(self):
        return Workspace(self.root, self.root)

    def plan(self, overrides=None):
        return make_plan(load_params(self.root / "params.yaml", overrides), self.workspace)

    def assert_dvc_is_clean(self):
        assert json.loads(self.run("dvc status --json")) == {}

    def clean_metrics(self, scratch, overrides=None):
        """Of a run from nothing, in this process and without a driver."""
        (_made(scratch) / "data").symlink_to(self.root / "data")
        workspace = Workspace(scratch, scratch)
        plan = make_plan(load_params(self.root / "params.yaml", overrides), workspace)
        ensure(plan.results["evaluate"].id, workspace, workers=1)
        return (workspace.store.path(plan.results["evaluate"].id) / "metrics.json").read_bytes()


def finish(process, *, fails=False):
    output = process.communicate()[0]
    assert bool(process.returncode) == fails, output
    return output


def damage(path):
    """Change a byte in place, through every hard link, and leave the size and mode as they were."""
    mode, data = path.stat().st_mode, bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0x55
    path.chmod(0o644)
    path.write_bytes(data)
    path.chmod(mode)


def write_shapes(folder):
    """Two-tone discs and squares on blotches, as a VOC dataset. Loose boxes give regression work to do."""
    rng = np.random.default_rng(0)
    for split, count in (("train", TRAIN_IMAGES), ("test", TEST_IMAGES)):
        names = [f"{split}{index}" for index in range(count)]
        (_made(folder / "ImageSets/Main") / f"{split}.txt").write_text("\n".join(names))
        for name in names:
            blotches = rng.integers(60, 190, (4, 6, 3), np.uint8)
            image = Image.fromarray(blotches).resize((120, 80), Image.Resampling.NEAREST)
            draw, objects = ImageDraw.Draw(image), ""
            for label, paint, colour, left in zip(
                ("disc", "square"), (draw.ellipse, draw.rectangle), ("red", "blue"), rng.permutation([4, 62]),
                strict=True,
            ):  # fmt: skip
                x, y, side = left + rng.integers(10), rng.integers(4, 30), rng.integers(24, 38)
                paint((x, y, x + side, y + side), colour)
                box = {"xmin": x, "ymin": y, "xmax": x + side + 7, "ymax": y + side + 7}
                corners = "".join(f"<{corner}>{value}</{corner}>" for corner, value in box.items())
                objects += f"<object><name>{label}</name><bndbox>{corners}</bndbox></object>"
            image.save(_made(folder / "JPEGImages") / f"{name}.png")
            (_made(folder / "Annotations") / f"{name}.xml").write_text(f"<annotation>{objects}</annotation>")


def write_weights(path, seed):
    """Random convolutions for AlexNet."""
    rng, tensors = np.random.default_rng(seed), {}
    for index, outputs, inputs, side in (
        (0, 64, 3, 11), (3, 192, 64, 5), (6, 384, 192, 3), (8, 256, 384, 3), (10, 256, 256, 3),
    ):  # fmt: skip
        weight = rng.normal(0, (2 / inputs / side**2) ** 0.5, (outputs, inputs, side, side))
        tensors[f"features.{index}.weight"] = weight.astype(np.float16)
        tensors[f"features.{index}.bias"] = np.zeros(outputs, np.float16)
    save_file(tensors, path)


def _made(folder):
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _copy(source, target):
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)
