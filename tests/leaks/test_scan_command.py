import csv
import hashlib
import io
import json
import os
import pickle
import shutil
import zipfile
import zlib
from xml.etree import ElementTree

import numpy as np
import pytest

from datamgr.catalog.catalog import shipped_catalog
from datamgr.catalog.pins import FilePin, Pins
from datamgr.catalog.recipe import Recipe
from datamgr.operations.scan import scan
from datamgr.scanning import index_plan, indexing
from datamgr.scanning.open_leaks import leaks_of
from standins import datasets


def save(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode() if isinstance(text, str) else text)
    return file


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def local_recipe(name, folder, terms="confidential", **more):
    return {"name": name, "terms": terms, "sources": [{"kind": "local", "folder": str(folder)}], **more}


@pytest.fixture
def hold(user, tmp_path):
    def hold(name, files, terms="confidential", **more):
        for path, text in files.items():
            save(tmp_path / name / path, text)
        user.write(f"recipes/{name}.toml", local_recipe(name, tmp_path / name, terms, **more))
        user.run("fetch", name)
        return tmp_path / name

    return hold


@pytest.fixture
def notes(hold, write):
    notes = write.notes(30)
    table = {"name": "notes", "file": "notes.jsonl", "id_column": "note_id", "text_columns": ["text"]}
    hold("ward", {"notes.jsonl": as_lines(notes)}, tables=[table])
    return notes


@pytest.fixture
def leak(notes, tmp_path):
    return save(tmp_path / "out" / "draft.md", f"# Draft\n\n{notes[4]['text']}\n")


@pytest.fixture
def ship(monkeypatch, user, tmp_path):
    """Put a made-up open dataset in the shipped catalog, with a pin for some of its files."""

    def ship(name, files, pinned, terms="MIT", fetch=True):
        recipe = Recipe.model_validate(local_recipe(name, tmp_path / name, terms))
        saved = {path: save(tmp_path / name / path, text).read_bytes() for path, text in files.items()}
        pins = [FilePin(path=path, sha256=hashlib.sha256(saved[path]).hexdigest()) for path in pinned]
        monkeypatch.setitem(shipped_catalog().recipes, recipe.ref, recipe)
        monkeypatch.setitem(shipped_catalog().pins, recipe.ref, Pins(name=name, files=pins))
        if fetch:
            user.run("fetch", name)

    return ship


def test_a_finding_says_where_and_how_much_and_never_what(user, notes, leak):
    ran, report = user.run("scan", leak.parent, status=1), user.json("scan", leak.parent, status=1)
    (finding,) = report["findings"]
    assert (finding["path"], finding["dataset"], finding["location"]) == (str(leak), "ward", "line 3")
    assert "Looked for: ward@1" in ran.out and "line 3: ward: 1 record" in ran.out
    said = ran.text + json.dumps([report, user.events()])
    assert notes[4]["text"][20:40] not in said and notes[4]["note_id"] not in said


def test_scans_are_logged_under_the_dataset_and_name_no_file(user, leak, tmp_path):
    user.run("scan", save(tmp_path / "clean.txt", "Nothing here."))
    user.run("scan", leak, status=1)
    events = [event for event in user.events() if event["action"] == "scan"]
    assert [(e["dataset"], e["outcome"]) for e in events] == [
        (None, "ok"),
        ("ward@1", "finding"),
        (None, "finding"),
    ]
    assert leak.name not in json.dumps(events)


def test_rows_are_found_in_another_format(user, notes, tmp_path):
    with (tmp_path / "scores.csv").open("w", newline="") as out:
        csv.writer(out).writerows([note["ward"], 0.3, note["note_id"]] for note in notes[:12])
    (finding,) = user.json("scan", tmp_path / "scores.csv", status=1)["findings"]
    assert (finding["levels"], finding["records"]) == (["rows"], 12)


