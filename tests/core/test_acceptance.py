from datetime import UTC, datetime, timedelta

import pytest

import datamgr


@pytest.fixture
def gated(publish, agreement):
    publish(terms="dua")


@pytest.fixture
def accepted(user, gated):
    user.accept("cases", "--expires", "2999-01-01")
    user.run("fetch", "cases")


def assert_blocked(user, why):
    for command in ("fetch", "path"):
        assert why in user.run(command, "cases", status=3).err
    with pytest.raises(datamgr.NotAcceptedError, match=why):
        datamgr.load("cases", "train")


def test_with_no_terminal_nothing_is_asked_or_requested_and_the_refusal_is_logged(
    user, server, publish, gated, lay_out
):
    publish("open")
    told = user.run("fetch", "open", "cases", status=3, input="y\nSomebody\nResearch\n\n\n").err
    assert "datamgr accept cases@1 --by NAME --purpose TEXT" in told
    assert server.requests == []
    user.run("adopt", "cases", lay_out(), status=3)
    assert [(e["action"], e["outcome"]) for e in user.events()] == [
        ("fetch", "refused"),
        ("adopt", "refused"),
    ]


def test_at_a_terminal_the_terms_are_shown_and_accepted_before_the_first_request(user, gated, converse):
    answers = {
        "Do you accept": "y\n",
        "Your name": "Lab manager\n",
        "Purpose": "Evaluación\n",
        "Reference": "IRB-7\n",
        "Expires": "soon\n",
        "is not a date": "2999-06-30\n",
    }
    status, screen = converse(["fetch", "cases"], answers)
    assert status == 0, screen
    assert screen.index("Research only.") < screen.index("Do you accept")
    shown = user.json("show", "cases")
    (given,) = shown["acceptances"]
    assert shown["held"]
    assert [given[key] for key in ("by", "purpose", "reference", "expires")] == [
        "Lab manager",
        "Evaluación",
        "IRB-7",
        "2999-06-30",
    ]


@pytest.mark.parametrize(("answer", "expected"), [("\n", 3), ("\x04", 130)], ids=["default", "ctrl-d"])
def test_at_a_terminal_only_a_yes_accepts(user, server, gated, converse, answer, expected):
    status, screen = converse(["fetch", "cases"], {"Do you accept": answer})
    assert (status, server.requests) == (expected, []), screen
    assert user.json("show", "cases")["acceptances"] == []


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ([], "--by"),
        (["--by", "Lab manager"], "--purpose"),
        (["--by", " ", "--purpose", "Testing"], "--by"),
        (["--by", "Lab manager", "--purpose", "x" * 10_001], "--purpose"),
        (["--by", "Lab manager", "--purpose", "Testing", "--expires", "01/02/2999"], "could be"),
        (["--by", "Lab manager", "--purpose", "Testing", "--expires", "2999-02-30"], "not a date"),
    ],
)
def test_an_incomplete_acceptance_names_what_it_needs(user, gated, flags, named):
    assert named in user.run("accept", "cases", *flags, status=2).err
    assert user.json("show", "cases")["acceptance"] == "missing"


@pytest.mark.parametrize("typed", ["2999-06-30", "30/06/2999", "6/30/2999", "30 June 2999", "Jun 30th, 2999"])
def test_an_expiry_may_be_spelled_in_any_clear_way(user, gated, typed):
    assert user.accept("cases", "--expires", typed, "--json").json["acceptance"]["expires"] == "2999-06-30"


def test_an_acceptance_holds_through_its_last_day_and_then_blocks(user, accepted, monkeypatch):
    last_moment = datetime(2999, 1, 1, 23, 59, 59, tzinfo=UTC)
    monkeypatch.setattr("datamgr.workspace.now", lambda: last_moment)
    user.run("path", "cases")
    last_moment += timedelta(seconds=1)
    assert_blocked(user, "expired on 2999-01-01")
    assert [finding["kind"] for finding in user.json("verify", status=1)["findings"]] == ["expired"]
    user.accept("cases")
    user.run("verify")
    assert len(user.json("show", "cases")["acceptances"]) == 2


@pytest.mark.parametrize("change", [{"version": "2"}, {"train": "forbidden"}])
def test_changed_terms_need_a_new_acceptance(user, accepted, agreement, change):
    agreement(**change)
    assert_blocked(user, "terms have changed")
    assert [finding["kind"] for finding in user.json("verify", status=1)["findings"]] == ["terms-changed"]
    user.accept("cases")
    user.run("path", "cases")


def test_mending_a_typo_voids_nothing(user, accepted, agreement):
    agreement(summary="For research only.", title="Data use agreement")
    assert user.json("show", "cases")["acceptance"] == "accepted"
    user.run("verify")


def test_a_parents_terms_need_accepting_for_the_child(user, gated, lay_out):
    user.run("add", "labels", lay_out({"labels.csv": b"id\n1\n"}), "--terms", "MIT", "--parent", "cases")
    user.run("fetch", "labels", status=3)
    user.accept("cases")
    user.run("fetch", "labels")
    assert user.json("show", "labels")["permissions"]["redistribute"]["verdict"] == "forbidden"


def test_an_acceptance_for_adoption_only_permits_no_download(user, server, gated, lay_out):
    user.accept("cases", "--adopt-only")
    user.run("fetch", "cases", status=3)
    assert server.requests == []
    user.run("adopt", "cases", lay_out())


def test_a_changed_licence_text_is_a_finding_until_accepted(user, server, files):
    server.files.update(files | {"LICENSE": b"Free for all.\r\n"})
    listed = [{"url": server.url_of("train.csv")}, {"url": server.url_of("LICENSE"), "licence": True}]
    user.write("recipes/a.toml", {"name": "a", "terms": "MIT", "sources": [{"kind": "url", "files": listed}]})
    user.run("fetch", "a")
    server.files["LICENSE"] = b"No longer free.\n"
    assert "licence text has changed" in user.run("fetch", "a", "--refresh", status=1).err
    assert [finding["kind"] for finding in user.json("verify", status=1)["findings"]] == ["licence-changed"]
    texts = [document["text"] for document in user.json("show", "a")["documents"]]
    assert texts == ["Free for all.\r\n", "No longer free.\n"]
    assert "No longer free." in user.run("show", "a", "--licence").out
    user.accept("a")
    user.run("verify")
