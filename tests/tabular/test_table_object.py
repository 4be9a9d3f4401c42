"""The object, its gate, and the life of its Arrow copy."""

import errno
import multiprocessing
import os
import pickle
import sys

import pytest

import datamgr
from datamgr.store.home import Home
from support import flip_byte

FILES = {"a.csv": "id,code,n\n1,0389,5\n2,NA,\n3,V10,7\n"}
ROWS = [
    {"id": 1, "code": "0389", "n": 5},
    {"id": 2, "code": "NA", "n": None},
    {"id": 3, "code": "V10", "n": 7},
]


def stored(user):
    return [path for path in (user.home / "tables").glob("*/**/*") if path.is_file()]


def test_it_is_a_sequence_for_any_number_of_epochs(hold):
    hold(FILES)
    table = datamgr.table("mine")
    assert (len(table), list(table), list(table), table[-1], table[1:]) == (3, ROWS, ROWS, ROWS[2], ROWS[1:])
    assert b"0389" not in pickle.dumps(table) and list(pickle.loads(pickle.dumps(table))) == ROWS
    with pytest.raises(IndexError):
        table[3]


@pytest.mark.parametrize("whole_first", [False, True])
def test_columns_come_in_the_order_asked(hold, whole_first):
    hold(FILES)
    if whole_first:
        datamgr.table("mine")
    assert list(datamgr.table("mine", columns=["N", "id"])[0].items()) == [("n", 5), ("id", 1)]
    for columns in (["id", "absent"], ["absent"], []):
        with pytest.raises(datamgr.UsageError, match="no column"):
            datamgr.table("mine", columns=columns)


def test_other_libraries_take_it(hold):
    import duckdb
    import polars

    hold(FILES)
    table = datamgr.table("mine")
    frame = table.to_pandas()
    frame.loc[0, "id"] = 9
    assert (list(frame["code"]), str(frame["n"].dtype)) == (["0389", "NA", "V10"], "Int64")
    assert table.to_arrow().to_pylist() == polars.DataFrame(table).to_dicts() == list(table.to_hf()) == ROWS
    t = table  # noqa: F841
    assert duckdb.sql("select sum(n) from t").fetchall() == [(12,)]


def test_every_column_of_a_frame_can_be_written_to(hold):
    cells = "1,2.5,true,2020-01-31 08:30,2020-01-31 08:30Z,word\n"
    hold({"a.csv": "n,x,ok,at,utc,text\n" + cells + cells.replace("1", "2").replace("32", "28")})
    table = datamgr.table("mine")
    frame = table.to_pandas()
    for name in frame:
        frame.loc[0, name] = frame.loc[1, name]
    assert list(frame.iloc[0]) == list(table[1].values()) != list(table[0].values())


def test_a_missing_package_is_named(hold, monkeypatch):
    hold(FILES)
    table = datamgr.table("mine")
    monkeypatch.setitem(sys.modules, "datasets", None)
    with pytest.raises(datamgr.UsageError, match="pip install datasets"):
        table.to_hf()


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_forked_workers_read_at_once_what_their_parent_has_opened(hold):
    hold({"a.csv": "id,text\n" + "".join(f"{n},{'word ' * 200}\n" for n in range(8000))})
    table, context = datamgr.table("mine"), multiprocessing.get_context("fork")
    results = context.Queue()
    assert table[0]["id"] == 0

    def work(first):
        results.put([table[n]["id"] for n in range(7999 - first, -1, -3)])

    workers = [context.Process(target=work, args=(first,)) for first in range(3)]
    for worker in workers:
        worker.start()
    assert sorted(n for _ in workers for n in results.get(timeout=60)) == list(range(8000))
    for worker in workers:
        worker.join()


def test_every_use_passes_the_gate_even_once_there_is_a_copy(user, hold):
    hold(FILES, terms="CC-BY-NC-4.0")
    datamgr.table("mine", use=["train", "redistribute"])
    for read in (datamgr.table, datamgr.load, datamgr.path):
        with pytest.raises(datamgr.RefusedError, match="commercial"):
            read("mine", use=["train", "commercial"])


def test_the_first_call_hashes_and_later_ones_trust_size_and_time(user, hold):
    file = hold(FILES) / "a.csv"
    times = (file.stat().st_atime_ns, file.stat().st_mtime_ns)

    def write(text):
        file.write_text(text)
        os.utime(file, ns=times)

    write(FILES["a.csv"].replace("5", "6"))
    with pytest.raises(datamgr.CheckFailedError, match="has changed"):
        datamgr.table("mine")
    assert stored(user) == []
    write(FILES["a.csv"])
    datamgr.table("mine")
    write(FILES["a.csv"].replace("5", "6"))
    assert list(datamgr.table("mine")) == ROWS
    os.utime(file, (1, 1))
    with pytest.raises(datamgr.CheckFailedError, match="has changed"):
        datamgr.table("mine")


def test_the_copy_goes_stale_with_its_source_and_is_made_anew_if_touched(user, hold):
    file = hold(FILES) / "a.csv"
    datamgr.table("mine")
    file.write_text("id,code\n4,x\n")
    user.run("fetch", "mine", "--repin", "Edited")
    assert list(datamgr.table("mine")) == [{"id": 4, "code": "x"}]
    [copy] = (path for path in stored(user) if path.suffix == ".arrow")
    flip_byte(copy)
    os.utime(copy, (1, 1))
    assert len(datamgr.table("mine")) == 1


def test_the_copy_is_private_and_remove_deletes_it_with_the_caches_of_map(user, hold):
    hold(FILES)
    table = datamgr.table("mine")
    sent = pickle.dumps(table)
    if os.name == "posix":
        assert not any(path.stat().st_mode & 0o077 for path in (user.home / "tables").rglob("*"))
    [cache] = table.to_hf().map(lambda row: {"twice": row["id"] * 2}).cache_files
    assert cache["filename"] in map(str, stored(user))
    user.run("verify")
    user.run("remove", "mine", "--yes")
    assert stored(user) == []
    with pytest.raises(datamgr.CheckFailedError, match="removed"):
        pickle.loads(sent)


def test_removing_a_parent_deletes_the_copies_of_what_was_built_from_it(user, physionet):
    user.accept("mimic-iv-note")
    user.accept("ehrnoteqa")
    user.run("fetch", "ehrnoteqa", "--repin", "A made-up stand-in")
    assert list(datamgr.table("ehrnoteqa", "processed-mcq")) == list(
        datamgr.load("ehrnoteqa", "processed-mcq")
    )
    user.run("remove", "mimic-iv-note", "--yes")
    assert stored(user) == []


def test_a_store_that_cannot_be_written_gives_a_table_in_memory(user, hold, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    hold(FILES)
    monkeypatch.setattr(Home, "make_folder", refuse)
    table = datamgr.table("mine")
    assert list(pickle.loads(pickle.dumps(table))) == list(table.to_hf().map(dict)) == ROWS
    assert stored(user) == []
