"""Local folders and adopted copies, which are the user's and never written to."""

import os
import shutil
from unittest.mock import Mock

import pytest

from datamgr.terms.twins import Twins
from support import flip_byte


@pytest.fixture
def local(user, lay_out):
    folder = lay_out(under="my données [1] 100%")
    user.run("add", "ours", folder, "--terms", "confidential")
    user.run("fetch", "ours")
    return folder


@pytest.fixture
def shut_out(monkeypatch):
    """Modes do not stop root, as whom CI often runs."""
    real = os.scandir

    def scandir(path):
        if os.path.basename(str(path)) == "private":
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    return lambda: monkeypatch.setattr(os, "scandir", scandir)


def found(report):
    findings = report.get("findings") or report["datasets"][0]["findings"]
    return [(finding["kind"], finding["path"]) for finding in findings]


def test_a_local_folder_is_recorded_where_it_lies_and_left_as_it_is(user, lay_out, snapshot):
    odd = {"空.csv": b"", "a b/[x]*.txt": b"text", "-rf": b"1", ".hidden": b"2"}
    folder = lay_out(
        {path: content for path, content in odd.items() if os.name == "posix" or "*" not in path}
    )
    before = snapshot(folder)
    user.run("add", "ours", folder, "--terms", "confidential")
    for command in ("fetch", "verify", "fetch"):
        user.run(command, "ours")
    assert snapshot(folder) == before
    shown = user.json("show", "ours")
    assert (shown["folder"], shown["origin"]) == (str(folder), "local")
    assert {folder / file["path"] for file in shown["files"]} == {p for p in before if p.is_file()}


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (lambda folder: flip_byte(folder / "test.csv"), ("changed", "test.csv")),
        (lambda folder: (folder / "test.csv").unlink(), ("missing", "test.csv")),
        (lambda folder: (folder / "new.csv").write_text("id\n1\n"), ("extra", "new.csv")),
    ],
)
def test_a_change_to_a_local_folder_is_taken_only_with_a_repin(user, local, snapshot, change, finding):
    change(local)
    before = snapshot(local)
    for command in ("fetch", "fetch", "verify"):
        assert found(user.json(command, "ours", status=1)) == [finding]
    assert user.json("show", "ours")["extent"] is None
    user.run("fetch", "ours", "--repin", "Relabelled")
    assert user.events()[-1]["detail"]["reason"] == "Relabelled"
    user.run("verify")
    user.run("fetch", "ours")
    assert snapshot(local) == before


def test_a_single_file_is_recorded_without_its_neighbours(user, lay_out):
    user.run("add", "ours", lay_out() / "train.csv", "--terms", "MIT")
    user.run("fetch", "ours")
    assert user.json("verify")["datasets"][0]["files"] == 1


def test_a_local_folder_that_moved_is_adopted_at_its_new_place(user, local, tmp_path):
    moved = local.rename(tmp_path / "moved")
    user.run("verify", status=1)
    user.run("adopt", "ours", moved)
    user.run("verify")
    assert user.folder("ours") == moved


def test_a_copy_that_lacks_a_recorded_file_does_not_pass_for_the_local_folder(user, local, lay_out, files):
    partial = lay_out({"train.csv": files["train.csv"]}, "partial")
    assert found(user.json("adopt", "ours", partial, status=1)) == [("missing", "test.csv")]
    assert user.folder("ours") == local
    user.run("adopt", "ours", partial, "--repin", "The test split was withdrawn")
    assert user.folder("ours") == partial
    user.run("verify")


def test_a_copy_with_a_further_file_does_not_pass_for_the_local_folder(user, local, lay_out, files):
    larger = lay_out(files | {"new.csv": b"id\n1\n"}, "larger")
    assert found(user.json("adopt", "ours", larger, status=1)) == [("extra", "new.csv")]


def test_names_in_a_confidential_folder_stay_out_of_the_log(user, lay_out):
    folder = lay_out({"patient-4711.csv": b"id\n1\n", "patient-4712.csv": b"id\n2\n"})
    user.run("add", "ours", folder, "--terms", "confidential")
    user.run("fetch", "ours")
    user.run("path", "ours", "patient-4711", "--use", "train")
    user.run("path", "ours", "patient-4711", "--use", "online-service", status=3)
    flip_byte(folder / "patient-4712.csv")
    user.run("verify", status=1)
    user.run("fetch", "ours", "--repin", "Corrected")
    events = user.events()
    assert len(events) == 5
    assert "patient-" not in str(events)


def test_pipes_and_broken_links_are_named_and_hang_nothing(user, lay_out, posix):
    folder = lay_out()
    os.mkfifo(folder / "pipe")
    (folder / "dangling").symlink_to("nowhere")
    (folder / "itself").symlink_to("itself")
    (folder / "circle").symlink_to(folder)
    user.run("add", "ours", folder, "--terms", "MIT")
    unreadable = [("unreadable", name) for name in ("dangling", "itself", "pipe")]
    assert sorted(found(user.json("fetch", "ours", status=1))) == unreadable


def test_a_name_that_is_not_text_is_refused_by_name(user, lay_out):
    folder = lay_out()
    try:
        (folder / os.fsdecode(b"caf\xe9.csv")).write_text("id\n")
    except (OSError, UnicodeError):
        pytest.skip("this file system takes only valid names")
    user.run("add", "ours", folder, "--terms", "MIT")
    assert "caf\\xe9.csv" in user.run("fetch", "ours", status=2).err


