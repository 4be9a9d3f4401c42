import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamgr.errors import CancelledError
from datamgr.leaks import workers
from datamgr.leaks.index import build
from datamgr.leaks.index.build import Content, Rows, build_index
from datamgr.leaks.index.columns import Columns
from datamgr.leaks.index.file import MAGIC, PREAMBLE, Index, NewerIndexError
from datamgr.leaks.index.fingerprints import sorted_order
from datamgr.leaks.inputs import Bytes
from datamgr.progress import Progress

KEY = bytes(32)


def build_notes(file, notes, key=KEY, progress=None):
    return build_index(
        file, key, "stamp", Content("notes", [Rows(notes, Columns(["note_id"]))], 1000), 1, progress
    )


def eights(data):
    return {data[at : at + 8] for at in range(len(data) - 7)}


def test_the_index_holds_no_text_and_differs_by_key(tmp_path, write):
    notes = write.notes(20)
    one, other = (build_notes(tmp_path / str(n), notes, bytes([n]) * 32) for n in (1, 2))
    text = "".join(cell for note in notes for cell in note.values()).encode()
    assert not eights(one.file.read_bytes()) & (eights(text) | eights(text.replace(b" ", b"")))
    assert not set(one._entries.tolist()) & set(other._entries.tolist())


def test_an_index_is_current_only_for_its_key_and_stamp(tmp_path, write):
    file = build_notes(tmp_path / "index", write.notes(5)).file
    assert Index.current(file, KEY, "stamp")
    assert not Index.current(file, KEY, "later")
    assert not Index.current(file, b"k" * 32, "stamp")


@pytest.mark.parametrize("kept", [0, 10, 500, -1])
def test_an_index_cut_short_is_not_used(tmp_path, write, kept):
    data = build_notes(tmp_path / "index", write.notes(5)).file.read_bytes()
    (tmp_path / "cut").write_bytes(data[:kept])
    assert not Index.current(tmp_path / "cut", KEY, "stamp")


def test_a_newer_index_is_refused(tmp_path):
    (tmp_path / "index").write_bytes(PREAMBLE.pack(MAGIC, 99, 0))
    with pytest.raises(NewerIndexError, match="newer datamgr"):
        Index.current(tmp_path / "index", KEY, "stamp")


def test_an_older_index_counts_as_stale(tmp_path, write):
    data = build_notes(tmp_path / "index", write.notes(5)).file.read_bytes()
    _, version, described_at = PREAMBLE.unpack_from(data)
    (tmp_path / "older").write_bytes(PREAMBLE.pack(MAGIC, version - 1, described_at) + data[PREAMBLE.size :])
    assert not Index.current(tmp_path / "older", KEY, "stamp")


@given(st.lists(st.integers(0, 2**64 - 1)), st.integers(0, 63))
def test_prints_are_ordered_as_by_a_stable_sort(numbers, shared_bits):
    fingerprints = np.array(numbers * 2, np.uint64) >> np.uint64(shared_bits)
    assert sorted_order(fingerprints).tolist() == np.argsort(fingerprints, kind="stable").tolist()


def test_a_stopped_build_leaves_the_old_index_and_nothing_else(tmp_path, write):
    before = build_notes(tmp_path / "index", write.notes(5)).file.read_bytes()
    progress = Progress()
    progress.cancelled.set()
    with pytest.raises(CancelledError):
        build_notes(tmp_path / "index", write.notes(9), progress=progress)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_a_dataset_with_no_text_finds_nothing(engine, write):
    engine.hold([], [{"text": ""}, {"text": None}])
    assert not engine.found(write.words(100))


def test_several_cores_and_spill_files_give_the_same_result(engine, write, monkeypatch):
    monkeypatch.setattr(workers, "SMALL_JOB", 0)
    monkeypatch.setattr(build, "BATCH_SIZE", 20_000)
    monkeypatch.setattr(build, "SPILL_BUFFER", 50_000)
    notes = write.notes(300)
    alone = engine.index(notes, size=64 << 20, id_columns=["note_id"]).file.read_bytes()
    assert engine.hold(notes, jobs=2, size=64 << 20, id_columns=["note_id"]).file.read_bytes() == alone

    everything = "\n".join(note["text"] for note in notes).encode()
    inputs = [Bytes("clean", b"nothing"), Bytes("large", everything * 20), Bytes("small", everything[:500])]
    found = [[len(t.records) for t in scanned.found.values()] for scanned in engine.scan_all(inputs, jobs=2)]
    assert found == [[], [300], [1]]
