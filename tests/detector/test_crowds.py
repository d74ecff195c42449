"""How many detections an image keeps."""

import numpy as np
import pytest

from rcnn.detector.model import Model, Settings
from rcnn.detector.scoring import Candidates, Scorer
from rcnn.networks.network import Network
from rcnn.networks.regions import Regions
from rcnn.networks.runtime import Runtime

CORNERS = 10 * np.indices((40, 40), np.float32).reshape(2, -1).T
GRID = np.hstack([CORNERS, CORNERS + 8])  # 1,600 boxes that do not touch


class FixedScorer(Scorer):
    """The first `objects` boxes of the grid score 0.9, and the others 0.02."""

    def __init__(self, objects, max_boxes=2000, **detect):
        settings = Settings(proposals={"max_boxes": max_boxes}, features={"layer": "pool5"}, detect=detect)
        model = Model(("cell",), settings, Network({}), {"weights": np.zeros(0)}, {}, np.zeros(0))
        super().__init__(model, Runtime("cpu", "float32", "float32"))
        self.objects, self.scored = objects, []

    def candidates(self, regions):
        self.scored.append(len(regions.boxes))
        place = regions.boxes[:, :2] @ [4, 0.1]
        scores = np.where(place.round() < self.objects, 0.9, 0.02).astype(np.float32)
        return Candidates(scores[:, None], regions.boxes[:, None])

    def run(self):
        regions = Regions(GRID, 400, 400, None)
        return self.detect(regions, self.candidates(regions))


@pytest.mark.parametrize(("objects", "kept"), [(0, 300), (150, 300), (576, 1152), (1600, 1600)])
def test_every_object_is_kept_and_rescored_with_a_bounded_tail(objects, kept, capsys):
    scorer = FixedScorer(objects, rescore=True, vote_iou=0.6)
    found = scorer.run()
    np.testing.assert_allclose(found.boxes, GRID[:kept], rtol=1e-6)
    assert np.count_nonzero(found.scores > 0.5) == objects
    assert scorer.scored == [len(GRID), kept]
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(("objects", "cap", "notes"), [(576, 300, 1), (576, 5, 1), (3, 5, 0), (3, 1000, 0)])
def test_the_users_cap_holds_and_says_once_when_it_cuts_objects(objects, cap, notes, capsys):
    scorer = FixedScorer(objects, max_detections=cap)
    assert len(scorer.run()) == len(scorer.run()) == cap
    assert capsys.readouterr().err.count("detect.max_detections") == notes


@pytest.mark.parametrize(("objects", "notes"), [(576, 1), (20, 0)])
def test_says_when_a_crowd_runs_short_of_proposals(objects, notes, capsys):
    FixedScorer(objects, max_boxes=len(GRID)).run()
    assert capsys.readouterr().err.count("proposals.max_boxes") == notes
