import sys

import pytest
from rich.cells import cell_len

from datamgr.operations import overview

SIZES = [(80, 24), (200, 50)]


def names(ui):
    return [one.name for one in ui.app.screen.table.items]


def test_with_no_terminal_it_exits_2_and_says_why(user):
    assert "needs a terminal" in user.run("tui", status=2).err


async def test_a_newcomer_gets_a_hint_and_looking_makes_no_store(tui, user):
    async with tui() as ui:
        await ui.sees("New here?", "aci-bench", "q Quit")
        for page, phrase in {"2": "Nothing has run yet", "3": "Severity", "4": "It cannot find"}.items():
            await ui.press(page, then=phrase)
        await ui.press("q")
        await ui.until(lambda: ui.app.return_code == 0)
    assert not (user.home / "manifest.db").exists()


async def test_a_superseded_model_sorts_after_the_one_that_replaced_it(tui, user, tmp_path):
    user.accept("ehrnoteqa")  # `run` needs a manifest DB
    for weights in ("first", "second"):
        script = f"open({str(tmp_path / 'weights.txt')!r}, 'w').write({weights!r} * 9)"
        user.run("run", "--output", tmp_path / "weights.txt", "--as", "m", "--", sys.executable, "-c", script)
    async with tui() as ui:
        await ui.press("o", "o", then="Sorted by state")
        assert [one.state for one in ui.app.screen.table.items[:3]] == ["verified", "superseded", "not held"]


async def test_held_datasets_come_first_and_the_table_sorts_and_searches(tui, user, publish):
    publish("y-small", files={"a.csv": b"id\n1\n"})
    publish("z-large", title="Chest films")
    user.run("fetch", "y-small", "z-large")
    async with tui() as ui:
        assert names(ui)[:3] == ["y-small", "z-large", "aci-bench"]
        await ui.press("o", then="Sorted by name")
        assert names(ui) == sorted(names(ui))
        await ui.click("Size")
        await ui.until(lambda: names(ui)[:2] == ["z-large", "y-small"])
        await ui.press("O")
        assert names(ui)[-1] == "z-large"
        await ui.press("slash", *"FILMS", then="1 of ")
        assert names(ui) == ["z-large"]
        await ui.type("nothing like it", "enter", "f", "v", "enter", then="0 of ")
        await ui.press("escape", "escape")
        await ui.until(lambda: len(names(ui)) > 2)


@pytest.mark.parametrize("size", SIZES)
async def test_every_tab_shows_its_facts_and_no_row(tui, user, publish, size, tmp_path):
    publish("base", "CC-BY-NC-4.0")
    citation = {"key": "k", "authors": ["The lab"], "title": "A made-up work"}
    files = publish("quiz", mirror={"all.csv": b"id\n1\n"}, parents=[{"name": "base"}], citations=[citation])
    user.write("manifests/quiz.toml", {"name": "quiz", "tables": [{"name": "test", "rows": 20}]})
    user.run("fetch", "quiz")
    made = ["--output", tmp_path / "small", "--as", "small"]
    user.run("run", "--reads", "quiz", *made, "--", "touch", tmp_path / "small")
    sha256 = user.json("show", "quiz")["files"][0]["sha256"]
    tabs = [
        ["Use it commercially? forbidden"],
        [sha256],
        ["Rows  Expected", "20  20 stated  test.csv"],
        ["official (official, held)", "campus (third-party-mirror)", "└── base@1"],
        ["A made-up work"],
        ["Held, and made from it", "• small@1"],
    ]
    async with tui(size) as ui:
        await ui.press("enter", then="1 model (1 kept)")
        for phrases in tabs:
            await ui.press("l")
            await ui.sees(*phrases)
            assert files["test.csv"].decode().splitlines()[1][5:25] not in ui.text


