import hashlib
import re
import time

import pytest


def files_under(folder):
    return [file for file in folder.rglob("*") if file.is_file() and file.name != ".gitignore"]


def test_without_a_terminal_remove_lists_and_asks_for_yes(user, ehrnoteqa):
    ran = user.run("remove", "mimic-iv-note", status=2)
    assert "--yes" in ran.err and "table processed of ehrnoteqa" in ran.err
    user.run("verify")


def test_remove_takes_what_was_built_from_it_and_keeps_the_history(user, ehrnoteqa):
    processed = user.folder("ehrnoteqa") / "built" / "EHRNoteQA_processed.jsonl"
    processed.write_bytes(processed.read_bytes() + b" ")
    user.run("fetch", "ehrnoteqa")  # sets the changed table aside
    user.run("index")
    assert files_under(user.home / "quarantine") and files_under(user.home / "index")

    user.run("remove", "mimic-iv-note", "--yes", "--reason", "Project ended")

    assert not processed.exists()
    assert not (user.home / "data" / "mimic-iv-note").exists()
    assert files_under(user.home / "quarantine") == files_under(user.home / "index") == []
    parent = user.json("show", "mimic-iv-note")
    assert not parent["held"] and parent["acceptances"]
    assert [table["name"] for table in user.json("show", "ehrnoteqa")["tables"]] == ["questions"]
    assert [event["action"] for event in user.events("mimic-iv-note")][-1] == "remove"
    with user.workspace() as workspace:
        (deletion,) = workspace.store.deletions.all()
    built = ["ehrnoteqa@1.0.1: processed", "ehrnoteqa@1.0.1: processed-mcq"]
    assert (deletion.reason, deletion.built_elsewhere) == ("Project ended", built)


def test_remove_takes_quarantined_and_partial_files_of_a_dataset_never_held(user, server, notes):
    server.files |= {"a.csv": notes, "b.csv": notes * 50}
    server.cut("b.csv", after=5000, times=None)
    urls = map(server.url_of, server.files)
    user.run("add", "x", *urls, "--terms", "confidential", *["--sha256", "0" * 64] * 2)
    user.run("fetch", "x", status=None)
    assert files_under(user.home / "quarantine")
    user.run("remove", "x", "--yes")
    assert files_under(user.home / "quarantine") == files_under(user.home / "partial") == []


def test_a_folder_recorded_in_place_is_never_deleted(user, local, notes):
    folder = local("ours", {"notes.csv": notes}, "confidential")
    assert str(folder) in user.run("remove", "ours", "--yes").out
    assert (folder / "notes.csv").read_bytes() == notes
    assert not user.json("show", "ours")["held"]
    assert "nothing to remove" in user.run("remove", "ours", "--yes").out


def test_an_extra_file_is_reported_and_not_deleted(user, server, notes):
    server.files["notes.csv"] = notes
    user.run("add", "x", server.url_of("notes.csv"), "--terms", "MIT")
    user.run("fetch", "x")
    (mine := user.folder("x") / "my-results.txt").write_text("hours of work")
    assert "never recorded: 1 file" in user.run("remove", "x", "--yes").out
    assert files_under(user.home / "data") == [mine]


def test_remove_takes_what_a_killed_fetch_had_not_yet_recorded(user, server, notes):
    server.files |= {"a.csv": notes, "b.csv": notes * 50}
    server.stall("b.csv", after=5000, times=None)  # the first request asks only its size
    user.run("add", "x", *map(server.url_of, server.files), "--terms", "confidential")
    arrived = user.home / "data/x/1/a.csv"
    with user.start("fetch", "x") as process:
        while not arrived.exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    (mine := arrived.with_name("my-results.txt")).write_text("hours of work")
    removal = user.json("remove", "x", "--yes")
    assert (removal["items"][0]["files"], removal["files_left"]) == (1, 1)
    assert files_under(user.home / "data") == [mine]
    assert files_under(user.home / "partial") == files_under(user.home / "arrivals") == []


