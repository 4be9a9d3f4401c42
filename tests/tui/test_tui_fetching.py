import random

from standins.journal import NAME, JournalSite, Subscriber
from standins.journal_pages import made_up_links
from support import flip_byte

BIG = random.Random(1).randbytes(3_000_000)


def state(user, name):
    return user.json("show", name)["state"]


async def test_a_fetch_walks_through_terms_login_and_files(tui, user, physionet):
    async with tui() as ui:
        await ui.pick("ward")
        await ui.press("f", then="Terms of ward")
        assert not physionet.requests
        await ui.accept_terms()
        await ui.sees("Log in to PhysioNet")
        await ui.type(physionet.account.username, "enter")
        await ui.type("wrong-secret", "enter", then="wrong user name or password")
        assert "wrong-secret" not in ui.text
        await ui.type(physionet.account.password, "enter", then="To download: 2 files, 23 B")
        assert "ward-notes/1.0/notes.csv" not in physionet.downloads
        await ui.press("enter", then="ward is held")

    shown = user.json("show", "ward")
    assert shown["state"] == "verified"
    assert [(one["by"], one["purpose"]) for one in shown["acceptances"]] == [("Lab manager", "Testing")]
    assert {"notes.csv", "extra/more.csv"} <= {file["path"] for file in shown["files"]}
    assert [event["outcome"] for event in user.events() if event["action"] == "login"] == ["failed", "ok"]


async def test_a_refusal_by_physionet_is_a_checklist_with_addresses(tui, user, physionet):
    physionet.account.trained, physionet.account.unsigned = False, {("ward-notes", "1.0")}
    user.accept("ward")
    user.run("login", "physionet", input=f"{physionet.account.username}\n{physionet.account.password}\n")
    async with tui() as ui:
        await ui.pick("ward")
        await ui.press("f")
        await ui.sees(
            "physionet.org/settings/training/", "physionet.org/sign-dua/ward-notes/1.0/", "Try again"
        )
        assert ui.text.count("[ ]") == 2
        assert user.events()[-1]["detail"]["exit_status"] == 4

        physionet.account.trained, physionet.account.unsigned = True, set()
        await ui.press("n", then="To download")


async def test_declining_the_terms_asks_the_source_nothing(tui, user, server, publish):
    publish("letters", "cmexam-research-only")
    async with tui() as ui:
        await ui.pick("letters")
        await ui.press("f", then="Terms of letters")
        await ui.press("d")
        await ui.until(lambda: "not accepted" in ui.told)
    assert not server.requests
    assert [(event["action"], event["outcome"]) for event in user.events()] == [("accept", "refused")]


async def test_a_bad_expiry_keeps_the_form_open_and_records_nothing(tui, user, publish):
    publish("letters", "cmexam-research-only")
    async with tui() as ui:
        await ui.pick("letters")
        await ui.press("a", then="Terms of letters")
        await ui.press("a", then="Your name")
        await ui.type("Lab manager", "enter")
        await ui.type("Testing", "down", "down")
        await ui.type("03/04/2999", "enter", then="could be 2999-03-04 or 2999-04-03")
        assert not user.json("show", "letters")["acceptances"]
        await ui.type("2999-04-03", "enter")
        await ui.until(lambda: not ui.in_dialog)
    assert user.json("show", "letters")["acceptances"][0]["expires"] == "2999-04-03"


async def test_one_file_of_a_mirror_is_chosen_by_mouse(tui, user, publish):
    files = {"a[1].csv": b"id\n1\n", "b.csv": b"id\n2\n"}
    publish("pairs", files=files, mirror=files)
    async with tui() as ui:
        await ui.pick("pairs")
        await ui.press("f", then="To download: 2 files")
        await ui.click("third-party mirror")
        await ui.until(lambda: ui.app.screen.offer and ui.app.screen.offer.source == "campus")
        await ui.click("b.csv")
        await ui.sees("To download: 1 file, 5 B")
        await ui.click("Fetch (enter)")
        await ui.sees("pairs is held")
    shown = user.json("show", "pairs")
    assert (shown["source"], [file["path"] for file in shown["files"]]) == ("campus", ["a[1].csv"])


async def stalled_fetch(ui, server, name):
    await ui.pick(name)
    await ui.press("f", then="To download")
    server.stall(f"official/{name}/big.bin", after=2_000_000, skip=1)  # the first asks only its size
    await ui.press("enter")
    tasks = lambda: ui.app.controller.jobs[-1].progress.read() if ui.app.controller.jobs else []  # noqa: E731
    await ui.until(lambda: any(task.completed >= 1_000_000 for task in tasks()))
    await ui.sees("big.bin", "of 3.0 MB")


def resumed_from(server, name):
    return int(server.requests_for(f"official/{name}/big.bin")[-1].headers["Range"][6:].partition("-")[0])


