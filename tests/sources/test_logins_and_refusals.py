import base64
import contextlib
import os
from types import SimpleNamespace
from urllib.parse import quote, quote_plus

import pytest

from datamgr.store import vault
from standins import hub as hub_standin
from standins.physionet import PASSWORD, TOKEN, USERNAME

SITE = "https://physionet.org"
PAGE = f"{SITE}/content/mimiciii/1.4/"
NO_LOGIN = {"PHYSIONET_USERNAME": None, "PHYSIONET_PASSWORD": None}
FETCH = ("fetch", "mimiciii", "--include", "PATIENTS*")

# Each cause: what differs from an approved account, its own words, and its address.
REFUSALS = {
    "no login": ({"env": NO_LOGIN}, "no login was found", "PHYSIONET_PASSWORD"),
    "password": ({"account": {"password": "other"}}, "wrong user name or password", f"{SITE}/login/"),
    "inactive": ({"account": {"active": False}}, "not been activated", f"{SITE}/login/"),
    "token": ({"env": NO_LOGIN | {"PHYSIONET_TOKEN": "pnpat_old"}}, "accept the token", "/settings/tokens/"),
    "credentialing": ({"account": {"credentialed": False}}, "not credentialed", "/settings/credentialing/"),
    "training": ({"account": {"trained": False}}, "missing or has expired", f"{SITE}/settings/training/"),
    "dua": ({"account": {"unsigned": {("mimiciii", "1.4")}}}, "for version 1.4", "/sign-dua/mimiciii/1.4/"),
    "review": ({"account": {"unapproved": {("mimiciii", "1.4")}}}, "have not approved", PAGE),
    "embargo": ({"closed": "embargo"}, "embargo until March 3, 2031", PAGE),
    "withdrawn": ({"closed": "withdrawn"}, "withdrawn", f"{SITE}/content/mimiciii/"),
    "disabled": ({"closed": "downloads_disabled"}, "downloads are disabled", PAGE),
    "region": ({"closed": "region"}, "your region", PAGE),
    "unknown": ({"closed": "with no notice"}, "cause is unknown", PAGE),
}


def assert_kept_secret(user, outputs, secrets):
    """In no output, log event or file of the user's, in any usual spelling."""
    texts = [*outputs, user.run("log", "--json").out, user.run("show", "mimiciii", "--json").out]
    files = [file.read_bytes() for file in user.home.parent.rglob("*") if file.is_file()]
    assert len(files) > 2
    for secret in secrets:
        spellings = [secret, quote(secret), quote_plus(secret), secret.encode("unicode_escape").decode()]
        spellings.append(base64.b64encode(secret.encode()).decode())
        for place in [*(text.encode() for text in texts), *files]:
            assert not [spelling for spelling in spellings if spelling.encode() in place]


@pytest.mark.parametrize("cause", REFUSALS)
def test_each_refusal_has_its_own_message_and_address(user, physionet, projects, cause):
    change, words, address = REFUSALS[cause]
    vars(physionet.account).update(change.get("account", {}))
    projects["mimiciii"].closed = change.get("closed")
    user.accept("mimiciii")
    ran = user.run(*FETCH, "--json", status=4, env=change.get("env"))
    assert [other for _, other, _ in REFUSALS.values() if other in ran.err] == [words]
    assert address in ran.err
    assert "Nothing was downloaded" in ran.err
    assert ran.json["datasets"][0]["error"]["requirements"][0]["url"].startswith(SITE)
    assert len(physionet.logins) <= 1
    assert not user.json("show", "mimiciii")["held"]
    assert_kept_secret(user, [ran.text], ["pâté & crème", "pnpat_old", *physionet.sessions])


def test_a_wrong_password_is_tried_once_however_many_projects_are_wanted(user, physionet, projects):
    for name in projects:
        user.accept(name)
    ran = user.run("fetch", "ehrnoteqa", "mimiciii", status=4, env={"PHYSIONET_PASSWORD": "wrong"})
    assert "\nmimiciii: PhysioNet did not accept the login" in ran.err
    assert len(physionet.logins) == 1


def test_one_login_serves_every_project_of_a_command(user, physionet, projects):
    for name in projects:
        user.accept(name)
    user.run("fetch", "archehr-qa", "mimiciii")
    assert len(physionet.logins) == 1


