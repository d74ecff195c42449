"""Whatever the user does, in whatever order, a driver ends with the metrics of a clean run."""

import os
import random
import shutil

import pytest
from pipeline.experiment import DRIVERS, damage

SEEDS = range(int(os.environ.get("RCNN_TEST_SEQUENCES", "1")))
ROUNDS, ACTIONS_A_ROUND = 4, 3
VALUES = {"bbox.lambda": (1, 1000), "svm.c": (0.001, 1), "detect.nms_iou": (0.3, 0.6), "run.shards": (1, 2)}


def change_a_parameter(experiment, rng):
    key = rng.choice(list(VALUES))
    experiment.set({key: rng.choice(VALUES[key])})


def change_an_annotation(experiment, rng):
    path = experiment.root / "data/shapes/Annotations/test2.xml"
    path.write_text(path.read_text().replace("disc", "*").replace("square", "disc").replace("*", "square"))


def change_a_source_file(experiment, rng):
    experiment.edit_code(
        *rng.choice([("training/regression.py", "ridge"), ("evaluation/coco.py", "coco_ap")])
    )


def go_to_another_commit(experiment, rng):
    experiment.commit()
    commit = rng.choice(experiment.run("git log --format=%H").split()[1:])
    experiment.run(f"git switch --quiet --detach {commit}")


def delete_something(experiment, rng):
    folder = rng.choice([".snakemake", ".rcnn/done", "results/inputs", ".dvc/cache", "results/svm"])
    shutil.rmtree(experiment.root / folder, ignore_errors=True)


def damage_something(experiment, rng):
    stage = rng.choice(["bbox", "model", "detect", "evaluate"])
    file = rng.choice(
        sorted(path for path in (experiment.root / "results" / stage).iterdir() if path.is_file())
    )
    damage(file)
    return stage


ACTIONS = [
    *(change_a_parameter, change_a_parameter, change_a_parameter, change_an_annotation),
    *(change_a_source_file, go_to_another_commit, delete_something, damage_something),
]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_actions_end_with_the_metrics_of_a_clean_run(experiment, tmp_path, seed):
    rng, damaged, actions = random.Random(seed), set(), []
    for number in range(ROUNDS):
        for _ in range(ACTIONS_A_ROUND):
            actions = actions or rng.sample(ACTIONS, len(ACTIONS))  # each has its turn
            action = actions.pop()
            print(action.__name__)
            damaged.add(action(experiment, rng))
        driver = list(DRIVERS)[(seed + number) % 2]
        print(driver)
        experiment.run(driver)
        assert experiment.metrics == experiment.clean_metrics(tmp_path / f"clean{number}")
        if driver == "snakemake":
            experiment.assert_dvc_is_clean()
    computed = [job["id"] for job in experiment.journal() if job["name"] not in damaged]
    assert len(computed) == len(set(computed))
