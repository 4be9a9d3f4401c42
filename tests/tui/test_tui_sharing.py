import os
import sys

import pytest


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
        await ui.press("enter")
        await ui.type("Graduated", "enter", then=f"Shut out: {account}")
    shown = user.json("show", "letters")
    assert shown["acceptances"] == []
    assert [one["revoked"]["reason"] for one in shown["account_acceptances"]] == ["Graduated"]
