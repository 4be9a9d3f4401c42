import errno
import gzip
import hashlib
import os
import random
import shutil
from types import SimpleNamespace

import pytest

from datamgr.errors import TransferError
from datamgr.transfer import Download, batch, require_space

TEXT = "".join(f"{random.Random(row).random()}\n" for row in range(20_000)).encode()
PACKED = gzip.compress(TEXT)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and limits")


def free_space(monkeypatch, free):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(total=10**12, free=free))


@pytest.mark.parametrize("size", [0, 1, 300_000])
@pytest.mark.parametrize("framing", ["length", "chunked"])
@pytest.mark.parametrize("ranges", [True, False])
def test_a_file_arrives_in_one_request_and_leaves_nothing_behind(bench, server, size, framing, ranges):
    content = bench.serve(size)
    server.frame(None, framing)
    server.ranges = ranges
    assert bench.fetch() == content
    assert (len(server.requests), bench.files()) == (1, [])


@pytest.mark.parametrize("framing", ["length", "chunked"])
def test_a_body_that_is_always_cut_never_arrives(bench, server, framing):
    bench.serve(300_000)
    server.ranges = server.etags = False
    server.frame(None, framing)
    server.cut(None, 200_000, times=None)
    error = bench.failure(retries=2)
    assert error.exit_status == 5 and "cut" in str(error)
    assert (len(server.requests), bench.files()) == (3, [])


def test_a_cut_with_no_length_is_caught_by_the_expected_size(bench, server):
    content = bench.serve(300_000)
    server.ranges = False
    server.frame(None, "close")
    server.cut(None, 200_000, times=None)
    assert "200,000 of the 300,000" in str(bench.failure(bench.download(pinned=True), retries=2))
    server.faults.pop()
    assert bench.fetch(bench.download(pinned=True)) == content


def test_a_cut_with_no_length_and_no_pin_is_caught_by_asking_for_the_size(bench, server):
    content = bench.serve(300_000)
    server.frame(None, "close")
    server.cut(None, 200_000)
    assert bench.fetch(connections=1) == content


def test_an_end_that_nothing_can_confirm_is_said_to_be_so(bench, server):
    bench.serve(1000)
    server.ranges = False
    server.frame(None, "close")
    bench.fetch()
    assert "gave no length" in bench.progress.notes[0]


def test_a_cut_with_no_length_and_no_ranges_is_caught_by_a_second_download(bench, server):
    content = bench.serve(300_000)
    server.ranges = False
    server.frame(None, "close")
    server.cut(None, 200_000)
    assert bench.fetch(connections=1) == content


def test_a_stall_is_timed_out_and_resumed(bench, server):
    content = bench.serve(300_000)
    server.stall(None, 100_000)
    assert bench.fetch(timeout=0.5) == content
    assert server.requests[-1].headers["Range"] == "bytes=100000-"


def test_a_source_that_always_stalls_is_given_up(bench, server):
    bench.serve(1000)
    server.stall(None, times=None)
    assert "stalled" in str(bench.failure(timeout=0.2, retries=1))


def test_cuts_that_make_headway_do_not_use_up_the_retries(bench, server):
    content = bench.serve(1_000_000)
    server.cut(None, 100_000, times=None)
    assert bench.fetch(retries=1) == content
    assert server.bytes_sent == len(content)


def test_wrong_bytes_of_the_right_size_are_reported_by_their_own_hash(bench, server):
    content = bench.serve(300_000)
    server.corrupt(None, 1234)
    assert len(bench.fetch(bench.download(pinned=True))) == len(content)
    assert bench.arrival.sha256 != hashlib.sha256(content).hexdigest()


def test_a_quota_page_is_reported_by_its_status(bench, server):
    server.fail(None, 429, body="<html>Quota exceeded</html>", times=None)
    assert "429 Too Many Requests" in str(bench.failure())
    assert bench.files() == []


@pytest.mark.parametrize("status", [202, 204, 206, 304])
def test_a_reply_that_is_not_the_file_is_not_stored(bench, server, status):
    server.fail(None, status, times=None)
    assert str(status) in str(bench.failure())


@pytest.mark.parametrize("status", [400, 416, 501])
def test_a_server_that_rejects_ranges_is_asked_without(bench, server, status):
    content = bench.serve(1000)
    server.inject(
        None, lambda request: request.headers["Range"] and server.reply(request, status), times=None
    )
    assert bench.fetch() == content


