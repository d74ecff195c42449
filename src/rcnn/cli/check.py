"""`rcnn check`"""

from argparse import Namespace

from rcnn.cli.printing import print_json
from rcnn.data.summary import check_dataset, summary_text


def run(arguments: Namespace) -> None:
    summary = check_dataset(arguments.dataset)
    if arguments.json:
        print_json(summary)
    else:
        print(summary_text(summary))
    if summary["problems"]:
        raise SystemExit(1)
