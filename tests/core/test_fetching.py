import gzip
import hashlib
import re
import shutil
from datetime import UTC, datetime

import pytest

from support import flip_byte

LOGIN_PAGE = b'<!DOCTYPE html><html><title>Sign in</title><input type="password"></html>'
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12\n"
CUT_GZIP = gzip.compress(b"id\n" + b"".join(b"%d\n" % n for n in range(5000)), mtime=0)[:-500]
CHANGED = b"id,text\n1,other\n"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def test_a_fetch_records_address_size_hash_time_and_rows(user, server, publish, files):
    publish()
    assert user.json("show", "cases")["held"] is False
    before = datetime.now(UTC).replace(microsecond=0)
    user.run("fetch", "cases")
    shown = user.json("show", "cases")
    assert shown["held"] is True
    assert {f["path"]: (f["bytes"], f["sha256"], f["url"], f["evidence"]) for f in shown["files"]} == {
        path: (len(content), sha256(content), server.url_of(f"cases/{path}"), "stated")
        for path, content in files.items()
    }
    assert all(datetime.fromisoformat(file["accessed_at"]) >= before for file in shown["files"])
    assert {table["name"]: table["rows"] for table in shown["tables"]} == {"train": 3, "test": 1}
    assert user.run("path", "cases").out == f"{user.home / 'data' / 'cases' / '1'}\n"
    assert user.events()[-1]["detail"]["recipe_sha256"] == shown["recipe_sha256"]


def test_a_rewrite_is_recorded_beside_the_address(user, server, files):
    server.files.update(files)
    user.rewrite("https://data.example.org/", f"{server.url}/")
    user.run("add", "cases", "https://data.example.org/train.csv", "--terms", "MIT")
    user.run("fetch", "cases")
    (file,) = user.json("show", "cases")["files"]
    assert (file["url"], file["requested_url"], file["evidence"]) == (
        "https://data.example.org/train.csv",
        server.url_of("train.csv"),
        "first-seen",
    )


@pytest.mark.parametrize("pinned", [True, False])
def test_what_is_held_and_intact_costs_no_request(user, server, publish, pinned):
    publish(pinned=pinned)
    user.run("fetch", "cases")
    server.requests.clear()
    assert "nothing to download" in user.run("fetch", "cases").out
    assert server.requests == []


NOT_DATA = pytest.mark.parametrize(
    ("path", "arrives", "named"),
    [("a.csv", LOGIN_PAGE, "login page"), ("a.csv", POINTER, "LFS pointer"), ("a.csv.gz", CUT_GZIP, "cut")],
    ids=["page", "pointer", "cut"],
)


@NOT_DATA
def test_pinned_bytes_are_held_whatever_they_look_like(user, publish, path, arrives, named):
    publish(files={path: arrives}, pinned=True)
    assert named in user.run("fetch", "cases").err
    assert [table["rows"] for table in user.json("show", "cases")["tables"]] == [None]


@NOT_DATA
def test_what_is_not_data_is_never_stored_even_if_repinned(user, publish, quarantined, path, arrives, named):
    publish(files={path: arrives}, pinned=False)
    for flags in ([], ["--repin", "I am sure"]):
        assert named in user.run("fetch", "cases", *flags, status=5).err
    assert user.json("show", "cases")["files"] == []
    assert not list(user.home.glob("data/cases/*/*"))
    assert quarantined() == [arrives]


def test_a_page_in_place_of_a_pinned_file_is_called_a_page_and_not_a_mismatch(user, server, publish):
    publish()
    server.files["cases/train.csv"] = LOGIN_PAGE
    told = user.run("fetch", "cases", status=5).err
    assert "login page" in told
    assert "--repin" not in told


@pytest.mark.parametrize("pinned", [True, False])
def test_a_body_that_is_always_cut_is_not_stored(user, server, publish, pinned):
    publish(pinned=pinned)
    server.ranges = False
    server.cut("cases/train.csv", after=16, times=None)
    assert "train.csv" in user.run("fetch", "cases", status=5).err
    shown = user.json("show", "cases")
    assert (shown["held"], [file["path"] for file in shown["files"]]) == (False, ["test.csv"])
    assert user.events()[-1]["outcome"] == "failed"
    assert [f["kind"] for f in user.json("verify", status=1)["findings"]] == ["incomplete"]


@pytest.mark.parametrize(("arrives", "told"), [(b"", "is empty"), (b"Quota exceeded", "has no rows")])
def test_an_empty_download_that_nothing_confirms_is_pointed_out(user, publish, arrives, told):
    publish(files={"a.csv": arrives}, pinned=False)
    assert f"a.csv {told}" in user.run("fetch", "cases").err


