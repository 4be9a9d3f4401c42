"""Tables and notes that no recipe describes."""

import io
import runpy
from pathlib import Path

import pyarrow
import pytest

from datamgr.catalog.tables import Layout
from datamgr.formats import read_rows
from datamgr.leaks.index import content
from datamgr.leaks.index.build import build_index
from datamgr.leaks.index.columns import Columns, work_out
from datamgr.leaks.inputs import Bytes


@pytest.fixture(scope="module")
def tables():
    pytest.importorskip("pandas")
    return runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "scan_tables.py")


@pytest.mark.parametrize("layout", ["patients", "events", "numbered", "measurements"])
def test_ten_rows_are_found_and_logs_and_other_patients_are_not(tables, tmp_path, layout):
    shares, in_logs, in_others = tables["measure"](tables[layout], tmp_path, 2000, 4, 2000)
    assert (set(shares.values()), in_logs, in_others) == ({1}, 0, 0)


def test_the_ids_of_a_table_too_long_to_index_still_count(tables, tmp_path):
    shares, *alarms = tables["measure"](
        tables["events"], tmp_path, 2000, 6, 2000, too_long=True, only_ids=True
    )
    assert (set(shares.values()), alarms) == ({1}, [0, 0])


@pytest.mark.parametrize("texts", [[], ["b"]])
def test_rows_read_in_bulk_give_the_index_of_rows_read_one_by_one(tmp_path, write, monkeypatch, texts):
    lines = [f"{10000019 + 7919 * n},{write.words(4)},{n % 71}" for n in range(2000)]
    lines[3], lines[900], lines[1400], lines[1700] = ",,", " , ,", "short", "one,cell,too,many"
    (file := tmp_path / "rows.csv").write_text("\n".join(["subject_id,b,c", *lines]))
    held = content.HeldFile(file, file.stat().st_size, "0" * 64)

    def index():
        tables = [content.HeldTable(held, Layout(), text_columns=texts)]
        read = content.read_content("table", held.bytes, [held], tables, lambda _: None)
        return build_index(tmp_path / "index", bytes(32), "", read).file.read_bytes()

    in_bulk = index()
    monkeypatch.setattr(content, "read_in_bulk", read_rows)
    assert index() == in_bulk


def test_a_public_code_beside_its_label_is_no_id():
    rows = [{"itemid": 2200450 + n, "label": f"Rate {n}", "charted": f"2110-01-{n:02}"} for n in range(1, 30)]
    assert not work_out(rows, Columns()).ids


@pytest.mark.parametrize(("days", "patient"), [(12, None), (30, None), (12, "id"), (80, "id"), (300, "id")])
def test_a_history_copied_forward_is_no_template(engine, write, days, patient):
    history, template = write.words(30), write.words(40)
    stay = [{"id": "one", "text": f"{template} {history} {write.words(30)}"} for _ in range(days)]
    others = [{"id": str(n), "text": f"{template} {write.words(30)}"} for n in range(40)]
    engine.hold(others + stay, text_columns=["text"], patient=patient)
    assert min(engine.found(history).records) > 40
    assert not engine.found(template)


def test_an_arrow_cache_is_read_by_cells_and_one_cut_short_by_its_plain_text(engine, write):
    engine.hold(notes := write.notes(20))
    table = pyarrow.Table.from_pylist(notes)
    with pyarrow.ipc.new_stream(out := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    whole, cut = engine.scan(out.getvalue(), "cache"), engine.scan(out.getvalue()[:-300], "cache")
    assert whole.found and not whole.skipped
    assert cut.found and cut.skipped


@pytest.mark.parametrize("count", [10, 500])
def test_rows_written_by_column_are_found_whatever_is_scanned_beside_them(engine, count):
    rows = [
        {"subject_id": 10000019 + 7919 * n, "sex": "MF"[n * n % 3], "age": 18 + n % 71, "year": 2110 + n % 89}
        for n in range(600)
    ]
    engine.hold(rows, id_columns=["subject_id"])
    by_column = str({name: [row[name] for row in rows[:count]] for name in rows[0]})
    texts = [str(rows[-10:]), by_column, str(rows[-20:-10])]
    scans = engine.scan_all([Bytes(f"{n}.txt", text.encode()) for n, text in enumerate(texts)])
    assert [len(tally.records) for one in scans for tally in one.found.values()] == [10, count, 10]
