import os
import subprocess
import sys
import tempfile

import pytest
from rich.console import Console

from datamgr.tui.widgets import with_commands


@pytest.mark.skipif(sys.platform != "linux", reason="ACLs are set on Linux alone")
async def test_a_colleague_is_accepted_let_in_revoked_and_shut_out(tui, user, publish):
    import pwd

    account = next(one.pw_name for one in pwd.getpwall() if one.pw_uid not in (0, os.geteuid()))
    publish("letters", "confidential")
    user.run("fetch", "letters")
    async with tui() as ui:
        await ui.press("u", then="Record their acceptance")
        await ui.press("a", then="Their name")
        for answer in (account, "A student", "Thesis", "DUA 7"):
            await ui.type(answer, "enter")
        await ui.sees(f"{account} has accepted, and cannot read it")
        await ui.press("y", then=f"Let in: {account}")
        await ui.close()
        await ui.press("5", then="Only programs that ran")
        await ui.press("h", then="Can read")
        await ui.sees(account)
        await ui.press("G", "R", then="Reason")
        await ui.type("Graduated", "enter", then=f"Shut out: {account}")
    shown = user.json("show", "letters")
    assert shown["acceptances"] == []
    assert [one["revoked"]["reason"] for one in shown["account_acceptances"]] == ["Graduated"]


@pytest.fixture
def open_folder():
    """pytest's own folders keep other accounts out."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield folder


@pytest.mark.skipif(sys.platform != "linux", reason="ACLs are set on Linux alone")
async def test_a_reader_let_in_by_hand_is_found_reached_and_cleared(tui, user, publish, open_folder):
    user.configure(storage={"data": open_folder})
    publish("letters", "physionet-credentialed-1.5.0")
    user.accept("letters")
    user.run("fetch", "letters")
    user.accept("letters", "--account", "bin", "--reference", "DUA 7", "--expires", "2020-01-01")
    async with tui() as ui:
        await ui.press("3", then="As of 2")
        assert "Act now" not in ui.text
        await ui.press("1", then="Citations")
        subprocess.run(["chmod", "-R", "o+rX", open_folder], check=True)
        await ui.press("3", then="Act now")
        await ui.sees("1 needs attention")
        grid = ui.app.screen.records.grid
        grid.move_cursor(row=[one.kind for one in grid.items].index("unaccepted-reader"))
        await ui.press("n", then="Can read")
        await ui.until(lambda: ui.app.screen.grid.about.get("account") == "bin")
        await ui.press("u", then="Record their acceptance")
        await ui.press("a", then="Their name")
        assert (ui.app.screen.query_one("#account").value, ui.app.focused.id) == ("bin", "by")
        await ui.close()
        subprocess.run(["chmod", "-R", "o-rX", open_folder], check=True)
        await ui.press("3", then="Severity")
        await ui.until(lambda: "Act now" not in ui.text)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
@pytest.mark.parametrize("path", ["/data", "/data" * 12, "/my data" * 30])
def test_a_wrapped_command_is_still_one_command(path):
    console = Console(width=72)
    with console.capture() as shown:
        console.print(with_commands([f"  setfacl -m u:bin:x '{path}'"]))
    script = f'setfacl() {{ printf "%s|" "$@"; }}\n{shown.get()}'
    assert subprocess.check_output(["sh", "-c", script], text=True) == f"-m|u:bin:x|{path}|"