def test_an_empty_file_that_is_pinned_as_such_is_held(user, publish):
    publish(files={"a.csv": b""})
    assert "is empty" not in user.run("fetch", "cases").err
    user.run("verify")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda content: content.replace(b"\n", b"\r\n"), "line ends"),
        (lambda content: content[:16], "truncated"),
        (lambda content: content.replace(b"alpha", b"omega"), "upstream"),
    ],
)
def test_a_mismatch_gives_both_hashes_and_the_cause_and_keeps_the_bytes(
    user, server, publish, files, quarantined, spoil, cause
):
    publish()
    server.files["cases/train.csv"] = arrived = spoil(files["train.csv"])
    told = user.run("fetch", "cases", status=1).err
    assert all(words in told for words in (sha256(files["train.csv"]), sha256(arrived), cause, "--repin"))
    assert quarantined() == [arrived]
    assert not (user.folder("cases") / "train.csv").exists()
    assert user.events()[-1]["outcome"] == "finding"


def test_a_repin_takes_hash_and_rows_and_shows_from_then_on(user, server, publish, files):
    publish()
    manifest = user.home / "catalog/manifests/cases.toml"
    manifest.write_text('tables = [{ name = "train", rows = 3 }]\n' + manifest.read_text())
    server.files["cases/train.csv"] = CHANGED
    user.run("fetch", "cases", "--repin", "  ", status=2)
    assert "Warning" not in user.run("fetch", "cases", "--repin", "Erratum").err
    shown = user.json("show", "cases")
    (repin,) = shown["repins"]
    assert (repin["was"], repin["sha256"]) == (sha256(files["train.csv"]), sha256(CHANGED))
    assert {table["name"]: table["rows"] for table in shown["tables"]}["train"] == 1
    assert "Erratum" in user.run("show", "cases").out
    assert all("repinned" in user.run(command).out for command in ("list", "verify", "log"))

    (user.folder("cases") / "train.csv").unlink()
    server.files["cases/train.csv"] = CHANGED + b"2,again\n"
    assert "your own pin" in user.run("fetch", "cases", status=1).err


def test_a_repin_lapses_when_the_pinned_bytes_come_back(user, server, publish, files):
    publish()
    server.files["cases/train.csv"] = CHANGED
    user.run("fetch", "cases", "--repin", "Erratum")
    server.files["cases/train.csv"] = files["train.csv"]
    user.run("fetch", "cases", "--refresh")
    assert user.json("show", "cases")["repins"] == []


def test_a_mended_pin_takes_the_bytes_from_quarantine_without_a_download(user, server, publish, files):
    publish()
    server.files["cases/train.csv"] = CHANGED
    user.run("fetch", "cases", status=1)
    manifest = user.home / "catalog/manifests/cases.toml"
    manifest.write_text(manifest.read_text().replace(sha256(files["train.csv"]), sha256(CHANGED)))
    server.requests.clear()
    user.run("fetch", "cases")
    assert server.requests == []


def test_a_first_seen_hash_binds_later_downloads(user, server, publish, files):
    publish(pinned=False)
    user.run("fetch", "cases")
    server.files["cases/train.csv"] = CHANGED
    assert "as first recorded" in user.run("fetch", "cases", "--refresh", status=1).err
    assert (user.folder("cases") / "train.csv").read_bytes() == files["train.csv"]


@pytest.mark.parametrize(("pinned", "status"), [(True, 0), (False, 1)])
def test_a_wrong_count_is_a_warning_only_where_the_hash_matches(user, publish, pinned, status):
    publish(pinned=pinned)
    manifest = user.home / "catalog/manifests/cases.toml"
    rest = manifest.read_text() if pinned else 'name = "cases"'
    user.write("manifests/cases.toml", 'tables = [{ name = "train", rows = 4 }]\n' + rest)
    assert "3 rows, where 4 were expected" in user.run("fetch", "cases", status=status).err
    assert user.json("show", "cases")["held"] is pinned


def test_changed_and_missing_files_are_restored_and_that_is_logged(user, held, files, quarantined):
    flip_byte(held / "train.csv")
    spoiled = (held / "train.csv").read_bytes()
    (held / "test.csv").unlink()
    (held / "mine.txt").write_text("notes")
    assert sorted(user.json("fetch", "cases")["datasets"][0]["restored"]) == sorted(files)
    assert {file.name: file.read_bytes() for file in held.iterdir()} == files | {"mine.txt": b"notes"}
    assert quarantined() == [spoiled]
    assert "restored 2 files" in user.events()[-1]["summary"]


def test_a_deleted_folder_and_a_folder_in_a_files_place_are_restored(user, held):
    shutil.rmtree(held)
    user.run("path", "cases", status=1)
    user.run("fetch", "cases")
    (held / "test.csv").unlink()
    (held / "test.csv").mkdir()
    user.run("fetch", "cases")
    user.run("verify")


