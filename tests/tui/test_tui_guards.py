"""What the terminal UI must not show, and what it must not offer."""

import pytest

from datamgr.tui.dialogs.dialog import Form


async def test_a_crash_screen_shows_no_password(tui, user, capfd, monkeypatch):
    password = "-".join(["right", "horse"])  # not spelt out, since a traceback quotes the source

    def crash(form):
        typed = form.query_one("#secret").value
        raise RuntimeError(f"a fault with {len(typed)} letters in hand")

    monkeypatch.setattr(Form, "action_submit", crash)
    with pytest.raises(RuntimeError, match="11 letters"):
        async with tui() as ui:
            await ui.press("i", then="Hugging Face (h)")
            await ui.press("h", then="Token")
            await ui.type(password, "enter")
    screen = "".join(capfd.readouterr())
    assert "RuntimeError" in screen
    assert password not in screen


async def test_the_audit_form_offers_no_zip(tui):
    async with tui() as ui:
        await ui.press("3", then="Severity")
        await ui.press("B", then="Prepared by")
        await ui.type("", then="a new folder")
        assert "zip" not in ui.text


async def test_a_whole_file_is_not_offered_as_a_false_alarm(tui, user, publish, tmp_path):
    (tmp_path / "copy.csv").write_bytes(publish("letters", "confidential")["test.csv"])
    user.run("fetch", "letters")
    async with tui() as ui:
        await ui.press("4", then="It cannot find")
        await ui.press("p")
        await ui.type(str(tmp_path), "enter", then="Found restricted data")
        await ui.press("F")
        await ui.until(lambda: "no false alarm" in ui.told)
        assert not ui.in_dialog


@pytest.mark.parametrize(("terms", "adopt_only"), [("jama-network", True), ("cmexam-research-only", False)])
async def test_both_faces_record_the_same_acceptance_for_an_adoption(
    tui, user, publish, tmp_path, monkeypatch, terms, adopt_only
):
    (tmp_path / "a.csv").write_bytes(b"id\n1\n")
    for name in ("typed", "picked"):
        publish(name, terms, {"a.csv": b"id\n1\n"})
    async with tui() as ui:
        await ui.pick("picked")
        await ui.press("A")
        await ui.accept_terms()
        await ui.sees("Folder or file")
    monkeypatch.setattr("datamgr.cli.context.CommandContext.interactive", True)
    user.run("adopt", "typed", tmp_path, input="y\nLab manager\nTesting\n\n\n")
    for name in ("typed", "picked"):
        assert [one["adopt_only"] for one in user.json("show", name)["acceptances"]] == [adopt_only]
