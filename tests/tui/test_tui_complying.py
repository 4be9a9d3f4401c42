from datetime import timedelta

from datamgr.store.log import now


def last(user, action):
    return [event for event in user.events() if event["action"] == action][-1]


def hold(user, publish, name, terms="MIT"):
    files = publish(name, terms)
    user.run("fetch", name)
    return files


async def test_a_refused_export_shows_its_clause_and_the_lawful_route(tui, user, publish, tmp_path):
    hold(user, publish, "letters", "confidential")
    async with tui() as ui:
        await ui.press("e", then="Recipient")
        await ui.type(str(tmp_path / "out"), "down")
        await ui.type("Another [lab]", "enter")
        await ui.sees("may not be exported", "Confidential data stays within", "The lawful route")
        await ui.press("n", then="It lists sources")
        await ui.type(str(tmp_path / "share.lock"), "enter", then="letters 1  2 files")
    assert not (tmp_path / "out").exists()
    assert last(user, "export")["outcome"] == "refused"
    assert last(user, "export")["detail"]["recipient"] == "Another [lab]"
    user.run("verify", "--lock", tmp_path / "share.lock", "--data", user.home / "data")


async def test_an_open_dataset_is_exported(tui, user, publish, tmp_path):
    files = hold(user, publish, "quiz")
    async with tui() as ui:
        await ui.press("e", then="Recipient")
        await ui.type(str(tmp_path / "out"), "enter", then="Exported 2 files")
    assert next((tmp_path / "out").rglob("test.csv")).read_bytes() == files["test.csv"]
    assert last(user, "export")["outcome"] == "ok"


async def test_the_audit_bundle_is_written_and_verifies(tui, user, publish, tmp_path):
    hold(user, publish, "letters", "unstated")
    async with tui() as ui:
        await ui.press("3", then="The terms are unclear")
        await ui.press("B", then="Prepared by")
        await ui.type(str(tmp_path / "bundle"), "enter", then="written and signed")
    assert last(user, "audit")["outcome"] == "ok"
    (tmp_path / "signer.pub").write_text(user.run("key", "public").out)
    user.run("audit", "verify", tmp_path / "bundle", "--key", tmp_path / "signer.pub")


async def test_the_log_is_filtered_by_dataset_kind_and_date(tui, user, publish):
    hold(user, publish, "first")
    hold(user, publish, "second")
    user.run("verify")
    async with tui() as ui:
        await ui.press("3", then="Severity")
        await ui.press("l", then="The chain of 4 events is whole")

        def listed():
            return [(event.dataset, event.action) for event in ui.app.screen.grid.items]

        await ui.press("slash", "enter", "down", "down", "enter")
        await ui.until(lambda: listed() == [("second@1", "verify"), ("second@1", "fetch")])
        await ui.press("tab", "enter", "v", "e", "r", "enter")
        await ui.until(lambda: listed() == [("second@1", "verify")])
        await ui.press("tab")
        await ui.type("soon", then="is not a date")
        await ui.type("2999-01-01", then="No entry matches")


async def test_an_edited_log_shows_as_broken(tui, user, publish):
    hold(user, publish, "quiz")
    with user.workspace() as workspace:
        workspace.store.db.execute("UPDATE events SET summary = 'Edited.'")
    async with tui() as ui:
        await ui.press("3", then="Severity")
        await ui.press("right", then="The chain is broken at entry 1")


async def test_acceptances_are_listed_by_expiry(tui, user, publish):
    for name, days in [("later", 400), ("renewed", -9), ("soon", 5), ("over", -3), ("renewed", 90)]:
        publish(name, "cmexam-research-only")
        user.accept(name, "--expires", now().date() + timedelta(days))
    async with tui() as ui:
        await ui.press("3", then="Severity")
        await ui.click("Acceptances")
        await ui.sees("lapsed", "8-day gap")
        assert [line.split()[:2] for line in ui.lines[3:8]] == [
            ["over", "expired"],
            ["soon", "expiring"],
            ["renewed", "current"],
            ["later", "current"],
            ["renewed", "lapsed"],
        ]


async def test_removal_needs_the_name_and_keeps_the_history(tui, user, publish):
    hold(user, publish, "quiz")
    folder = user.folder("quiz")
    async with tui() as ui:
        await ui.press("X", then="This deletes")
        await ui.type("yes", "enter", then="Nothing was deleted")
        assert (folder / "test.csv").exists()
        await ui.type("quiz", "enter", then="quiz is removed")
    assert not (folder / "test.csv").exists()
    assert [event["action"] for event in user.events()] == ["fetch", "remove"]


async def test_a_citation_is_copied_as_bibtex(tui, user):
    async with tui() as ui:
        await ui.pick("ehrnoteqa")
        await ui.press("c", then="BibTeX (b)")
        await ui.press("b")
        await ui.until(lambda: ui.app.clipboard)
        assert ui.app.clipboard == user.json("cite", "ehrnoteqa")["bibtex"]


async def test_a_scan_names_the_leak_without_its_text_and_a_false_alarm_is_allowed(
    tui, user, publish, tmp_path
):
    passage = (
        hold(user, publish, "letters", "confidential")["test.csv"].decode().splitlines()[3].split(",", 1)[1]
    )
    (tmp_path / "notes.txt").write_text(f"Output:\n{passage}\n")
    async with tui() as ui:
        await ui.press("4", then="It cannot find")
        await ui.press("p")
        await ui.type(str(tmp_path / "absent"), "enter", then="The scan did not finish")
        await ui.press("p")
        await ui.type(str(tmp_path), "enter")
        await ui.sees("Found restricted data", "notes.txt", "line 2")
        assert passage[5:25] not in ui.text
        assert last(user, "scan")["outcome"] == "finding"
        await ui.press("F", then="Reason")
        await ui.type("Reviewed", "enter", then=" allowed ")
    user.run("scan", tmp_path)


async def test_findings_that_cannot_be_read_do_not_pass_for_none(tui, user, publish):
    hold(user, publish, "quiz")
    with user.workspace() as workspace:
        workspace.store.db.execute("INSERT INTO records VALUES ('deletion', 'quiz@1', '', 'torn')")
    async with tui() as ui:
        await ui.press("3", then="This could not be read")


async def test_locking_one_dataset_offers_to_keep_the_others(tui, user, publish, tmp_path):
    hold(user, publish, "letters")
    hold(user, publish, "quiz")
    user.run("lock", "--output", file := tmp_path / "datamgr.lock")
    whole = file.read_text()
    async with tui() as ui:
        await ui.press("L", then="It lists sources")
        await ui.type(str(user.home / "keys.json"), "enter", then="written")
        await ui.type(str(file), "enter", then="quiz@1")
        await ui.press("u", then="quiz 1  2 files; kept as it was")
    assert file.read_text() == whole