def test_an_added_dataset_gives_all_its_text_and_files_but_not_its_paperwork(user, write, tmp_path):
    texts = {name: write.words(50) for name in ("letter", "zipped", "cell", "readme")}
    questions = [f"Is {write.words(5)} catching?" for _ in range(40)]
    folder = tmp_path / "lab"
    save(folder / "letters" / "1.txt", texts["letter"])
    save(folder / "README.md", texts["readme"])
    save(folder / "questions.txt", "\n".join(questions))
    save(folder / "empty.txt", "")
    (folder / "scan.png").write_bytes(b"\x89PNG" + write.random.randbytes(500))
    with zipfile.ZipFile(folder / "more.zip", "w") as archive:
        archive.writestr("a/letter.txt", texts["zipped"])
        archive.writestr("a/table.csv", f"n,text\n1,{texts['cell']}\n")
    user.run("add", "lab", folder, "--terms", "confidential")
    user.run("fetch", "lab")

    out = tmp_path / "out"
    for name, text in {**texts, "asked": "\n- ".join(questions[::-7]), "empty": ""}.items():
        save(out / name, text.upper())
    shutil.copy(folder / "scan.png", out / "figure")
    report = user.json("scan", out, status=1)
    expected = [str(out / name) for name in ("asked", "cell", "figure", "letter", "zipped")]
    assert [finding["path"] for finding in report["findings"]] == expected
    assert "an image" in report["notes"][0]


def test_a_built_table_is_found_as_a_whole_file(user, hold, write, tmp_path):
    notes = write.notes(5)
    files = {
        "a.jsonl": as_lines(notes),
        "b.jsonl": as_lines({"note_id": n["note_id"], "y": 1} for n in notes),
    }
    inputs = {"left": "a", "right": "b"}
    build = {"name": "both", "builder": "join", "inputs": inputs, "settings": {"on": "note_id"}}
    hold("pair", files, tables=[{"name": n, "file": f"{n}.jsonl"} for n in "ab"], builds=[build])
    copy = shutil.copy(user.run("path", "pair", "both").out.strip(), tmp_path / "copy")
    assert "file" in user.json("scan", copy, status=1)["findings"][0]["levels"]


def test_columns_are_found_in_any_letter_case(user, hold, write, tmp_path):
    text = write.words(40)
    hold(
        "ward",
        {"a.csv": f"N,TEXT\n1,{text}\n"},
        tables=[{"name": "a", "file": "a.csv", "text_columns": ["text"]}],
    )
    user.run("scan", save(tmp_path / "out.txt", text), status=1)


@pytest.mark.parametrize("tables", [[], [{"name": "notes", "file": "notes.csv", "header_row": 1}]])
def test_the_first_record_of_a_csv_with_no_header_is_found(user, hold, write, tmp_path, tables):
    texts = [write.words(50) for _ in range(6)]
    rows = "".join(f"{write.words(1)},{text}\n" for text in texts)
    hold("ward", {"notes.csv": rows}, tables=tables or [{"name": "notes", "file": "notes.csv"}])
    assert user.json("scan", save(tmp_path / "x", texts[0]), status=1)["findings"][0]["records"] == 1


def test_a_real_header_is_nobodys_leak(user, hold, write, tmp_path):
    header = ",".join(write.words(3).replace(" ", "_") for _ in range(20)) + f",{write.words(20)}"
    hold("ward", {"notes.csv": header + "\n" + f"{write.words(40)}{',1' * 20}\n" * 3})
    user.run("scan", save(tmp_path / "columns.py", header))


