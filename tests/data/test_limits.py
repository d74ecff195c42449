"""Files that would exhaust a careless reader, read in a process with little memory and time."""

import gzip
import os
import struct
import subprocess
import sys
import tarfile
import zlib

import pytest
from data.folders import IMAGE, YOLO_CAT, voc, write

from rcnn.data.downloads import DOWNLOADS, MAX_MEMBERS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from pathlib import Path
from rcnn.data.downloads import fetch_dataset
from rcnn.data.reading import read_dataset
from rcnn.errors import RcnnError
folder = Path(sys.argv[1])
try:
    {}
except RcnnError as error:
    print(error)
"""


def capped_refusal(folder, call="read_dataset(folder, decode=True)"):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each thread reserves address space
    command = [sys.executable, "-c", CAPPED.format(call), folder]
    return subprocess.run(
        command, capture_output=True, text=True, check=True, env=environment, timeout=120
    ).stdout


def archive_refusal(folder, archive):
    """With `folder` as the only mirror. BCCD's is the one archive that is opened before it is checked."""
    write(folder, dict.fromkeys(DOWNLOADS["bccd"].archives, archive))
    return capped_refusal(folder, 'fetch_dataset("bccd", folder / "cache", [str(folder)])')


def tar_header(name, size=0, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo(name)
    member.size, member.type = size, kind
    return gzip.compress(member.tobuf())


def png_header(side):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0), b"IDAT" + zlib.compress(b"\0")]
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def test_huge_images_and_entity_expansion(tmp_path):
    entities = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(10))
    files = {"a.png": png_header(11_000), "b.png": png_header(60_000), "a.xml": voc(), "b.xml": voc()}
    files["c.xml"] = f'<!DOCTYPE annotation [<!ENTITY e0 "cat">{entities}]><annotation>&e10;</annotation>'
    message = capped_refusal(write(tmp_path, files))
    assert "a.png: over the limit of 120 megapixels" in message
    assert "b.png: over the limit of 120 megapixels" in message
    assert "c.xml: defines XML entities" in message


@pytest.mark.parametrize(
    ("name", "limit"), [("a.xml", "5 MB"), ("instances_a.json", "1,000 MB"), ("a.txt", "20 MB")]
)
def test_huge_annotation_files(tmp_path, name, limit):
    write(tmp_path, {"a.jpg": IMAGE, name: ""})
    os.truncate(tmp_path / name, 2 * 10**9)  # sparse, so it takes no disk
    assert f"{name}: over the limit of {limit}" in capped_refusal(tmp_path)


def test_too_many_objects(tmp_path):
    write(tmp_path, {"a.jpg": IMAGE, "a.txt": YOLO_CAT * 1_000_000})
    assert "a.txt: over the limit of 10,000 objects" in capped_refusal(tmp_path)


def test_yaml_aliases_are_not_expanded(tmp_path):
    aliases = "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 10}]\n" for i in range(10))
    write(
        tmp_path,
        {"a.jpg": IMAGE, "a.txt": YOLO_CAT, "data.yaml": f"a0: &a0 x\n{aliases}names: *a10\ntrain: *a10"},
    )
    assert "data.yaml: names should be a list of classes" in capped_refusal(tmp_path)


@pytest.mark.parametrize(
    "name", ["{inner}/Annotations/../../../../escaped", "{folder}/escaped", "..\\escaped"]
)
def test_a_member_outside_its_folder(tmp_path, name):
    archive = tar_header(name.format(inner=DOWNLOADS["bccd"].folder, folder=tmp_path))
    assert "a member outside its folder" in archive_refusal(tmp_path, archive)
    assert not list(tmp_path.rglob("*escaped"))


@pytest.mark.parametrize(
    ("kind", "limit"),
    [(tarfile.REGTYPE, "2 GB"), (tarfile.XHDTYPE, "1 MB"), (tarfile.GNUTYPE_LONGNAME, "1 MB")],
)
def test_an_archive_that_unpacks_to_too_much(tmp_path, kind, limit):
    zeros = gzip.compress(bytes(10**6)) * 3000  # gzip streams may follow each other
    archive = tar_header(f"{DOWNLOADS['bccd'].folder}/JPEGImages/a.jpg", 3 * 10**9, kind) + zeros
    assert f"over the limit of {limit}" in archive_refusal(tmp_path, archive)


def test_an_archive_of_countless_empty_files(tmp_path):
    assert "limit of 50,000 members" in archive_refusal(tmp_path, tar_header("a") * (MAX_MEMBERS + 1))
