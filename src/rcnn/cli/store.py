"""`rcnn store`"""

from argparse import Namespace

from rcnn.cli.printing import print_json, printable
from rcnn.graph import ABOUT
from rcnn.pipeline.disk import size_text
from rcnn.pipeline.pruning import survey
from rcnn.pipeline.workspace import Workspace


def run(arguments: Namespace) -> None:
    workspace = Workspace.here()
    usage = survey(workspace, prune=arguments.prune)
    kept, spare = usage.needed, usage.spare
    other = "removed" if arguments.prune else "prunable"
    if arguments.json:
        about = {"store": str(workspace.store.folder), "other_folders": usage.other_folders}
        print_json({**about, "needed": kept, other: spare})
        return
    print(f"{workspace.store.folder}\n{'stage':<14}{'needed':>10}{other:>10}")
    for name, *sizes in [
        *((name, kept[name], spare[name]) for name in ABOUT),
        ("all", kept.total(), spare.total()),
    ]:
        print(f"{name:<14}" + "".join(f"{size_text(size) if size else '-':>10}" for size in sizes))
    for folder in usage.other_folders:
        print(f"Needed includes the work of {printable(folder)}")
    if arguments.prune and (workspace.root / ".dvc").is_dir():
        print("DVC's cache links to earlier results too. `dvc gc --workspace` frees those.")
