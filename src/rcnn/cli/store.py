"""`rcnn store`"""

from argparse import Namespace

from rcnn.cli.tables import print_json
from rcnn.pipeline.disk import size_text
from rcnn.pipeline.pruning import needed_entries, usage
from rcnn.pipeline.table import STAGES
from rcnn.pipeline.workspace import Workspace


def run(arguments: Namespace) -> None:
    workspace = Workspace.here()
    needed = needed_entries(workspace)
    kept, spare = usage(workspace, needed)
    if arguments.prune:
        workspace.store.prune(needed)
    other = "removed" if arguments.prune else "prunable"
    if arguments.json:
        print_json({"store": str(workspace.store.folder), "needed": kept, other: spare})
        return
    print(f"{workspace.store.folder}\n{'stage':<10}{'needed':>10}{other:>10}")
    for name, *sizes in [
        *((name, kept[name], spare[name]) for name in STAGES),
        ("all", kept.total(), spare.total()),
    ]:
        print(f"{name:<10}" + "".join(f"{size_text(size) if size else '-':>10}" for size in sizes))
    if arguments.prune and (workspace.root / ".dvc").is_dir():
        print("DVC's cache links to earlier results too. `dvc gc --workspace` frees those.")