@pytest.fixture
def fetched(user, server, notes):
    server.files["notes.csv"] = notes
    user.run("add", "x", server.url_of("notes.csv"), "--terms", "confidential")
    user.run("fetch", "x")
    return user.folder("x") / "notes.csv"


@pytest.mark.parametrize(
    ("link", "key", "said"),
    [
        ("symlink_to", "linked_away", "inked elsewhere"),
        ("hardlink_to", "linked_away", "inked elsewhere"),
        (None, "missing", "Not there to delete"),
    ],
)
def test_a_file_that_lives_on_elsewhere_is_not_called_destroyed(user, fetched, tmp_path, link, key, said):
    moved = fetched.rename(tmp_path / "moved.csv")
    if link:
        getattr(fetched, link)(moved)
    assert said in user.run("remove", "x", status=2).err
    removal = user.json("remove", "x", "--yes")
    assert removal[key] == 1 and moved.exists() and not fetched.parent.exists()
    assert bool(removal["items"]) == (link == "hardlink_to")
    findings = user.json("audit", "export", tmp_path / "audit")["findings"]
    assert [said in finding["detail"] for finding in findings if finding["kind"] == "left-in-place"] == [True]


def test_the_index_is_not_counted_among_the_files_and_a_last_scan_is_advised(user, fetched, notes):
    user.run("index")
    assert "last `datamgr scan`" in user.run("remove", "x", status=2).err
    assert "can no longer find" in user.run("remove", "x", "--yes").out
    detail = user.events("x")[-1]["detail"]
    assert (detail["files"], detail["bytes"]) == (1, len(notes)) and detail["other_files"]


def test_remove_does_not_guess_among_versions(user, local, notes, open_rows):
    local("x@1", {"a.csv": notes}, "MIT")
    local("x@2", {"a.csv": open_rows}, "MIT")
    assert "x@1, x@2" in user.run("remove", "x", "--yes", status=2).err
    user.run("remove", "x@1", "--yes")
    assert user.json("show", "x")["version"] == "2"


def test_citations_include_the_parents_once(user):
    bibtex = user.run("cite", "archehr-qa", "ehrnoteqa").out
    keys = re.findall(r"^@\w+\{(.+),$", bibtex, re.MULTILINE)
    assert len(keys) == len(set(keys))
    assert all(doi in bibtex for doi in ("10.13026/1n74-ne17", "10.13026/C2XW26", "10.13026/acga-ht95"))
    assert "is not held here" in bibtex


def test_the_statement_gives_version_date_rows_and_hash(user, local, open_rows):
    local("ours@3", {"rows.csv": open_rows}, "MIT")
    statement = user.json("cite", "ours")["statement"]
    day = user.json("show", "ours")["files"][0]["accessed_at"][:10]
    for fact in ("version 3", day, "rows 5", hashlib.sha256(open_rows).hexdigest()):
        assert fact in statement


def test_a_title_stays_text_in_bibtex(user, tmp_path):
    work = {"key": "k", "authors": ["A lab"], "title": r"50% of Q&A } \input{x}"}
    source = {"kind": "local", "folder": str(tmp_path)}
    user.write("recipes/x.toml", {"name": "x", "terms": "MIT", "sources": [source], "citations": [work]})
    bibtex = user.json("cite", "x")["bibtex"]
    assert r"50\% of Q\&A" in bibtex and r"\input" not in bibtex
    assert bibtex.count("{") == bibtex.count("}")
    assert r"50% of Q&A } \input{x}" in user.run("cite", "x", "--format", "text").out


def test_a_copy_can_be_removed_after_its_parents_recipe_has_gone(user, local, notes, open_rows):
    local("ward", {"notes.csv": notes}, "confidential")
    local("labels", {"rows.csv": open_rows}, "MIT", "--parent", "ward")
    user.run("remove", "ward", "--yes")
    (user.home / "catalog/recipes/ward.toml").unlink()
    user.run("remove", "labels", "--yes")
    assert not user.workspace().held()
