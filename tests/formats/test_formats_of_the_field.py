"""The layouts and formats that medical data is published in."""

import re
import shlex
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import pandas as pd
import py7zr
import pyarrow as pa
import pyreadstat
import pytest
import rdata
from pyarrow import parquet

import datamgr
from datamgr.formats import known
from datamgr.formats.readers import stat_rows
from tests.formats.lab import CSV

NOTE = (
    "The made-up patient reports a dull ache behind the knee after climbing the lighthouse stairs, which "
    "eases with rest, returns in damp weather, and has kept her from tending the lamp since the gales."
)
FRAME = pd.DataFrame({"code": ["007", "296.20", "x"], "hgb": [1.5, None, 3.0], "note": [NOTE, "b", "c"]})
FRAME = FRAME.astype({"code": object, "note": object})
WRITERS = {
    "xpt": pyreadstat.write_xport,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "rds": lambda frame, path: rdata.write_rds(path, frame),
    "RData": lambda frame, path: rdata.write_rda(path, {"visits": frame}),
}


def case(name):
    folder = Path(__file__).parent / "cases" / name
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def written(tmp_path, ending, frame=FRAME):
    file = tmp_path / f"made.{ending}"
    if ending == "7z":
        with py7zr.SevenZipFile(file, "w") as archive:
            archive.writestr(frame.to_csv(index=False), "in/t.csv")
    else:
        WRITERS[ending](frame, str(file))
    return file


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("meds", {"train": 6, "tuning": 2, "held_out": 2, "subject_splits": 1}),
        ("save-to-disk", {"train": 3, "test": 2}),
        ("dataset-json", {"dm": 2, "ae": 3}),
        ("sevenz", {"set": 3}),
    ],
)
def test_a_layout_gives_its_tables(lab, name, counts):
    assert lab.add(case(name)).fetch() == counts
    assert "no table comes" not in lab.told
    assert {table: len(datamgr.table("d", table)) for table in counts} == counts
    assert lab.fetch() == counts
    lab.user.run("verify")


def test_dataset_json_has_its_columns_and_is_held_to_its_count(lab):
    files = case("dataset-json")
    lab.add(files).fetch()
    assert lab.rows("dm")[0] == {"USUBJID": "S1", "AGE": 61}
    (lab.folder / "dm.ndjson").write_bytes(files["dm.ndjson"].rstrip().rpartition(b"\n")[0])
    assert "cut short" in lab.user.run("fetch", "d", "--repin", "new", status=1).text


def test_an_annex_pointer_is_refused(lab):
    assert lab.add(case("annex-pointer")).user.run("fetch", "d", status=1).text.count("datalad get") == 2


def test_a_split_archive_is_named_and_gives_its_rows_once_joined(lab):
    parts = case("tar-parts")
    assert lab.add(parts).fetch() == {}
    assert "a split archive" in lab.told and "[[tables]]" not in lab.told
    (lab.folder / "set.tar.gz").write_bytes(b"".join(parts[name] for name in sorted(parts)))
    assert list(lab.fetch("--repin", "joined").values()) == [500]


def test_signals_and_images_are_named_with_what_opens_them(lab):
    lab.add(dict.fromkeys(["100.hea", "100.dat", "100.atr", "a/1.DCM"], b"made up")).fetch()
    assert "100.atr, 100.dat, 100.hea: WFDB" in lab.told and "pydicom" in lab.told
    assert "[[tables]]" not in lab.told


def test_garbled_names_are_told_with_a_command_that_mends_them(lab):
    lab.add(case("gbk-names")).fetch()
    command = shlex.split(re.search("`python (-m zipfile.*?)`", lab.told)[1])
    subprocess.run([sys.executable, *command], cwd=lab.folder, check=True)
    assert {file.stem for file in (lab.folder / "FOLDER").rglob("*.*")} == {"训练", "测试"}


