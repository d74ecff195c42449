"""Stage: the test proposals' MABO and recall, against their number."""

from rcnn.evaluation.proposals import ProposalQuality, proposal_quality
from rcnn.pipeline.context import Context
from rcnn.pipeline.listings import proposals_used, read_labelled, read_proposals

COUNTS = (1, 2, 5, 10, 20, 50, 100, 200, 300, 500, 1000, 2000, 5000, 10_000, 20_000)
REPORTED = (300, 2000)


def run(context: Context) -> None:
    labelled, used = read_labelled(context, "test"), proposals_used(context)
    proposals = (read_proposals(context, image, cut=False) for _, image in labelled)
    *curve, of_used, of_all = proposal_quality(
        [sample for sample, _ in labelled], proposals, [*COUNTS, used, 2**31 - 1]
    )

    def rounded(row: ProposalQuality) -> dict[str, float]:
        return {"mabo": round(row["mabo"], 4), "recall": round(row["recall"], 4)}

    cuts = {f"first_{row['boxes']}": rounded(row) for row in curve if row["boxes"] in REPORTED}
    context.write_json(
        "recall.json", cuts | {"all": rounded(of_all) | {"boxes": round(of_all["mean_boxes"], 1)}}
    )
    # The curve ends at the first count that holds every box.
    curve = curve[: 1 + sum(row["mean_boxes"] < of_all["mean_boxes"] for row in curve)]
    context.write_plot("recall", ("boxes", "mabo", "recall"), curve)
    context.write_json(
        "quality.json",
        {"used": rounded(of_used) | {"boxes": round(of_used["mean_boxes"], 1)}, "curve": curve},
    )
