import pytest
from filelock import FileLock
from pipeline.experiment import Experiment


@pytest.fixture(scope="session")
def base(tmp_path_factory, worker_id):
    """The tiny experiment, run once by Snakemake and committed to git. Tests only read or copy it."""
    shared = tmp_path_factory.getbasetemp()
    shared = shared if worker_id == "master" else shared.parent
    with FileLock(shared / "base.lock"):
        if not (shared / "base.done").exists():
            experiment = Experiment.checkout(shared / "base").make_tiny()
            experiment.run("snakemake")
            experiment.commit()
            (shared / "base.done").touch()
    return Experiment(shared / "base")


@pytest.fixture
def experiment(base, tmp_path):
    return base.copy(tmp_path / "experiment")
