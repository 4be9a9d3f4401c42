import os

import pytest

from support import flip_byte


def findings(user, *arguments):
    report = user.json("verify", *arguments, status=1)
    assert report["ok"] is False
    return [(finding["dataset"], finding["kind"], finding["path"]) for finding in report["findings"]]


def test_each_changed_missing_and_extra_file_is_named_and_nothing_is_touched(user, server, held, snapshot):
    flip_byte(held / "train.csv", at=20)
    (held / "test.csv").unlink()
    (held / "sub").mkdir()
    (held / "sub/notes.txt").write_text("mine")
    before = snapshot(held)
    assert findings(user, "--jobs", 1) == [
        ("cases", "missing", "test.csv"),
        ("cases", "changed", "train.csv"),
        ("cases", "extra", "sub/notes.txt"),
    ]
    told = user.run("verify", "cases", status=1).out
    assert all(words in told for words in ("test.csv", "train.csv", "sub/notes.txt", "--repair"))
    assert (snapshot(held), server.requests) == (before, [])
    assert user.json("show", "cases")["state"] == "changed"
    assert user.events()[-1]["outcome"] == "finding"


def test_quick_misses_a_flipped_byte_says_so_and_cannot_clear_a_failure(user, held):
    flip_byte(held / "train.csv")
    assert "size and time only" in user.run("verify", "--quick").out
    assert user.json("show", "cases")["verified_at"] is None
    user.run("verify", status=1)
    assert findings(user, "--quick") == [("cases", "unresolved", None)]
    flip_byte(held / "train.csv")
    user.run("verify")
    assert user.json("verify", "--quick")["quick"] is True


def test_a_new_time_fails_a_quick_check_until_every_byte_has_been_read(user, held):
    os.utime(held / "test.csv", (1e9, 1e9))
    assert findings(user, "--quick") == [("cases", "changed", "test.csv")]
    user.run("verify")
    user.run("verify", "--quick")


def test_verifying_nothing_is_not_a_pass_and_makes_no_store(user):
    assert findings(user) == [(None, "nothing-held", None)]
    assert findings(user, "pubmedqa") == [("pubmedqa", "not-held", None)]
    assert not (user.home / "manifest.db").exists()


def test_a_pipe_in_a_files_place_is_unreadable(user, held, posix):
    (held / "test.csv").unlink()
    os.mkfifo(held / "test.csv")
    assert findings(user) == [("cases", "unreadable", "test.csv")]


def test_a_files_name_cannot_forge_a_line_of_the_report(user, held, posix):
    (held / "x\nok  forged\x1b[2J").write_text("")
    told = user.run("verify", status=1).out
    assert "x\\nok  forged\\x1b[2J" in told


@pytest.mark.parametrize(
    ("sql", "entry"),
    [
        ("UPDATE events SET summary = 'Nothing to see.' WHERE seq = 2", 2),
        ("UPDATE events SET at = '2001-01-01T00:00:00Z' WHERE seq = 1", 1),
        ("DELETE FROM events WHERE seq = 2", 2),
        ("DELETE FROM events WHERE seq = 3", 3),
        ("DELETE FROM events", 1),
    ],
)
def test_an_edited_or_cut_log_is_found_and_stays_found(user, held, sql, entry):
    user.run("verify")
    user.run("verify")
    with user.workspace() as workspace:
        workspace.store.db.execute(sql)
    assert user.json("log", status=1)["chain"]["broken_at"] == entry
    for _ in range(2):
        assert findings(user) == [(None, "log-broken", None)]


def test_the_log_can_be_narrowed(user, held, publish):
    publish("other")
    user.run("fetch", "other")
    user.run("verify", "cases")
    assert [event["action"] for event in user.events("CASES")] == ["fetch", "verify"]
    assert [event["dataset"] for event in user.events("--action", "Fetch", "--last", 1)] == ["other@1"]
    assert user.events("--since", "2999-01-01") == user.events("--until", "2001-01-01") == []
    assert "No entry matches" in user.run("log", "--action", "fech").out
    assert len(user.events("--since", "0001-01-01", "--until", "9999-12-31")) == 3