def test_one_dataset_failing_does_not_stop_the_next(user, server, publish):
    publish("gone")
    publish("cases")
    del server.files["gone/train.csv"]
    report = user.json("fetch", "gone", "cases", status=5)
    assert [(d["name"], d["held"]) for d in report["datasets"]] == [("gone", False), ("cases", True)]


def test_a_copy_that_lacks_only_its_licence_is_called_incomplete(user, server, publish):
    publish(pinned=False)
    recipe = user.home / "catalog/recipes/cases.toml"
    files = f'{{ url = "{server.url_of("cases/train.csv")}" }}'
    files += f', {{ url = "{server.url_of("cases/LICENSE")}", licence = true }}'
    recipe.write_text(f'name = "cases"\nterms = "MIT"\n[[sources]]\nkind = "url"\nfiles = [{files}]\n')
    assert "cases: incomplete" in user.run("fetch", "cases", status=5).out


def test_a_mistyped_name_stops_the_call_before_any_request(user, server, publish):
    publish()
    assert "Did you mean 'pubmedqa'" in user.run("fetch", "cases", "pubmedq", status=2).err
    assert server.requests == []


def test_include_takes_a_part_and_a_later_fetch_takes_the_rest(user, server, publish):
    publish()
    assert "Did you mean" in user.run("fetch", "cases", "--include", "trian.csv", status=2).err
    user.run("fetch", "cases", "--include", "TR*")
    assert not server.requests_for("cases/test.csv")
    assert "a part: 1 of 2 files" in user.run("verify").out
    user.run("fetch", "cases", "--repair")
    assert not server.requests_for("cases/test.csv")
    assert user.json("fetch", "cases")["datasets"][0]["downloaded"] == 1
    assert user.json("show", "cases")["include"] is None


def test_a_part_of_what_is_held_whole_leaves_it_whole(user, held):
    user.run("fetch", "cases", "--include", "test.csv")
    shown = user.json("show", "cases")
    assert (shown["held"], shown["include"], shown["file_count"]) == (True, None, 2)


@pytest.fixture
def mirrored(user, server, held):
    server.files.update({"mirror/one.csv": CHANGED, "mirror/two.csv": CHANGED + b"2,more\n"})
    addresses = ", ".join(f'{{ url = "{server.url_of(f"mirror/{n}.csv")}" }}' for n in ("one", "two"))
    recipe = user.home / "catalog/recipes/cases.toml"
    official = ", ".join(f'{{ url = "{url}" }}' for url in re.findall(r'url = "(.*?)"', recipe.read_text()))
    recipe.write_text(
        f'name = "cases"\nterms = "MIT"\n[[sources]]\nkind = "url"\nfiles = [{official}]\n'
        f'[[sources]]\nid = "copy"\nrole = "third-party-mirror"\nkind = "url"\nfiles = [{addresses}]\n'
    )
    return held


def test_switching_source_replaces_the_copy_and_says_where_the_old_one_went(user, server, mirrored, files):
    assert "quarantine" in user.run("fetch", "cases", "--source", "copy").err
    assert sorted(file.name for file in mirrored.iterdir()) == ["one.csv", "two.csv"]
    assert "third party mirror copy" in user.run("verify").out
    server.requests.clear()
    user.run("fetch", "cases")
    assert {file.name: file.read_bytes() for file in mirrored.iterdir()} == files
    assert server.requests == []


def test_a_switch_that_fails_leaves_the_held_copy(user, server, mirrored, snapshot):
    before = snapshot(mirrored)
    del server.files["mirror/two.csv"]
    assert "was held stays" in user.run("fetch", "cases", "--source", "copy", status=5).out
    assert snapshot(mirrored) == before
    assert user.json("show", "cases")["source"] == "official"
    user.run("verify")


def test_a_mirror_is_offered_and_never_taken_unasked(user, server, mirrored):
    (mirrored / "test.csv").unlink()
    del server.files["cases/test.csv"]
    assert "--source copy" in user.run("fetch", "cases", status=5).err
    assert not server.requests_for("mirror/one.csv")
    assert "Did you mean 'copy'" in user.run("fetch", "cases", "--source", "cpy", status=2).err


def test_restricted_data_and_the_store_are_owner_only(user, server, publish, posix):
    publish(terms="confidential")
    server.corrupt("cases/test.csv", times=None)
    user.run("fetch", "cases", status=1)
    made = [path for path in user.home.rglob("*") if path.name != "config.toml"]
    assert {"train.csv", "quarantine", "manifest.db", "keys.json"} <= {path.name for path in made}
    assert [path for path in made if path.stat().st_mode & 0o077] == []
