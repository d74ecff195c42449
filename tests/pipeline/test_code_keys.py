"""Which edits to the source change which keys."""

import ast
import shutil
from inspect import CO_OPTIMIZED
from pathlib import Path
from sys import monitoring

import pytest
from pipeline.experiment import AFTER_BBOX, Experiment
from pipeline.test_keys import DETECTING, FEATURES, LEARNED, SCORING, SEARCH, SHARED, TUNED, changed

from rcnn import sources
from rcnn.errors import RcnnError
from rcnn.pipeline import execution

DINOV2 = SHARED | {"features.backbone": "dinov2-small"}
EVERYTHING = {"dataset", "weights", *SEARCH}


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    ignored = shutil.ignore_patterns("__pycache__", "*.safetensors")
    monkeypatch.setattr(
        sources, "PACKAGE", shutil.copytree(sources.PACKAGE, tmp_path / "src/rcnn", ignore=ignored)
    )
    return Experiment(tmp_path).make_tiny()


def test_comments_docstrings_and_formatting_change_nothing(tiny):
    before = tiny.plan(), tiny.plan(DINOV2 | TUNED)
    for path in sources.PACKAGE.rglob("*.py"):
        text = ast.unparse(ast.parse(path.read_bytes())).replace('    """', '    """Reworded. ', 1)
        path.write_text(f'"""New."""\n# A comment.\n{text}\n')
    assert changed(before[0], tiny.plan()) == changed(before[1], tiny.plan(DINOV2 | TUNED)) == set()


def test_an_edit_reaches_the_stages_that_can_run_it(tiny):
    for settings, file, definition, expected in [
        ({}, "cli/train.py", "run", set()),
        ({}, "store/entries.py", "Store", set()),
        ({}, "evaluation/coco.py", "coco_ap", SCORING),
        ({}, "training/regression.py", "ridge", set(AFTER_BBOX)),
        ({}, "training/svm.py", "train_svms", {"svm", "model", *DETECTING}),
        ({}, "params/schema.py", "SvmParams", {"svm", "model", *DETECTING}),
        ({}, "proposals/search.py", "search", SEARCH),
        ({}, "boxes.py", "survivors", DETECTING),  # NMS
        ({}, "pipeline/context.py", "Context", EVERYTHING),
        ({}, "networks/plain.py", "PlainBackbone", {"weights", *FEATURES}),
        ({}, "networks/dinov2.py", "Dinov2", set()),
        (DINOV2, "networks/dinov2.py", "Dinov2", {"weights", *FEATURES}),
        ({}, "shared/maps.py", "MapExtractor", set()),
        (DINOV2, "warped/warping.py", "warp", set()),
        ({"features.backbone": "resnet18"}, "warped/int8.py", "Int8Backbone", set()),
        (DINOV2 | TUNED, "shared/head.py", "MapHead", {"finetune_head", "svm", *AFTER_BBOX}),
    ]:
        before = tiny.plan(settings)
        tiny.edit_code(file, definition)
        assert changed(before, tiny.plan(settings)) == expected, file


def test_edits_outside_functions(tiny):
    for file, old, new, expected in [
        ("report/templates/page.css", "\n", "\n\n", {"report"}),
        ("training/regression.py", "BLOCK = 256", "BLOCK = 128", set(AFTER_BBOX)),
        ("training/regression.py", "import scipy.linalg", "import numpy as scipy", set(AFTER_BBOX)),
        ("training/regression.py", "\nBLOCK", "\n_unread = np.seterr('ignore')\nBLOCK", set(AFTER_BBOX)),
        ("proposals/__init__.py", "", "print()", SEARCH),
        ("__init__.py", "__version__ = ", "__version__ = '9' + ", set()),
        ("__init__.py", "__version__", "print()\n__version__", EVERYTHING),
        ("networks/catalogue.py", '"vgg16": ', '"new": KnownBackbone("timm", 8),\n"vgg16": ', set()),
        ("networks/catalogue.py", "256, 16, 6", "256, 16, 5", {"weights", *FEATURES}),
    ]:
        before = tiny.plan()
        tiny.edit(sources.PACKAGE / file, old, new)
        assert changed(before, tiny.plan()) == expected, (file, new)


def test_a_syntax_error_is_named(tiny):
    tiny.edit(sources.PACKAGE / "boxes.py", "def ", "def (")
    with pytest.raises(RcnnError, match=r"boxes\.py, line \d+"):
        tiny.plan()


@pytest.mark.parametrize(
    "settings",
    [
        {"features.layer": "fc7", "finetune": {"steps": 1, "width": 8, "positives": 2, "background": 2}},
        LEARNED
        | {"features.map_size": "auto", "finetune.steps": 1, "finetune.width": 8, "model.boxes": "head"},
    ],
    ids=["warped", "shared"],
)
def test_every_function_that_a_stage_really_runs_is_in_its_key(tmp_path, monkeypatch, settings):
    """The reference is a trace of a whole run."""
    tiny, called, resolve = Experiment(tmp_path).make_tiny(), {}, execution.resolve_name

    def traced(name):
        def run(context):
            own = called.setdefault(context.job.id, (context.job, set()))[1]

            def note(code, _):
                own.add(code)
                return monitoring.DISABLE  # once is enough

            monitoring.use_tool_id(monitoring.PROFILER_ID, "trace")
            monitoring.register_callback(monitoring.PROFILER_ID, monitoring.events.PY_START, note)
            monitoring.set_events(monitoring.PROFILER_ID, monitoring.events.PY_START)
            monitoring.restart_events()
            try:
                resolve(name)(context)
            finally:
                monitoring.free_tool_id(monitoring.PROFILER_ID)

        return run

    monkeypatch.setattr(execution, "resolve_name", traced)
    execution.ensure(tiny.plan(settings).results["report"].id, tiny.workspace, workers=1)
    modules = sources.Sources(tiny.workspace.store.memo)._modules
    assert len(called) >= 12
    for job, codes in called.values():
        walk = sources._Walk(modules, job.choices)
        walk.parts(job.roots)
        missed = {name for name in map(definition_of, codes) if name and name not in walk.seen}
        assert {name for name in missed if not is_behind_the_context(*name)} == set(), job.name


def definition_of(code):
    path, name = Path(code.co_filename), code.co_qualname.partition(".")[0]
    is_function = code.co_flags & CO_OPTIMIZED and name.isidentifier() and code.co_name != "__annotate__"
    if is_function and path.suffix == ".py" and path.is_relative_to(sources.PACKAGE):
        return sources._module_name(path.relative_to(sources.PACKAGE).as_posix()), name
    return None


def is_behind_the_context(module, name):
    """The store, the finding of the user's files, and the checking of all parameters."""
    machinery = (
        "store.entries",
        "pipeline.workspace",
        "pipeline.job",
        "pipeline.inputs",
        "digests",
        "files",
    )
    return module.removeprefix("rcnn.") in (*machinery, "progress") or module.startswith("rcnn.params.")