@pytest.mark.parametrize(
    ("name", "encode"),
    [
        ("notes.txt", lambda text: text.encode("gbk")),
        ("notes.7z", lambda text: b"7z\xbc\xaf" + zlib.compress(text.encode())),
        ("notes.gpg", lambda text: zlib.compress(text.encode())),
    ],
)
def test_a_dataset_that_could_not_be_indexed_fails_the_scan_until_acknowledged(
    user, hold, write, tmp_path, name, encode
):
    hold("ward", {name: encode(write.chinese(9000).encode("gbk", "ignore").decode("gbk"))})
    clean = save(tmp_path / "clean.txt", "Nothing here.")
    assert "datamgr index ward@1 --acknowledge" in user.run("scan", clean, status=1).out
    user.run("index", "ward", "--acknowledge", " ", status=2)
    user.run("index", "ward", "--acknowledge", "It is never unpacked here")
    assert "never unpacked" in user.events()[-1]["summary"]
    assert "Only part of ward@1 could be looked for" in user.run("scan", clean).out
    assert user.json("scan", clean, "--strict", status=1)["not_indexed"] == ["ward@1"]
    save(tmp_path / "ward" / "more.7z", b"7z\xbc\xaf" + bytes(100))
    assert user.json("scan", clean, status=1)["unacknowledged"] == ["ward@1"]


@pytest.mark.parametrize("name", ["model.safetensors", "model.pt", "pytorch_model.bin", "scan.png"])
def test_files_with_no_text_are_matched_by_hash_alone(user, hold, write, tmp_path, monkeypatch, name):
    monkeypatch.setattr(indexing, "BUILT_UNASKED", 100_000)
    tensors = json.dumps({f"model.layers.{write.words(4).replace(' ', '.')}": [n] for n in range(60)})
    content = numbers = np.random.default_rng(1).normal(size=400_000).astype("<f2").tobytes()
    if name == "model.safetensors":
        content = len(tensors).to_bytes(8, "little") + tensors.encode() + numbers
    elif name == "scan.png":
        content = b"\x89PNG" + numbers
    elif name == "model.pt":
        with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
            archive.writestr("model/data.pkl", pickle.dumps(json.loads(tensors)))
            archive.writestr("model/data/0", numbers)
        content = out.getvalue()
    hold("model", {name: content})
    report = user.json("scan", save(tmp_path / "index.json", tensors), "--strict")
    assert "only as a whole file" in report["notes"][0]
    assert user.json("scan", save(tmp_path / "copy", content), status=1)["findings"][0]["levels"] == ["file"]


def test_notes_in_a_file_named_like_weights_are_indexed(user, hold, write, tmp_path):
    texts = [write.words(60) for _ in range(200)]
    hold("ward", {"notes.bin": pickle.dumps(texts)})
    user.run("scan", save(tmp_path / "x", texts[7]), status=1)


def test_a_pinned_restricted_file_is_found_in_a_zip_though_its_dataset_is_not_held(
    user, hold, ship, write, tmp_path
):
    text = write.words(60)
    ship("exam", {"exam.txt": text}, pinned=["exam.txt"], terms="confidential", fetch=False)
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/renamed.txt", text)
    folder = hold("open", {"all.zip": out.getvalue()}, terms="CC0-1.0")
    (finding,) = user.json("scan", folder, "--allow-empty", status=1)["findings"]
    assert (finding["dataset"], finding["member"]) == ("exam", "data/renamed.txt")
    assert "content of exam" in user.run("export", "open", tmp_path / "bag", status=3).err


def test_with_nothing_to_look_for_a_scan_fails_unless_told_and_makes_no_store(user, tmp_path):
    file = save(tmp_path / "a.txt", "text")
    assert "--allow-empty" in user.run("scan", file, status=1).out
    assert user.json("scan", file, "--allow-empty")["datasets"] == []
    assert not (user.home / "manifest.db").exists()


def test_strict_fails_on_what_was_skipped(user, notes, tmp_path):
    file = save(tmp_path / "paper.pdf", "%PDF-1.7")
    (skipped,) = user.json("scan", file)["skipped"]
    assert skipped["path"] == str(file) and "PDF" in skipped["reason"]
    user.run("scan", file, "--strict", status=1)


