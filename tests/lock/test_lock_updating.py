import tomllib

import pytest

from datamgr.cli.context import CommandContext
from standins.locking import QA, own_terms


def refs(lab):
    return [f"{d['name']}@{d['version']}" for d in tomllib.loads(lab.lock_file.read_text())["datasets"]]


def lock(lab, *arguments, **options):
    return lab.run("lock", *arguments, "--output", lab.lock_file, **options)


@pytest.fixture
def both(author):
    author.write("licenses/ours.toml", own_terms("ours"))
    author.hold()
    author.hold("notes", b"id\n7\n", terms="ours")
    return author.lock()


def test_in_a_script_it_keeps_the_others_unless_told_to_drop_them(author, both):
    assert lock(author, "qa", "--json").json["kept"] == ["notes@1"]
    assert author.lock_file.read_text() == both
    ran = lock(author, "qa", "--yes", "--json")
    assert ran.json["dropped"] == ["notes@1"] and refs(author) == ["qa@1"]
    assert "notes@1" in ran.err and "--update" in ran.err
    assert not lock(author, "qa").err


@pytest.mark.parametrize(
    ("answer", "status", "left"), [("", 130, 2), ("n", 130, 2), ("u", 0, 2), ("y", 0, 1)]
)
def test_at_a_terminal_it_asks(author, both, monkeypatch, answer, status, left):
    monkeypatch.setattr(CommandContext, "interactive", True)
    assert "would drop" in lock(author, "qa", input=f"{answer}\n", status=status).err
    assert len(refs(author)) == left


def test_an_update_keeps_what_this_home_does_not_hold(author, other, both):
    other.hold()
    assert lock(other, "qa", "--update", "--json").json["kept"] == ["notes@1"]
    assert other.lock_file.read_text() == both


def test_an_update_moves_one_dataset_to_its_new_version(author, both):
    author.hold("qa@2", QA + b"3,Why?\n")
    assert "Dropped" in lock(author, "qa", "--update").err
    updated = author.lock_file.read_text()
    assert refs(author) == ["notes@1", "qa@2"]
    assert updated == author.lock("qa@2", "notes")


def test_an_update_keeps_two_versions_that_were_locked_together(author, both):
    author.hold("qa@2", QA + b"3,Why?\n")
    whole = author.lock()
    lock(author, "qa@2", "--update")
    assert author.lock_file.read_text() == whole


def test_a_parent_that_was_locked_whole_is_not_cut_down_unsaid(user, physionet, tmp_path):
    user.accept("ehrnoteqa")
    user.accept("mimic-iv-note")
    user.run("fetch", "mimic-iv-note", "ehrnoteqa", "--repin", "made-up files")
    file = tmp_path / "datamgr.lock"
    user.run("lock", "-o", file)
    whole = file.read_text()
    user.run("lock", "ehrnoteqa", "--update", "-o", file)
    assert file.read_text() == whole
    assert user.json("lock", "ehrnoteqa", "--yes", "-o", file)["dropped"] == ["part of mimic-iv-note@2.2"]


def test_a_file_that_is_no_lock_is_not_updated_and_is_replaced_with_a_warning(author):
    author.hold()
    author.lock_file.write_text("<<<<<<< ours\n")
    assert "merge conflict" in lock(author, "--update", status=2).err
    assert "cannot be read as a lock file" in lock(author).err
