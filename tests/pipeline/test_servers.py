"""The default experiment on a real one-node Slurm, and through a real S3 server. Both are opt-in."""

import json
import os
import re
import secrets
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from shutil import which

import pytest
from pipeline.experiment import PATH, Experiment
from pipeline.servers import free_ports, opt_in, server

from rcnn.parallel import available_cores

SLURM_CONF = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
MinJobAge=3600
NodeName=localhost NodeAddr=127.0.0.1 CPUs={cores} RealMemory=16000
PartitionName=main Nodes=localhost Default=YES State=UP
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Shared, so that the second of these tests need not compute the experiment again."""
    return str(tmp_path_factory.mktemp("store"))


@pytest.fixture
def slurm():
    assert os.geteuid() == 0, "slurmd needs root"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # short enough for a socket's name
        (folder / "spool").mkdir()
        (folder / "munge.key").write_bytes(secrets.token_bytes(64))
        (folder / "slurm.conf").write_text(
            SLURM_CONF.format(folder=folder, ports=free_ports(2), cores=available_cores())
        )
        # The executor drops SLURM_CONF inside a job, where srun needs it.
        (folder / "srun").write_text(f'#!/bin/sh\nSLURM_CONF={folder}/slurm.conf exec {which("srun")} "$@"\n')
        (folder / "srun").chmod(0o755)
        variables = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": os.pathsep.join([str(folder), PATH])}
        env = os.environ | variables

        def says(word, *command):
            return lambda: word in subprocess.run(command, env=env, capture_output=True, text=True).stdout

        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        munged = [
            "munged",
            "--foreground",
            "--force",
            *(f"--{a}={folder}/munge.{b}" for a, b in files.items()),
        ]
        stack.enter_context(server(munged, folder / "munged.log", (folder / "munge.socket").exists))
        for daemon, ready in (
            ("slurmctld", says("UP", "scontrol", "ping")),
            ("slurmd", says("idle", "sinfo")),
        ):
            # Slurm listens on the address of the host's name, so it gets a name of its own.
            command = ["unshare", "--uts", "sh", "-c", f"hostname localhost && exec {daemon} -D"]
            stack.enter_context(server(command, folder / f"{daemon}.log", ready, env=env))
        yield variables


@pytest.fixture
def s3(tmp_path):
    key, secret = secrets.token_hex(8), secrets.token_hex(16)
    identity = {
        "name": "test",
        "credentials": [{"accessKey": key, "secretKey": secret}],
        "actions": ["Admin"],
    }
    (tmp_path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    (tmp_path / "weed").mkdir()
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [
        *("weed", "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-dir=."),
        *("-s3", "-s3.config=../s3.json", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=256"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-volume.preStopSeconds=0"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", ports["s3.port"])) == 0

    with server(command, tmp_path / "weed.log", listening, cwd=tmp_path / "weed"):
        yield {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": "127.0.0.1",
        }


@opt_in("RCNN_TEST_SLURM")
def test_the_default_experiment_on_slurm(slurm, store, tmp_path):
    experiment = Experiment.checkout(tmp_path / "experiment", RCNN_STORE=store, **slurm)
    # This cluster keeps no accounts.
    options = "--slurm-no-account --slurm-status-command squeue --slurm-init-seconds-before-status-checks 3"
    experiment.run(f"snakemake --profile workflow/profiles/slurm --max-threads {available_cores()} {options}")
    assert json.loads(experiment.metrics)["map"] > 0.5
    experiment.assert_dvc_is_clean()

    jobs = experiment.run("squeue --states=all --noheader --format='%T %k %m %l'").splitlines()
    assert all(job.startswith("COMPLETED") for job in jobs), jobs
    shards = [job for job in jobs if "features_shard" in job]
    assert len(shards) == 4
    assert all(re.search(r" 4000M 12:00:00$", job) for job in shards), shards


@opt_in("RCNN_TEST_S3")
def test_the_default_experiment_through_s3(s3, store, tmp_path):
    experiment = Experiment.checkout(tmp_path / "experiment", RCNN_STORE=store, **s3)
    experiment.run("snakemake")
    endpoint = s3["AWS_ENDPOINT_URL"]
    experiment.run(
        f"python -c \"import s3fs; s3fs.S3FileSystem(endpoint_url='{endpoint}').mkdir('results')\""
    )
    experiment.run("dvc remote add --default bucket s3://results/rcnn")
    experiment.run(f"dvc remote modify bucket endpointurl {endpoint} && dvc push")
    experiment.commit()
    for driver in ("snakemake", "dvc"):
        clone = experiment.clone(tmp_path / driver)
        clone.variables |= s3
        clone.run("dvc pull")
        clone.run(driver)
        assert clone.journal() == []
        assert clone.read("results/model/model.safetensors") == experiment.read(
            "results/model/model.safetensors"
        )
        clone.assert_dvc_is_clean()