@pytest.mark.parametrize("size", SIZES)
async def test_chinese_lines_up_and_brackets_stay_text(tui, user, publish, size):
    title = "中文[bold]题库[/] [/nope] \x1b[31m"
    publish("zh", "cmexam-research-only", {"训练[red].csv": "id\n一\n".encode()}, title=title)
    user.run("accept", "zh", "--by", "实验室[/b]", "--purpose", "[link=x]研究")
    user.run("fetch", "zh")
    async with tui(size) as ui:
        await ui.sees("中文[bold]题库[/] [/nope] \\x1b[31m")
        await ui.press("l", "l", then="训练[red].csv")
        assert {cell_len(line) for line in ui.lines} == {size[0]}
        await ui.press("3", then="Severity")
        await ui.press("h", then="实验室[/b]")
        heading, row = (line for line in ui.lines if "Time left" in line or "current" in line)
        assert cell_len(row[: row.index("[link=x]研究")]) == heading.index("Purpose")


async def test_changes_made_in_another_terminal_appear(tui, user, publish):
    async with tui() as ui:
        publish("a-new-one")
        await ui.sees("a-new-one")
        process = user.start("fetch", "a-new-one")
        await ui.sees("1 held")
        await ui.until(lambda: process.poll() == 0)
        process.communicate()
        await ui.sees("verified")
        assert ui.app.screen.table.current.name == "aci-bench"


async def test_a_broken_recipe_is_counted_and_explained(tui, user):
    user.write("recipes/torn.toml", "name = [")
    async with tui((200, 50)) as ui:
        await ui.sees("1 bad file")
        await ui.press("b", then="TOML")


async def test_a_config_that_breaks_meanwhile_is_told_until_it_is_mended(tui, user):
    async with tui() as ui:
        (user.home / "config.toml").write_text("rewrite = [")
        await ui.sees("cannot be read")
        await ui.app.controller.reload()
        assert "not valid TOML" in ui.app.controller.read_error
        user.configure()
        await ui.sees("New here?")


async def test_a_key_pressed_twice_opens_one_dialog(tui):
    async with tui() as ui:
        ui.app.action_act("c")
        ui.app.action_act("c")
        await ui.sees("BibTeX (b)")
        await ui.close()
        await ui.until(lambda: len(ui.app.workers) == 1)  # the watcher


async def test_a_fault_becomes_a_notification_without_its_text(tui, user, publish, monkeypatch):
    def fault(*_):
        raise ValueError("words from a row")

    async with tui() as ui:
        monkeypatch.setattr(overview, "summary_of", fault)
        publish("quiz")
        await ui.until(lambda: "ValueError" in ui.told)
        assert "from a row" not in ui.told + ui.text
        await ui.press("question_mark", then="Fetch it")


async def test_the_palette_runs_the_same_actions_as_the_keys(tui, user, publish):
    publish("quiz")
    user.run("fetch", "quiz")
    async with tui() as ui:
        await ui.press("ctrl+p")
        await ui.type("verify all", then="Verify everything that is held (V)")
        await ui.until(
            lambda: "Accept terms" not in ui.text and ui.app.screen.query_one("CommandList").highlighted == 0
        )
        await ui.press("enter", then="Every byte of 2 files")
    assert user.json("show", "quiz")["verified_at"]


async def test_a_locked_store_asks_for_its_passphrase_first(tui, user, publish):
    publish("quiz")
    user.run("fetch", "quiz", env={"DATAMGR_PASSPHRASE": "right horse"})
    async with tui(first="Unlock datamgr") as ui:
        await ui.type("wrong horse", "enter", then="does not open it")
        assert "horse" not in ui.text
        assert "quiz" not in ui.text
        await ui.type("right horse", "enter", then="1 held")


async def test_a_passphrase_is_chosen_where_key_files_are_ruled_out(tui, user, publish):
    publish("quiz")
    user.configure(policy={"allow_key_file": False})
    async with tui() as ui:
        await ui.pick("quiz")
        await ui.press("f", then="Choose a passphrase")
        await ui.type("right horse", "enter")
        await ui.type("other horse", "enter", then="The two differ")
        await ui.press("down")
        await ui.type("right horse", "enter", then="To download")
        await ui.press("enter", then="quiz is held")
    user.run("verify", status=6)
    user.run("verify", env={"DATAMGR_PASSPHRASE": "right horse"})


async def test_a_damaged_store_is_explained_and_exits_6(tui, user, publish):
    publish("quiz")
    user.run("fetch", "quiz")
    (user.home / "manifest.db").write_bytes(b"x" * 8192)
    async with tui(first="cannot be opened") as ui:
        await ui.press("q")
        await ui.until(lambda: ui.app.return_code == 6)
