"""An export says what it did not check, in every place where it is told of."""

import json

import pytest

from standins import datasets


def note(number):
    return datasets.prose(("note", number), 80)


@pytest.fixture
def told(user, tmp_path):
    """Exports twice. Gives the result's gaps, and the text of the terminal, the log and the audit."""

    def export(name):
        terminal = user.run("export", name, tmp_path / "first").text
        gaps = user.json("export", name, tmp_path / "bag")["not_checked"]
        provenance = (tmp_path / "bag" / "provenance.json").read_text()
        assert json.loads(provenance)["not_checked"] == gaps and str(tmp_path) not in provenance
        user.run("audit", "export", tmp_path / "audit")
        findings = json.loads((tmp_path / "audit" / "data" / "audit.json").read_text())["findings"]
        audit = " ".join(found["detail"] for found in findings if found["kind"] == "export-unchecked")
        return gaps, [terminal, user.events("--action", "export")[-1]["summary"], audit]

    return export


def test_a_full_check_has_no_gaps(local, notes, open_rows, told):
    local("ward", {"notes.csv": notes}, "confidential")
    local("open", {"rows.csv": open_rows}, "CC0-1.0")
    gaps, (terminal, _, audit) = told("open")
    assert not any(gaps.values()) and "check" not in terminal.split("\n", 1)[1] and not audit


def test_a_file_that_could_not_be_read_is_named(local, notes, told):
    local("ward", {"notes.csv": notes}, "confidential")
    local("open", {"slides.7z": b"7z\xbc\xaf" + bytes(99), "a.txt": b"Open."}, "CC0-1.0")
    gaps, texts = told("open")
    assert [one["path"] for one in gaps["unread"]] == ["slides.7z"]
    assert all("1 file could" in text for text in texts) and "slides.7z" in texts[0]


def test_a_restricted_dataset_that_could_not_be_indexed_stops_it_until_acknowledged(
    user, local, open_rows, told, tmp_path
):
    local("ward", {"notes.7z": b"7z\xbc\xaf" + bytes(99)}, "confidential")
    local("open", {"rows.csv": open_rows}, "CC0-1.0")
    assert "--acknowledge" in user.run("export", "open", tmp_path / "bag", status=1).err
    assert not (tmp_path / "bag").exists()
    user.run("index", "ward", "--acknowledge", "It is never unpacked here")
    gaps, texts = told("open")
    assert gaps["not_indexed"] == ["ward@1"] and all("only part of ward@1" in text for text in texts)


def test_a_table_of_an_age_and_flags_is_said_not_to_be_looked_for(user, local, open_rows, told):
    rows = "".join(f"{18 + n * 7 % 73},{n % 2},{n // 3 % 2}\n" for n in range(500))
    local("ward", {"flags.csv": f"age,smokes,died\n{rows}".encode()}, "confidential")
    report = user.json("scan", local("open", {"rows.csv": open_rows}, "CC0-1.0"))
    assert report["whole_only"] == ["ward@1"] and "Only part of ward@1" in report["summary"]
    assert "500 of the 500 rows of flags are not looked for" in report["notes"][0]
    assert told("open")[0]["not_indexed"] == ["ward@1"]


def test_a_restricted_dataset_whose_earlier_text_is_gone_is_named(user, local, notes, told):
    folder = local("ward", {"notes.csv": notes}, "confidential")
    (folder / "notes.csv").write_text(f"id,text\n1,{note('later')}\n")
    user.run("fetch", "ward", "--repin", "A new extract")
    earlier = local("open", {"rows.csv": notes}, "CC0-1.0")
    gaps, texts = told("open")
    assert gaps["not_indexed"] == ["ward@1"] and all("only part of ward@1" in text for text in texts)
    assert "before a repin" in user.run("scan", earlier).text


@pytest.mark.parametrize("by_an_older_release", [False, True])
def test_a_removed_restricted_dataset_is_named(user, local, notes, open_rows, told, by_an_older_release):
    local("ward", {"notes.csv": notes}, "confidential")
    local("spare", {"a.txt": b"Open text, of no concern."}, "CC0-1.0")
    local("open", {"rows.csv": open_rows}, "CC0-1.0")
    for name in ("ward", "spare"):
        user.run("remove", name, "--yes", "--forget")
    if by_an_older_release:
        records = user.workspace().store.deletions
        for gone in records.all():
            records.append(gone.dataset, gone.model_copy(update={"restricted": True, "lineage": []}))
    gaps, texts = told("open")
    assert gaps["removed"] == ["ward@1"] and all("ward@1" in text for text in texts)


@pytest.mark.parametrize("same", [True, False])
def test_a_dataset_held_again_is_looked_for_only_if_its_files_are_the_same(
    user, local, notes, open_rows, told, same
):
    folder = local("ward", {"notes.csv": notes}, "confidential")
    local("open", {"rows.csv": open_rows}, "CC0-1.0")
    user.run("remove", "ward", "--yes")
    if not same:
        (folder / "notes.csv").write_text(f"id,text\n1,{note(99)}\n")
    user.run("fetch", "ward")
    assert told("open")[0]["removed"] == ([] if same else ["ward@1"])


def test_an_allowance_that_was_relied_on_is_shown_with_its_reason(user, local, notes, told):
    local("ward", {"notes.csv": notes}, "confidential")
    folder = local("open", {"paper.md": "\n\n".join(map(note, range(3))).encode()}, "CC0-1.0")
    user.run("false-alarm", "allow", folder / "paper.md", "--reason", "Quotes a guideline")
    gaps, texts = told("open")
    (one,) = gaps["allowances"]
    assert (one["path"], one["datasets"], one["records"]) == ("paper.md", ["ward@1"], 3)
    assert all("Quotes a guideline" in text for text in [*texts, one["reason"]])


@pytest.mark.parametrize("copy", ["all and a newline", "four", "two of each", "loose text"])
def test_an_allowance_cannot_cover_more_than_three_records(user, local, notes, tmp_path, copy):
    letters = "\n\n".join(map(note, range(100, 130))).encode()
    local("ward", {"notes.csv": notes}, "confidential")
    local("clinic", {"notes.csv": f'id,text\n1,"{note(50)}"\n2,"{note(51)}"\n'.encode()}, "confidential")
    local("letters", {"all.txt": letters}, "confidential")
    content = {
        "all and a newline": notes + b"\n",
        "four": "\n".join(map(note, range(4))).encode(),
        "two of each": "\n".join(map(note, (0, 1, 50, 51))).encode(),
        "loose text": letters + b"\n",
    }[copy]
    folder = local("open", {"copy.txt": content}, "CC0-1.0")
    assert "false-alarm allow" not in user.run("scan", folder, status=1).out
    user.run("false-alarm", "allow", folder / "copy.txt", "--reason", "Wishful")
    assert "at most three records" in user.run("scan", folder, status=1).out
    assert "at most 3 records" in user.run("export", "open", tmp_path / "bag", status=3).err
