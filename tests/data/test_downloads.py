"""Downloads, against a server on the loopback interface. The real addresses are never contacted."""

import hashlib
import io
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from data.folders import CAT, IMAGE, contents, voc, write

from rcnn.data import downloads
from rcnn.data.downloads import Download, content_digest, fetch_dataset
from rcnn.data.reading import read_dataset
from rcnn.errors import RcnnError


def split_files(split):
    return {
        f"Annotations/{split}1.xml": voc().encode(),
        f"JPEGImages/{split}1.jpg": IMAGE,
        f"ImageSets/Main/{split}.txt": f"{split}1".encode(),
    }


def tar(files, prefix="kit/pets/", mode="w"):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(prefix + name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


ARCHIVES = {f"{split}.tar": tar(split_files(split)) for split in ("train", "test")}
EXPECTED = {"test": {"test1": CAT}, "train": {"train1": CAT}}


class Handler(BaseHTTPRequestHandler):
    """Serves /good/NAME whole, /cut/NAME in part, /wrong/NAME with other bytes, and nothing else."""

    def do_GET(self):
        self.server.requests.append(self.path)
        _, kind, name = self.path.split("/")
        content = self.server.archives.get(name)
        if content is None or kind not in ("good", "cut", "wrong"):
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"good": content, "cut": content[:100], "wrong": content[::-1]}[kind])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.archives, server.requests, server.url = (
            dict(ARCHIVES),
            [],
            f"http://127.0.0.1:{server.server_port}",
        )
        sums = {name: hashlib.sha256(content).hexdigest() for name, content in ARCHIVES.items()}
        addresses = (f"{server.url}/down", f"{server.url}/good")
        monkeypatch.setattr(downloads, "DOWNLOADS", {"pets": Download(sums, addresses, "kit/pets")})
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def serve_unchecked(server, archive, content_sha256=None):
    server.archives["a.tar.gz"] = archive
    downloads.DOWNLOADS["pets"] = Download(
        {"a.tar.gz": None}, (f"{server.url}/good",), "kit/pets", content_sha256
    )


def leftovers(cache):
    return [path.name for path in cache.iterdir() if path.suffix != ".lock"]


def test_jobs_at_once_share_one_download_from_the_address_that_works(server, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        (folder,) = set(pool.map(lambda _: fetch_dataset("pets", tmp_path), range(3)))
    assert contents(read_dataset(folder)) == EXPECTED
    assert server.requests == ["/down/train.tar", "/good/train.tar", "/good/test.tar"]
    assert leftovers(tmp_path) == ["pets"]


@pytest.mark.parametrize(("kind", "cause"), [("down", "404"), ("cut", "IncompleteRead"), ("wrong", "SHA256")])
def test_a_failure_keeps_nothing_and_says_what_to_do(server, tmp_path, kind, cause):
    with pytest.raises(
        RcnnError, match=rf"(?s)/{kind}: .*{cause}.*dataset\.mirrors.*train\.tar.*dataset\.source"
    ):
        fetch_dataset("pets", tmp_path, [f"{server.url}/{kind}"])
    assert leftovers(tmp_path) == []
    assert server.requests == [f"/{kind}/train.tar"]


def test_a_second_try_fetches_only_what_is_missing(server, tmp_path):
    del server.archives["test.tar"]
    with pytest.raises(RcnnError):
        fetch_dataset("pets", tmp_path)
    server.archives = ARCHIVES
    write(tmp_path, {".pets.partial/pets/Annotations/half.xml": "<annot"})  # as a killed job leaves it
    assert contents(read_dataset(fetch_dataset("pets", tmp_path))) == EXPECTED
    assert server.requests.count("/good/train.tar") == 1


def test_archives_on_disk_are_checked_and_left_alone(server, tmp_path):
    good, bad = write(tmp_path / "good", ARCHIVES), write(tmp_path / "bad", ARCHIVES | {"test.tar": b"x"})
    with pytest.raises(RcnnError, match=r"test\.tar has the wrong checksum"):
        fetch_dataset("pets", tmp_path / "cache", [str(bad)])
    assert contents(read_dataset(fetch_dataset("pets", tmp_path / "cache", [str(good)]))) == EXPECTED
    assert (sorted(leftovers(good)), server.requests) == (sorted(ARCHIVES), [])


def test_a_repacked_archive_is_checked_by_its_files(server, tmp_path):
    files = split_files("train")
    digest = content_digest(write(tmp_path / "original", files))
    serve_unchecked(server, tar(files | {"JPEGImages/train1.jpg": b"other"}, mode="w:gz"), digest)
    with pytest.raises(RcnnError, match="unpacked files have the wrong checksum"):
        fetch_dataset("pets", tmp_path)
    serve_unchecked(server, tar(files | {"README.md": b"Hello"}, mode="w:gz"), digest)
    assert contents(read_dataset(fetch_dataset("pets", tmp_path))) == {"train": {"train1": CAT}}


def test_the_pinned_digest_is_that_of_bccd(real_data):
    assert content_digest(real_data / "data/bccd") == downloads.DOWNLOADS["bccd"].content_sha256