def test_a_missing_path_or_none_is_a_bad_call(user, notes, tmp_path):
    assert "Nothing was scanned" in user.run("scan", tmp_path / "typo", status=2).err
    user.run("scan", status=2)


def test_a_false_alarm_passes_until_it_changes_or_is_revoked(user, leak):
    sha256 = user.json("scan", leak, status=1)["findings"][0]["sha256"]
    assert "--reason" in user.run("false-alarm", "allow", sha256, status=2).err
    user.run("false-alarm", "allow", sha256, "--reason", "Public guideline")
    assert len(user.json("scan", leak)["allowed"]) == 1
    assert "Public guideline" in user.run("false-alarm", "list").out
    assert any("Public guideline" in event["summary"] for event in user.events())
    user.run("scan", save(leak.with_name("edited.md"), leak.read_text() + "More."), status=1)
    user.run("false-alarm", "revoke", leak)
    user.run("scan", leak, status=1)


def test_a_datasets_own_file_cannot_be_allowed(user, notes, tmp_path):
    user.run("false-alarm", "allow", tmp_path / "ward" / "notes.jsonl", "--reason", "Wishful")
    user.run("scan", tmp_path / "ward", status=1)


def test_only_pinned_files_of_a_shipped_open_dataset_excuse(user, hold, ship, notes, tmp_path):
    pinned, unpinned, added = (note["text"] for note in notes[:3])
    ship("public", {"a.txt": pinned, "b.txt": unpinned}, pinned=["a.txt"])
    hold("laundered", {"c.txt": added}, terms="CC0-1.0")
    assert user.json("scan", save(tmp_path / "x.txt", pinned))["datasets"] == ["ward@1"]
    user.run("scan", save(tmp_path / "y.txt", unpinned), status=1)
    user.run("scan", save(tmp_path / "z.txt", added), status=1)


def test_an_open_dataset_edited_on_disk_excuses_nothing(user, ship, notes, leak, tmp_path):
    ship("public", {"a.txt": "Open text."}, pinned=["a.txt"])
    save(tmp_path / "public" / "a.txt", notes[4]["text"])
    assert "excuses nothing" in user.run("scan", leak, status=1).out


def test_for_train_counts_the_test_records_across_a_corpus(user, hold, write, tmp_path):
    train, test = write.notes(20), write.notes(20)
    tables = [
        {"name": "train", "file": "a.jsonl"},
        {"name": "test", "file": "b.jsonl", "evaluation_only": True},
    ]
    folder = hold("exam", {"a.jsonl": as_lines(train), "b.jsonl": as_lines(test)}, "MIT", tables=tables)
    save(tmp_path / "corpus" / "1.jsonl", as_lines(train + test[:5]))
    save(tmp_path / "corpus" / "2.jsonl", as_lines(test[3:7]))
    assert "test: 7 of 20" in user.run("scan", tmp_path / "corpus", "--for", "train", status=1).out
    (finding,) = user.json("scan", folder, "--for", "train", status=1)["findings"]
    assert finding["path"].endswith("b.jsonl") and "file" in finding["levels"]
    assert user.json("scan", folder, "--allow-empty")["datasets"] == []


def test_the_index_goes_stale_with_its_dataset(user, notes, write, tmp_path):
    text = write.words(40)
    later = save(tmp_path / "later.txt", text)
    user.run("scan", later)
    assert not user.json("index")["indexes"][0]["built"]
    save(tmp_path / "ward" / "notes.jsonl", as_lines([*notes, {"text": text}]))
    user.run("fetch", "ward", "--repin", "A new note")
    user.run("scan", later, status=1)