def test_access_that_lapses_in_mid_fetch_is_explained_and_what_arrived_is_kept(user, physionet, projects):
    user.accept("mimiciii")

    def lapse(request):
        if len(physionet.downloads) > 10:
            physionet.account.trained = False

    physionet.before = lapse
    ran = user.run("fetch", "mimiciii", status=4)
    assert "missing or has expired" in ran.err
    assert "What arrived is kept" in ran.err
    assert "Nothing was downloaded" not in ran.err
    assert len(physionet.logins) == 1


@pytest.mark.parametrize(
    "typed", [f"{USERNAME}\n{PASSWORD}\n", f"\ufeff{USERNAME}\r\n{PASSWORD}\r\n", f"{TOKEN}\n"]
)
def test_a_login_is_kept_encrypted_and_used_until_logout(user, physionet, projects, typed):
    user.env |= NO_LOGIN
    user.accept("mimiciii")
    login = user.run("login", "physionet", "--json", input=typed.encode())
    assert (login.json["kept_in"], login.json["tested"]) == ("store", True)
    fetch = user.run(*FETCH)
    assert_kept_secret(user, [login.text, fetch.text], ["pâté & crème", USERNAME, TOKEN, *physionet.sessions])
    assert user.json("logout", "physionet")["dropped"]
    assert "no login was found" in user.run("fetch", "mimiciii", status=4).err


def test_a_login_goes_to_a_secure_keyring_where_there_is_one(user, projects, monkeypatch):
    kept = {}
    backend = SimpleNamespace(
        set_password=lambda service, name, secret: kept.update({name: secret}),
        get_password=lambda service, name: kept.get(name),
        delete_password=lambda service, name: kept.pop(name),
    )
    monkeypatch.setattr(vault, "secure_backend", lambda: backend)
    user.env |= NO_LOGIN
    user.accept("mimiciii")
    assert user.json("login", "physionet", input=f"{USERNAME}\n{PASSWORD}\n")["kept_in"] == "keyring"
    assert user.workspace().store.secret("credential-physionet") is None
    user.run(*FETCH)
    user.run("logout", "physionet")
    assert "credential-physionet" not in kept


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_a_password_typed_at_the_prompt_is_not_shown(user, physionet, projects):
    keyboard, terminal = os.openpty()
    ends = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    shown = b""
    with user.start("login", "physionet", start_new_session=True, **ends) as process:
        os.close(terminal)
        for prompt, answer in ((b"User name: ", USERNAME), (b"Password: ", PASSWORD)):
            while prompt not in shown:
                shown += os.read(keyboard, 4096)
            os.write(keyboard, f"{answer}\n".encode())
        with contextlib.suppress(OSError):  # how Linux ends a terminal's output
            while more := os.read(keyboard, 4096):
                shown += more
    os.close(keyboard)
    assert process.returncode == 0, shown
    assert [login.form["password"] for login in physionet.logins] == [PASSWORD]
    assert USERNAME in shown.decode()
    assert "crème" not in shown.decode()


def test_a_wrong_password_is_not_kept_and_does_not_replace_a_good_one(user, physionet, projects):
    user.env |= NO_LOGIN
    user.accept("mimiciii")
    user.run("login", "physionet", input=f"{USERNAME}\n{PASSWORD}\n")
    ran = user.run("login", "physionet", input=f"{USERNAME}\nnot-the-password\n", status=4)
    assert len(physionet.logins) == 2
    assert_kept_secret(user, [ran.text], ["not-the-password"])
    user.run(*FETCH)


def test_a_hub_token_is_tested_kept_encrypted_and_used_until_logout(user, hub):
    hub.publish("org/set", {"a.csv": b"x\n1\n", "b.csv": b"x\n2\n"}, lfs=["a.csv"]).private = True
    user.run("add", "mine", "hf://datasets/org/set", "--terms", "MIT")
    outputs = [user.run("login", "huggingface", input="hf_wrong\n", status=4).text]
    outputs.append(user.run("login", "huggingface", input=f"{hub_standin.TOKEN}\n").text)
    outputs.append(user.run("fetch", "mine", "--include", "a.csv").text)
    outputs.append(user.run("show", "mine", "--json").text)
    assert_kept_secret(user, outputs, [hub_standin.TOKEN, "hf_wrong", "s3cr3t"])
    assert {request.headers["Authorization"] for request in hub.cdn.requests} == {None}
    user.run("logout", "huggingface")
    assert "or private" in user.run("fetch", "mine", status=4).err
