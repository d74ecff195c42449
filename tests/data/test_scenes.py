import numpy as np
from data.folders import objects
from PIL import Image

from rcnn.data import scenes
from rcnn.data.cutouts import CLASS_NAMES
from rcnn.data.files import dataset_files
from rcnn.data.reading import read_dataset
from rcnn.data.scenes import draw_scene, write_scenes
from rcnn.params.dataset import DatasetParams, SceneParams


def written(folder, workers=1, seed=0, train_images=3, **settings):
    params = SceneParams(train_images=train_images, test_images=2, **settings)
    write_scenes(folder, DatasetParams(seed=seed, scenes=params), workers)
    return {name: (folder / name).read_bytes() for name in dataset_files(folder) if "scene_" in name}


def test_a_scene_depends_on_the_seed_and_not_on_counts_or_workers(tmp_path):
    few, many = written(tmp_path / "few"), written(tmp_path / "many", workers=3, train_images=6)
    assert few.items() < many.items()
    assert len(set(many.values())) == len(many) == 16
    assert set(written(tmp_path / "other", seed=1).values()).isdisjoint(few.values())


def test_the_folder_reads_back_as_it_was_drawn(tmp_path):
    written(tmp_path, train_images=80, classes=80)
    dataset = read_dataset(tmp_path)
    assert {name: len(split) for name, split in dataset.splits.items()} == {"train": 80, "test": 2}
    assert (set(dataset.classes), len(dataset.classes), dataset.notes) == (set(CLASS_NAMES), 80, ())
    _, drawn = draw_scene("train", 7, seed=0, params=SceneParams(classes=80))
    assert objects(dataset.splits["train"][7]) == objects(drawn)
    assert 0 < np.concatenate([sample.difficult for sample in dataset.samples]).mean() < 0.15


def test_objects_per_image_is_the_average():
    params = SceneParams(objects_per_image=12)
    assert 10 < np.mean([len(draw_scene("test", i, seed=0, params=params)[1].boxes) for i in range(15)]) < 14


def test_a_box_bounds_what_shows_of_its_subject(monkeypatch):
    monkeypatch.setattr(scenes, "_texture", lambda rng, size, *_, **__: Image.new("RGB", size))
    monkeypatch.setattr(scenes, "_relit", lambda rng, image: Image.new("RGB", image.size, "white"))
    for index in range(10):
        image, sample = draw_scene("train", index, seed=0, params=SceneParams(objects_per_image=1))
        shown = image.convert("L").point(lambda value: value >= 128).getbbox()
        np.testing.assert_allclose(sample.boxes[0], shown, atol=2)
