import os
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="ACLs are set on Linux alone")
async def test_a_colleague_is_accepted_let_in_revoked_and_shut_out(tui, user, publish):
    import pwd

    account = next(one.pw_name for one in pwd.getpwall() if one.pw_uid not in (0, os.geteuid()))
    publish("letters", "confidential")
    user.run("fetch", "letters")
    async with tui(size=(100, 40)) as ui:
        await ui.pick("letters")
        await ui.press("w", then="acceptances agree")
        await ui.press("a", then="Record their acceptance")
        await ui.press("a", then="Their name")
        for answer in (account, "A student", "Thesis", "DUA 7"):
            await ui.type(answer, "enter")
        await ui.sees(f"{account} has accepted, and cannot read it")
        await ui.press("s", then=f"Let in: {account}")
        await ui.press("r", then="Reason")
        await ui.type(account, "enter")
        await ui.type("Graduated", "enter", then=f"Shut out: {account}")
    shown = user.json("show", "letters")
    assert shown["acceptances"] == []
    assert [one["revoked"]["reason"] for one in shown["account_acceptances"]] == ["Graduated"]
