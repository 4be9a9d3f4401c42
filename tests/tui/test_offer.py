import pytest

from datamgr.errors import LoginNeededError, NotAcceptedError
from datamgr.operations.fetch import fetch
from datamgr.operations.offer import MOST_PARTS, offer


@pytest.fixture
def workspace(user, physionet, monkeypatch):
    for name, value in physionet.environment.items():
        monkeypatch.setenv(name, value)
    with user.workspace() as opened:
        yield opened


def test_nothing_is_asked_before_the_terms_are_accepted(workspace, physionet):
    with pytest.raises(NotAcceptedError):
        offer(workspace, "ward")
    assert not physionet.requests


def test_a_missing_login_is_named_and_is_no_refusal_on_record(user, physionet):
    user.accept("ward")
    with user.workspace() as workspace, pytest.raises(LoginNeededError) as needed:
        offer(workspace, "ward")
    assert needed.value.service == "physionet"
    assert [event["action"] for event in user.events()] == ["accept"]


def test_too_many_files_are_offered_by_folder_and_the_held_part_is_remembered(user, workspace, physionet):
    files = {f"many/{n}.txt": b"x" for n in range(MOST_PARTS + 1)} | {"few/a.txt": b"ab", "few/b.txt": b"c"}
    physionet.publish("ward-notes", "1.0", files)
    user.accept("ward")
    offered = offer(workspace, "ward")
    assert {part.label: part.files for part in offered.parts} == {"few/": 2, "many/": MOST_PARTS + 1}
    assert not offered.options(["few/", "many/"]).include

    fetch(workspace, ["ward"], offered.options(["few/"])).raise_if_failed()
    again = {part.label: (part.held, part.wanted) for part in offer(workspace, "ward").parts}
    assert again == {"few/": (True, True), "many/": (False, False)}


def test_what_a_parent_must_supply_is_counted_until_it_is_held(user, publish):
    publish("base", files={"notes.csv": b"id\n1\n", "other.csv": b"id\n2\n"})
    publish("child", files={"q.csv": b"id\n1\n2\n"}, parents=[{"name": "base", "needs": ["notes.csv"]}])
    with user.workspace() as workspace:
        wanted = offer(workspace, "child").to_download(["q.csv"])
        assert [(part.label, part.bytes) for part in wanted] == [("q.csv", 7), ("base: notes.csv", 5)]
        user.run("fetch", "base")
        assert not offer(workspace, "child").parents