@pytest.mark.parametrize("ending", WRITERS)
def test_a_statistical_file_gives_the_values_that_were_written(lab, tmp_path, monkeypatch, ending):
    monkeypatch.setattr(stat_rows, "_CELLS_AT_ONCE", 6)
    files = {f"t.{ending}": written(tmp_path, ending).read_bytes(), "t.csv": CSV}
    assert lab.add(files).fetch() == {"t": 3, f"t.{ending}": 3}
    assert lab.rows(f"t.{ending}")[1] == {"code": "296.20", "hgb": None, "note": "b"}
    assert datamgr.table("d", f"t.{ending}").to_arrow().to_pydict() == {
        "code": ["007", "296.20", "x"],
        "hgb": [1.5, None, 3.0],
        "note": [NOTE, "b", "c"],
    }


@pytest.mark.parametrize("ending", ["xpt", "dta", "sav", "rds"])
def test_a_cut_statistical_file_gets_no_count(lab, tmp_path, ending):
    lab.add({f"t.{ending}": written(tmp_path, ending).read_bytes()[:-130]})
    assert not any(lab.fetch(status=None).values())


def test_rs_dates_factors_and_long_integers_are_not_left_as_floats(lab):
    lab.add(case("by-r")).fetch()  # one frame, by saveRDS and by haven's write_sas
    day, at = date(2400, 1, 31), datetime(2400, 1, 31, 8, 30, tzinfo=UTC)
    first = {"id": 1, "arm": "b", "day": day, "at": at, "big": 2**53 + 1}
    rows = [first, dict.fromkeys(first) | {"id": 2}]
    assert lab.rows("frame") == datamgr.table("d", "frame").to_arrow().to_pylist() == rows
    assert datamgr.table("d", "sas")[0] == {"id": 1, "arm": 2, "day": day, "at": at.replace(tzinfo=None)}


def test_rs_times_and_durations_are_not_left_as_seconds(lab):
    lab.add(case("r-times")).fetch()
    first = {"dosed": time(8), "clock": timedelta(hours=15, minutes=1), "stay": timedelta(days=2.5)}
    assert lab.rows() == datamgr.table("d").to_arrow().to_pylist() == [first, dict.fromkeys(first)]


@pytest.mark.parametrize("ending", ["parquet", "feather", "dta", "sav", "xpt", "rds"])
def test_a_record_whose_values_are_all_missing_keeps_its_place(lab, tmp_path, ending):
    write = (WRITERS | {"parquet": pd.DataFrame.to_parquet, "feather": pd.DataFrame.to_feather})[ending]
    write(pd.DataFrame({"sbp": [120.5, None, 130.5]}), file := str(tmp_path / f"t.{ending}"))
    assert lab.add({f"t.{ending}": Path(file).read_bytes()}).fetch() == {"t": 3}
    assert lab.rows() == list(datamgr.table("d")) == [{"sbp": 120.5}, {"sbp": None}, {"sbp": 130.5}]


@pytest.mark.parametrize("was_declared", [False, True])
def test_a_table_edited_in_its_recipe_gives_no_old_rows(lab, was_declared):
    lab.add({"t.csv": "id,arm\n1,a\n2,b\n"}, *[{"file": "t.csv"}] * was_declared).fetch()
    lab.append(("" if was_declared else '[[tables]]\nname = "t"\nfile = "t.csv"\n') + 'where = { arm = "b" }')
    for read in (datamgr.load, datamgr.table):
        with pytest.raises(datamgr.CheckFailedError, match="edited in its recipe"):
            read("d", "t")
    lab.fetch()
    assert lab.rows() == [{"id": "2", "arm": "b"}]


def test_blank_rows_that_are_left_out_are_told(lab):
    lab.add({"t.csv": "sbp,hr\n120,60\n,\n130,70\n"})
    assert "2 (and 1 blank)" in lab.user.run("fetch", "d").out
    assert "2 (and 1 blank)" in lab.user.run("show", "d").out