@pytest.mark.parametrize("file", ["notes.jsonl", "later.jsonl"])
@pytest.mark.parametrize("is_large", [False, True])
def test_what_a_held_folder_has_gained_is_looked_for(
    user, notes, write, tmp_path, monkeypatch, file, is_large
):
    text = write.words(40)
    later = save(tmp_path / "later.txt", text)
    os.utime(tmp_path / "ward" / "notes.jsonl", (0, 0))
    user.run("index")
    assert user.json("scan", later, "--strict")["notes"] == []
    save(tmp_path / "ward" / file, as_lines([*notes, {"text": text}]))
    if is_large:
        monkeypatch.setattr(index_plan, "_MOST_LOOKED_AT", 0)
        user.run("verify", status=1)
    report = user.json("scan", later, status=1)
    assert (len(report["findings"]), report["not_indexed"]) == (1, [])
    assert "ward: 1 of the files in its folder: new or edited" in report["notes"][0]
    user.run("scan", save(tmp_path / "clean.txt", "Nothing here."), "--strict")


def test_a_dataset_whose_files_are_gone_stops_the_scan(user, leak, tmp_path):
    (tmp_path / "ward" / "notes.jsonl").unlink()
    assert "datamgr verify ward@1" in user.run("scan", leak, status=1).err


def test_a_large_dataset_stops_the_scan_until_it_is_indexed(user, leak, monkeypatch):
    monkeypatch.setattr(indexing, "BUILT_UNASKED", 1000)
    assert "`datamgr index ward@1`" in user.run("scan", leak, status=2).err
    assert "of disk" in user.run("index", "ward", "--jobs", "2").err
    user.run("scan", leak, status=1)


def test_a_caller_can_build_a_large_index_and_ignore_a_dataset(user, leak, monkeypatch):
    monkeypatch.setattr(indexing, "BUILT_UNASKED", 1000)
    with user.workspace() as workspace:
        assert scan(workspace, [leak], ignore=["ward@1"], allow_empty=True).ok
        assert not scan(workspace, [leak], build_large=True).ok


def test_a_long_shipped_table_is_found_only_whole_or_by_its_ids(user, ship, write, tmp_path, monkeypatch):
    monkeypatch.setattr(index_plan, "MOST_ROWS_WITHOUT_FIELDS", 10)
    rows = [{"subject_id": 10000032 + 977 * n, "text": write.words(40)} for n in range(11)]
    ship("chart", {"events.jsonl": as_lines(rows)}, pinned=[], terms="confidential")
    assert "only by ids or as whole files" in user.run("scan", save(tmp_path / "a.txt", rows[0]["text"])).out
    user.run("scan", save(tmp_path / "cohort.txt", str([row["subject_id"] for row in rows])), status=1)
    user.run("scan", tmp_path / "chart", status=1)


def test_what_is_not_held_cannot_be_indexed(user):
    assert "not held" in user.run("index", "medbullets", status=2).err


def test_a_csv_file_large_enough_to_be_read_in_blocks_is_indexed_to_its_end(user, hold, write, tmp_path):
    filler, last = write.words(2000), write.words(40)
    rows = "".join(f'{n},"{filler}\n5\'10"""\n' for n in range(250))
    hold("ward", {"a.csv": f"n,text\n{rows}250,{last}\n"})
    user.run("scan", save(tmp_path / "out.txt", last), status=1)


def test_remove_with_forget_deletes_the_index(user, leak):
    user.run("scan", leak, status=1)
    assert list((user.home / "index").rglob("prints"))
    user.run("remove", "ward", "--yes", "--forget")
    assert not list((user.home / "index").rglob("prints"))


def test_a_cohort_list_is_found_by_a_second_id_column(user, physionet, tmp_path):
    user.accept("mimic-iv-note")
    user.run("fetch", "mimic-iv-note", "--include", "note/discharge.csv.gz", "--repin", "Made-up files")
    real = [{key: note[key] for key in ("hadm_id", "subject_id")} for note in datasets.discharge_notes()]
    (tmp_path / "cohort.csv").write_bytes(datasets.csv_bytes(real))
    (tmp_path / "alike.csv").write_bytes(
        datasets.csv_bytes([{**r, "hadm_id": r["hadm_id"] + 5000} for r in real])
    )
    findings = user.json("scan", tmp_path / "cohort.csv", tmp_path / "alike.csv", status=1)["findings"]
    assert [finding["path"] for finding in findings] == [str(tmp_path / "cohort.csv")]