def test_an_unreadable_folder_beside_the_data_does_not_stop_an_adoption(user, publish, lay_out, shut_out):
    publish()
    folder = lay_out()
    (folder / "private").mkdir()
    shut_out()
    user.run("adopt", "cases", folder)
    user.run("verify")


def test_a_folder_that_cannot_be_listed_is_a_finding_and_never_a_pass(user, local, shut_out):
    (local / "private").mkdir()
    shut_out()
    assert found(user.json("verify", status=1)) == [("unreadable", "private")]


def test_adopt_finds_the_files_under_wgets_folders_and_copies_nothing(
    user, server, publish, lay_out, files, snapshot
):
    publish()
    nested = {f"data.example.org/pub/cases/{path}": content for path, content in files.items()}
    top = lay_out(nested | {"data.example.org/pub/cases/index.html": b"<html>", "old/train.csv": b"id\n"})
    before = snapshot(top)
    user.run("adopt", "cases", top)
    user.run("verify")
    user.run("fetch", "cases")
    assert user.folder("cases") == top / "data.example.org/pub/cases"
    assert (snapshot(top), server.requests, list(user.home.glob("data/*/*/*"))) == (before, [], [])
    assert "supplied by the user" in user.events()[0]["summary"]


def test_an_adopted_copy_is_held_to_the_pins(user, publish, lay_out, files, snapshot):
    publish()
    folder = lay_out(files | {"test.csv": files["test.csv"].replace(b"\n", b"\r\n")})
    before = snapshot(folder)
    assert "line ends" in user.run("adopt", "cases", folder, status=1).err
    assert user.json("show", "cases")["files"] == []
    user.run("adopt", "cases", folder, "--repin", "Checked out on Windows")
    assert snapshot(folder) == before
    assert "repinned" in user.json("show", "cases")["flags"]


def test_fetch_never_mends_an_adopted_folder(user, server, publish, lay_out, snapshot):
    publish()
    folder = lay_out()
    user.run("adopt", "cases", folder)
    flip_byte(folder / "train.csv")
    (folder / "test.csv").unlink()
    before = snapshot(folder)
    user.run("fetch", "cases", status=1)
    assert (snapshot(folder), server.requests) == (before, [])


def test_the_rest_of_a_part_that_was_adopted_is_fetched_elsewhere(user, publish, lay_out, files, snapshot):
    publish()
    folder = lay_out({"train.csv": files["train.csv"]})
    before = snapshot(folder)
    assert found(user.json("adopt", "cases", folder, status=1)) == [("missing", "test.csv")]
    user.run("fetch", "cases")
    user.run("verify")
    assert snapshot(folder) == before
    assert user.run("path", "cases", "test").out.startswith(str(user.home))
    assert "1 file" in user.run("path", "cases").err


def test_an_incomplete_copy_does_not_displace_a_whole_one(user, held, lay_out, files, snapshot):
    before = snapshot(held)
    user.run("adopt", "cases", lay_out({"train.csv": files["train.csv"]}), status=1)
    assert (user.folder("cases"), snapshot(held)) == (held, before)
    user.run("verify")


def test_a_folder_of_links_to_the_held_copy_does_not_displace_it(user, held, tmp_path, posix):
    for file in held.iterdir():
        (tmp_path / file.name).symlink_to(file)
    assert "link" in user.run("adopt", "cases", tmp_path, status=2).err
    user.run("verify")


def test_adopting_its_own_folder_is_the_way_back_from_a_lost_manifest(user, server, held):
    for name in ("manifest.db", "keys.json"):
        (user.home / name).unlink()
    user.run("adopt", "cases", held)
    user.run("verify")
    assert server.requests == []


def test_a_wrong_path_records_nothing(user, publish, tmp_path, lay_out):
    publish()
    (tmp_path / "empty").mkdir()
    for path in (tmp_path / "absent", tmp_path / "empty", "~nobody-at-all/data"):
        assert "Nothing was recorded" in user.run("adopt", "cases", path, status=2).err
    user.run("adopt", "cases", lay_out({"other.txt": b"x"}), status=1)
    assert user.json("list", "--held")["datasets"] == []


def test_a_local_folder_that_is_gone_is_reported(user, local):
    shutil.rmtree(local)
    assert str(local) in user.run("fetch", "ours", status=2).err
    assert {kind for kind, _ in found(user.json("verify", status=1))} == {"missing"}


def test_a_fetch_of_many_datasets_does_not_compare_all_held_files_for_each(user, tmp_path, monkeypatch):
    names = [f"set{number}" for number in range(12)]
    for name in names:
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.csv").write_text(f"id,name\n1,the rows of {name}\n")
        user.run("add", name, tmp_path / name, "--terms", "MIT")
    monkeypatch.setattr("datamgr.workspace.Twins", compared := Mock(wraps=Twins))
    user.run("fetch", *names)
    assert 0 < compared.call_count < 4


def test_the_log_names_no_file_of_a_copy_that_only_its_twin_restricts(user, tmp_path):
    for name, terms in (("closed", "unstated"), ("mislabelled", "MIT")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "zebedee.bin").write_text("the same made-up bytes in both")
        user.run("add", name, tmp_path / name, "--terms", terms)
        user.run("fetch", name)
    (tmp_path / "mislabelled" / "zebedee.bin").unlink()
    assert "zebedee" in user.run("verify", "mislabelled", status=1).text
    assert "zebedee" not in repr(user.json("log"))