async def test_a_stopped_fetch_resumes_from_what_arrived(tui, user, server, publish):
    publish("scans", files={"big.bin": BIG})
    async with tui() as ui:
        await stalled_fetch(ui, server, "scans")
        await ui.press("x", then="Resume (n)")
        assert state(user, "scans") != "verified"
        await ui.press("n", then="scans is held")
    assert resumed_from(server, "scans") >= 1_000_000
    assert (user.folder("scans") / "big.bin").read_bytes() == BIG
    assert [event["outcome"] for event in user.events()] == ["cancelled", "ok"]


async def test_quitting_asks_first_and_keeps_what_arrived(tui, user, server, publish):
    publish("scans", files={"big.bin": BIG})
    async with tui() as ui:
        await stalled_fetch(ui, server, "scans")
        await ui.close()
        await ui.press("q", then="Stop 1 job and quit?")
        await ui.close()
        assert ui.app.controller.running
        await ui.press("q", then="Stop 1 job and quit?")
        await ui.press("q")
        await ui.until(lambda: ui.app.return_code == 0)
    assert user.events()[-1]["outcome"] == "cancelled"
    user.run("fetch", "scans")
    assert resumed_from(server, "scans") >= 1_000_000


async def test_keys_answer_and_a_second_job_runs_beside_a_fetch(tui, user, server, publish):
    publish("scans", files={"big.bin": BIG})
    publish("small")
    async with tui() as ui:
        await stalled_fetch(ui, server, "scans")
        await ui.close()
        await ui.pick("small")
        await ui.press("f", then="To download")
        await ui.press("enter", then="small is held")
        await ui.close()
        await ui.press("2")
        await ui.sees("Fetch scans", "running", "Fetch small", "done")
        await ui.press("j", "x", then="stopped")
    assert state(user, "small") == "verified"


async def test_a_source_that_fails_can_be_tried_again(tui, user, server, publish):
    publish("flaky")
    async with tui() as ui:
        await ui.pick("flaky")
        await ui.press("f", then="To download")
        server.fail("official/flaky/test.csv", 404, times=None)
        await ui.press("enter", then="Try again (n)")
        assert "404" in ui.text
        assert state(user, "flaky") == "partial"
        server.faults.clear()
        await ui.press("n", then="flaky is held")
    assert state(user, "flaky") == "verified"


async def test_verify_finds_a_corrupted_file_and_a_key_repairs_it(tui, user, publish):
    files = publish("quiz")
    publish("sound")
    user.run("fetch", "quiz", "sound")
    flip_byte(user.folder("quiz") / "test.csv", 40)
    async with tui() as ui:
        await ui.press("V")
        await ui.sees("1 finding", "test.csv has changed", "ok  sound", "Repair (n)")
        assert state(user, "quiz") == "changed"
        await ui.sees("1 needs attention")
        await ui.press("n", then="Restored")
        await ui.close()
        await ui.press("v", then="Every byte of 2 files is as recorded")
        await ui.until(lambda: ui.lines[0].rstrip().endswith("2 held"))  # and nothing needs attention
    assert (user.folder("quiz") / "test.csv").read_bytes() == files["test.csv"]
    assert user.json("show", "quiz")["verified_at"]


async def test_a_copy_is_adopted_where_it_lies(tui, user, server, publish, tmp_path):
    for path, content in publish("quiz").items():
        (tmp_path / path).write_bytes(content)
    async with tui() as ui:
        await ui.pick("quiz")
        await ui.press("A", then="Folder or file")
        await ui.type(str(tmp_path), "enter", then="quiz is held")
    assert user.folder("quiz") == tmp_path
    assert not server.requests


async def test_a_mirror_is_compared_without_showing_a_row(tui, user, publish):
    official, mirror = b"id,text\n1,alpha\n2,beta\n", b"id,text\n1,alpha\n2,beta\n3,gamma\n"
    publish("quiz", files={"test.csv": official}, mirror={"test.csv": mirror})
    async with tui() as ui:
        await ui.pick("quiz")
        await ui.press("d", then="campus (1)")
        await ui.press("1")
        await ui.sees("differs from the official copy", "Only in the mirror: row")
        assert "gamma" not in ui.text
    assert [(event["action"], event["outcome"]) for event in user.events()] == [("diff", "finding")]


async def test_a_journal_is_asked_for_no_more_articles_than_the_limit(tui, user):
    with JournalSite(made_up_links(3)) as site:
        Subscriber(user.home, site)
        async with tui() as ui:
            await ui.pick(NAME)
            await ui.press("f", then="To download")
            await ui.press("enter", then="Cookie file")
            await ui.type("some", "enter", then="is a whole number")
            await ui.type("1", "enter", then="Close (esc)")
        assert len(site.asked_for) == 1
    assert user.json("show", NAME)["journal"]["obtained"] == 1