@pytest.mark.parametrize("is_filtered", [False, True])
def test_ids_and_periods_that_pandas_keeps_in_metadata_are_not_lost(lab, tmp_path, is_filtered):
    months = pd.PeriodIndex(["2020-01", None, "2020-03"], freq="M")
    frame = pd.DataFrame({"month": months}, index=pd.RangeIndex(1001, 1004, name="patient"))
    parquet.write_table(pa.table(frame)[is_filtered:], tmp_path / "t.parquet")
    lab.add({"t.parquet": (tmp_path / "t.parquet").read_bytes()}).fetch()
    rows = [{"month": month, "patient": 1001 + n} for n, month in enumerate(["2020-01", None, "2020-03"])]
    expected = [{"month": None}, {"month": "2020-03"}] if is_filtered else rows
    assert lab.rows() == list(datamgr.table("d")) == expected


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_the_line_that_names_a_summary_s_index_is_no_row(lab, tmp_path, ending):
    visits = pd.DataFrame({"arm": ["a", "a", "b"], "sbp": [120, 131, 140], "hr": [60, 71, 80]})
    summary, file = visits.groupby("arm").agg(["mean", "max"]), tmp_path / f"t.{ending}"
    (summary.to_csv if ending == "csv" else summary.to_excel)(file)
    assert lab.add({file.name: file.read_bytes()}).fetch() == {"t": 2}
    assert datamgr.table("d")[0] == {
        "arm": "a",
        "sbp_mean": 125.5,
        "sbp_max": 131,
        "hr_mean": 65.5,
        "hr_max": 71,
    }


def test_a_time_past_a_day_does_not_wrap_round(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(stat_rows, "_CELLS_AT_ONCE", 4)
    frame = pd.DataFrame({"at": [60.0, 0.0, 0.0], "lasted": [60.0, None, 100_000.0]})
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_format=dict.fromkeys(frame, "TIME8"))
    lab.add({"t.sav": (tmp_path / "t.sav").read_bytes()}).fetch()
    assert datamgr.table("d").to_arrow().to_pydict() == {
        "at": [time(0, 1), time(0), time(0)],
        "lasted": [timedelta(minutes=1), None, timedelta(seconds=100_000)],
    }


def test_a_date_is_one_however_stata_shows_it(lab, tmp_path):
    formats = {"day": "%tdDD/NN/CCYY", "at": "%tcCCYY-NN-DD_HH:MM"}
    frame = pd.DataFrame({"day": [1.0], "at": [60_000.0]})
    pyreadstat.write_dta(frame, tmp_path / "t.dta", variable_format=formats)
    lab.add({"t.dta": (tmp_path / "t.dta").read_bytes()}).fetch()
    assert lab.rows() == [{"day": date(1960, 1, 2), "at": datetime.fromisoformat("1960-01-01 00:01")}]


def test_rs_other_objects_are_told_and_na_may_be_a_level(lab):
    lab.add(case("r-workspace")).fetch()
    assert "no data frames" in lab.told
    assert lab.rows() == [{"arm": "b"}, {"arm": None}, {"arm": "a"}]


@pytest.mark.parametrize("cell", ["=B2*2", 140])
def test_formulas_that_were_never_worked_out_are_told(lab, tmp_path, cell):
    pd.DataFrame({"kg": [70], "twice": [cell]}).to_excel(tmp_path / "t.xlsx", engine="openpyxl")
    lab.add({"t.xlsx": (tmp_path / "t.xlsx").read_bytes()}).fetch()
    assert ("have no result" in lab.told) == isinstance(cell, str)


@pytest.mark.parametrize("ending", ["dta", "rds", "7z"])
def test_a_missing_extra_is_named_and_the_file_is_held(lab, tmp_path, monkeypatch, ending):
    lab.add({f"t.{ending}": written(tmp_path, ending).read_bytes()})
    with monkeypatch.context() as patch:
        patch.setattr(known, "_LIBRARIES", dict.fromkeys(known._LIBRARIES, "not_installed"))
        lab.fetch()
    assert "Run `pip install " in lab.told
    assert lab.fetch() == {"t": 3}


def test_a_model_saved_as_sav_is_still_held(lab):
    assert lab.add({"model.sav": b"\x80\x04made up", "t.csv": CSV}).fetch()["t"] == 3


def test_the_scan_reads_them(lab, tmp_path):
    lab.folder.mkdir()
    FRAME.to_csv(lab.folder / "t.csv", index=False)
    lab.user.run("add", "d", lab.folder, "--terms", "confidential")
    lab.user.accept("d")
    lab.fetch()
    for ending in (*WRITERS, "7z"):
        lab.user.run("scan", written(tmp_path, ending, FRAME[["note"]]), status=1)
        clean = lab.user.run("scan", written(tmp_path, ending, FRAME[["hgb"]]))
        assert "only the plain text" not in clean.text and "damaged" not in clean.text
