import threading
from collections import defaultdict

import pytest
from textual.binding import Binding
from textual.events import Key

from datamgr.display.terms import QUESTIONS
from datamgr.operations import incidents
from datamgr.tui.app import PAGES, DatamgrApp, _page_class
from datamgr.tui.flows.actions import ACTIONS


async def find(ui, words, shown):
    await ui.press("ctrl+p")
    await ui.type(words, then=shown)
    await ui.until(lambda: "Theme" not in ui.text and ui.app.screen.query_one("CommandList").highlighted == 0)
    await ui.press("enter")


def test_no_key_has_two_meanings():
    meanings = defaultdict(set, {key: {action.title} for key, action in ACTIONS.items()})
    for node in (DatamgrApp, *map(_page_class, PAGES)):
        for binding in Binding.make_bindings(node.BINDINGS):
            meanings[binding.key].update(filter(None, [binding.description]))
    assert {key: titles for key, titles in meanings.items() if len(titles) > 1} == {}


async def test_a_dataset_is_added_and_a_permission_recorded_and_withdrawn(tui, user, tmp_path):
    (folder := tmp_path / "my labels").mkdir()
    (letter := tmp_path / "letter.txt").write_text("You may.")
    async with tui() as ui:
        await ui.press("+", then="Made from")
        await ui.type("labels", "enter")
        await ui.type(str(folder), "enter")
        await ui.type("unstated", "enter", "enter", then="labels is in your catalog")
        await ui.close()
        await ui.sees("labels@1 ─", *QUESTIONS.values())
        await ui.press("P", then="Given by")
        for answer in ("train", str(letter), "The [b]owner", "", "soon"):
            await ui.type(answer, "enter")
        await ui.sees("is not a date")
        await ui.press("n", then="The [b]owner")
        await ui.press("down", "down", "down")
        await ui.type("2999-01-01", "enter", then="The permission is on record")
        user.run("check", "labels", "--use", "train")
        await ui.close()
        await ui.press("W", then="End a written permission")
        await ui.type("train", "enter")
        await ui.type("Asked to", "enter", then="train is unclear")


async def test_an_incident_is_opened_reached_from_its_finding_noted_and_closed(tui, user, publish):
    publish("letters", "confidential")
    user.run("fetch", "letters")
    async with tui() as ui:
        await ui.press("!", then="What happened")
        await ui.type("Mailed [/b]out", "enter", then="The incident is on record")
        await ui.close()
        await ui.sees("1 needs attention", "1 incident (1 open)")
        await find(ui, "incidents", "On the runs page")
        await ui.sees("Mailed [/b]out", "Opened")
        for key, answer, done in [
            ("N", "Told the ward", "note is on record"),
            ("E", "Recalled", "is closed"),
        ]:
            await ui.press(key, then="(esc)")
            await ui.type(answer, "enter", then=done)
            await ui.close()
    [incident] = user.json("incident", "list")["incidents"]
    assert (incident["notes"][0]["text"], incident["closed"]["text"]) == ("Told the ward", "Recalled")


async def test_a_finding_leads_to_its_cure_and_a_removed_dataset_follows_the_held(tui, user, publish):
    publish("x-gone")
    publish("y-held", "unstated")
    user.run("fetch", "x-gone", "y-held")
    user.run("remove", "x-gone", "--yes")
    async with tui() as ui:
        assert [line.split()[:2] for line in ui.lines[2:4]] == [["y-held", "verified"], ["x-gone", "removed"]]
        await ui.press("H", then="What is or was held")
        assert len(ui.app.screen.table.items) == 2
        await ui.press("3", then="Review")
        grid = ui.app.screen.records.grid
        grid.move_cursor(row=[one.kind for one in grid.items].index("unclear-terms"))
        await ui.press("n")
        await ui.sees("Record a permission", "y-held@1")


async def test_a_run_and_its_copy_are_listed_and_more_are_looked_for(tui, user, publish, tmp_path):
    files = publish("letters", "confidential")
    user.run("fetch", "letters")
    user.run("run", "--reads", "letters", "--label", "First [/b]try", "--", "true")
    (folder := tmp_path / "project").mkdir()
    (folder / "stray.csv").write_bytes(files["test.csv"])
    async with tui((160, 45)) as ui:
        await find(ui, "runs", "Runs, copies")
        await ui.sees("Outcome", "First [/b]try")
        await ui.press("l", then="Only known copies")
        await ui.press("C", then="besides tools' caches")
        await ui.type("letters", "down")
        await ui.type(str(folder), "enter", then="1 file known to be a copy")
        await ui.close()
        await ui.sees("stray.csv")
        assert files["test.csv"].decode().splitlines()[1][5:25] not in ui.text


@pytest.mark.parametrize("between", ["tab", "enter"])
async def test_keys_that_arrive_in_one_burst_go_to_their_own_fields(tui, user, tmp_path, between):
    (folder := tmp_path / "labels").mkdir()
    async with tui() as ui:
        await ui.press("+", then="Add (ctrl+s)")
        for key in [*"labels", between, *str(folder), between, *"MIT", "ctrl+s"]:
            ui.app.post_message(Key(key, key if len(key) == 1 else None))
        await ui.sees("labels is in your catalog")
        await ui.close()
        await ui.until(lambda: ui.app.screen.grid.about == {"dataset": "labels@1"})
    recipe = next(user.home.rglob("recipes/labels*.toml")).read_text()
    assert str(folder) in recipe
    assert "MIT" in recipe


async def test_removed_data_stops_living_on_once_its_copy_is_deleted(tui, user, publish, tmp_path):
    files = publish("letters", "confidential")
    user.run("fetch", "letters")
    (folder := tmp_path / "project").mkdir()
    (folder / "stray.csv").write_bytes(files["test.csv"])
    user.run("copies", "letters", folder, status=1)
    user.run("remove", "letters", "--yes")
    async with tui() as ui:
        await ui.press("3", then="Removed data lives on")
        (folder / "stray.csv").unlink()
        await ui.press("3")
        await ui.until(lambda: "Removed data lives on" not in ui.text)


async def test_a_second_answer_to_a_form_is_not_dropped_while_the_first_runs(tui, user, publish, monkeypatch):
    publish("letters")
    user.run("fetch", "letters")
    both, open_incident = threading.Barrier(2), incidents.open_incident

    def slowly(*arguments, **named):
        both.wait(60)
        return open_incident(*arguments, **named)

    monkeypatch.setattr(incidents, "open_incident", slowly)
    async with tui() as ui:
        await ui.press("!", then="What happened")
        await ui.type("The first", "enter", then="Keep running")
        await ui.close()
        await ui.press("!", then="What happened")
        await ui.type("The second", "enter", then="opened it: The second")


async def test_ctrl_c_quits(tui):
    async with tui() as ui:
        await ui.press("ctrl+c")
        await ui.until(lambda: ui.app.return_code == 0)


async def test_a_mistyped_folder_does_not_pass_for_one_without_copies(tui, user, publish, tmp_path):
    publish("letters", "confidential")
    user.run("fetch", "letters")
    async with tui((160, 45)) as ui:
        await ui.press("C", then="besides tools' caches")
        await ui.type(str(tmp_path / "porject"), "enter", then="Nothing was searched")