@pytest.mark.parametrize(
    ("name", "stored", "how", "pinned"),
    [
        ("a.csv.gz", PACKED, "gzip_labelled", False),
        ("a.CSV.GZ", PACKED, "gzip_in_transit", False),
        ("a.csv", TEXT, "gzip_in_transit", False),
        ("a.csv", TEXT, "gzip_in_transit", True),
        ("a.csv", TEXT, "gzip_labelled", False),
        ("a.rds", PACKED, "gzip_labelled", True),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
@pytest.mark.parametrize("cut", [False, True])
def test_content_encoding_gzip_yields_the_stored_bytes(bench, server, name, stored, how, pinned, cut):
    server.files[name] = stored
    getattr(server, how).add(name)
    server.cut(None, 1000, times=int(cut))
    assert bench.fetch(bench.download(name, pinned=pinned)) == stored
    assert bench.files() == []


def test_compression_that_ends_early_never_arrives(bench, server):
    server.files["a.csv"] = PACKED[:-100]
    server.gzip_labelled.add("a.csv")
    assert "cut short" in str(bench.failure(bench.download("a.csv")))
    assert bench.files() == []


def test_a_compression_bomb_is_refused(bench, server, monkeypatch):
    monkeypatch.setattr(batch, "ALWAYS_UNPACKED", 2**20)
    server.files["a.csv"] = gzip.compress(bytes(8 * 2**20))
    server.gzip_labelled.add("a.csv")
    assert "200 times" in str(bench.failure(bench.download("a.csv")))
    assert bench.files() == []


def test_another_compression_is_refused_and_a_meaningless_label_ignored(bench, server):
    content = bench.serve(1000)
    server.headers["file.bin"] = {"Content-Encoding": "br"}
    assert "other than gzip" in str(bench.failure())
    server.headers["file.bin"] = {"Content-Encoding": "UTF-8"}
    assert bench.fetch() == content


@posix_only
def test_partial_files_are_private_with_short_names_that_tell_nothing(bench, server):
    name = "patient:" + "x" * 300
    bench.serve(300_000, name)
    bench.interrupt(100_000, Download(name, server.url_of(name) + "?signature=hush"))
    assert bench.folder.stat().st_mode & 0o777 == 0o700
    assert len(bench.files()) == 2
    for file in bench.files():
        assert file.stat().st_mode & 0o777 == 0o600 and len(file.name) < 50
        assert not any(word in f"{file.name}{file.read_bytes()}" for word in ("patient", "hush", "127.0.0.1"))


@posix_only
def test_a_disk_that_stops_taking_bytes_is_a_clear_error_and_the_download_resumes(bench):
    content = bench.serve(3_000_000)
    child = bench.child("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))")
    message = child.communicate()[1]
    assert message.startswith("Could not write") and "Traceback" not in message
    assert bench.fetch() == content
    assert 0 < bench.arrival.resumed_from <= 1_000_000


def test_a_full_disk_is_named_and_ends_the_batch(bench, server, monkeypatch):
    def refuse(stream, data):
        raise OSError(errno.ENOSPC, "No space left on device")

    bench.serve(1000)
    monkeypatch.setattr("datamgr.transfer.partial_file.write_fully", refuse)
    (failure,) = bench.outcomes([bench.download()] * 20, connections=1)
    assert isinstance(failure.error, TransferError) and "is full" in str(failure.error)


def test_a_folder_that_cannot_be_made_is_a_clear_error(bench):
    bench.folder.write_text("in the way")
    with pytest.raises(TransferError, match="Could not write"):
        bench.fetch()


def test_space_already_taken_by_a_partial_file_is_not_needed_again(bench, monkeypatch):
    bench.serve(3_000_000)
    free_space(monkeypatch, 1_500_000)
    with pytest.raises(TransferError, match=r"needs 3\.0 MB more, and 1\.5 MB is free"):
        require_space(bench.folder / "not made yet", 3_000_000)
    bench.interrupt(2_000_000)
    require_space(bench.folder, 3_000_000)


def test_a_large_file_of_unknown_size_is_refused_as_soon_as_it_cannot_fit(bench, server, monkeypatch):
    server.files["file.bin"] = bytes(20_000_000)
    free_space(monkeypatch, 1_500_000)
    assert "not enough space" in str(bench.failure())
    assert (len(server.requests), bench.files()) == (1, [])