def test_rows_of_an_open_sample_are_no_leak(user, ship, write, tmp_path):
    pick = write.random.randrange
    rows = [
        {"subject_id": pick(10**7, 2 * 10**7), "age": pick(90), "year": pick(2110, 2200)} for _ in range(900)
    ]
    ship("whole", {"patients.jsonl": as_lines(rows)}, pinned=[], terms="confidential")
    ship("sample", {"patients.jsonl": as_lines(rows[::30])}, pinned=["patients.jsonl"], terms="MIT")
    user.run("scan", save(tmp_path / "open.jsonl", as_lines(rows[:600:30])))
    user.run("scan", save(tmp_path / "closed.jsonl", as_lines(rows[1:11])), status=1)


def test_a_finding_names_the_table_and_its_rows(user, hold, write, tmp_path):
    pick = write.random.randrange
    rows = [f"{n},{pick(18, 90)},{pick(90, 180)},{pick(100, 300)}\n" for n in range(1, 501)]
    hold("ward", {"a.jsonl": as_lines(write.notes(5)), "vitals.csv": "id,age,sbp,chol\n" + "".join(rows)})
    leak = save(tmp_path / "out.csv", "".join(rows[100:110]))
    (finding,) = user.json("scan", leak, status=1)["findings"]
    assert finding["rows"] == [{"table": "vitals", "rows": list(range(101, 111))}]
    assert "table vitals, rows 101, 102," in user.run("scan", leak, status=1).out


def test_a_leak_in_a_linked_folder_is_found_and_closed_from_the_project(user, leak, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "results").symlink_to(leak.parent)
    (leak.parent / "loop").symlink_to(project)
    (finding,) = user.json("scan", project, "--strict", status=1)["findings"]
    assert finding["path"] == str(project / "results" / leak.name)
    leak.unlink()
    user.run("scan", project, "--strict")
    with user.workspace() as workspace:
        assert [bool(one.cleared) for one in leaks_of(workspace.store.log, ["ward@1"])] == [True]


def test_junit_fails_as_the_scan_does_and_names_no_file(user, leak, tmp_path):
    def failures(*arguments, status):
        user.run("scan", *arguments, "--junit", tmp_path / "report.xml", status=status)
        assert "draft" not in (tmp_path / "report.xml").read_text()
        cases = ElementTree.parse(tmp_path / "report.xml").iter("testcase")
        return [case.get("name") for case in cases if case.find("failure") is not None]

    assert failures(leak, status=1) == ["ward@1", "scan"]
    assert failures(leak, "--for", "train", status=1) == ["scan"]
    assert failures(save(tmp_path / "clean.txt", "Nothing here."), status=0) == []
    user.run("scan", leak, "--junit", tmp_path / "ward" / "notes.jsonl", status=2)


@pytest.mark.parametrize("is_new", [False, True])
def test_rows_are_found_of_a_table_that_the_recipe_leaves_out(user, hold, write, tmp_path, is_new):
    rows = [f"{write.random.randrange(10**7, 2 * 10**7)},{write.random.randrange(90)}\n" for _ in range(200)]
    file = tmp_path / "ward" / "patients.csv"
    files = {"a.csv": "a,b\n1,2\n"} | ({} if is_new else {file.name: "subject_id,age\n" + "".join(rows)})
    hold("ward", files, tables=[{"name": "a", "file": "a.csv"}])
    if is_new:
        save(file, "subject_id,age\n" + "".join(rows))
    assert user.json("scan", save(tmp_path / "x.csv", "".join(rows[:10])), status=1)["findings"]
