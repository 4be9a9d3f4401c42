"""Against a real gnome-keyring, on a bus of its own."""

import json
import os
import shutil
import subprocess
import tempfile
import time

import pytest
from keyring.backends import SecretService

from datamgr.network import stored_credential
from datamgr.store import migrations, vault
from standins.physionet import PASSWORD, TOKEN, USERNAME

BUS = """<busconfig><type>session</type><listen>unix:dir={}</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""


@pytest.fixture
def desktop(user, tmp_path):
    """Runs a command in a desktop session. `user.run` is then the same person over ssh."""
    if not all(map(shutil.which, ("dbus-daemon", "dbus-send", "gnome-keyring-daemon"))):
        pytest.skip("needs dbus and gnome-keyring")
    pipe = subprocess.PIPE
    with tempfile.TemporaryDirectory() as runtime:  # a socket's path must be short
        (config := tmp_path / "bus.conf").write_text(BUS.format(runtime))
        bus = ["dbus-daemon", f"--config-file={config}", "--print-address"]
        daemons = [subprocess.Popen(bus, stdout=pipe, text=True)]
        try:
            session = {
                "DBUS_SESSION_BUS_ADDRESS": daemons[0].stdout.readline().strip(),
                "XDG_RUNTIME_DIR": runtime,
                "PYTHON_KEYRING_BACKEND": "keyring.backends.SecretService.Keyring",
            }
            keyring = ["gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets"]
            daemons.append(subprocess.Popen(keyring, stdin=pipe, env=os.environ | session))
            daemons[1].stdin.write(b"login password")
            daemons[1].stdin.close()
            ping = [
                "dbus-send",
                "--print-reply",
                "--dest=org.freedesktop.secrets",
                "/",
                "org.freedesktop.DBus.Peer.Ping",
            ]
            while subprocess.run(ping, env=os.environ | session, capture_output=True).returncode:
                if daemons[1].poll() is not None:
                    pytest.skip("gnome-keyring does not start here")
                time.sleep(0.05)

            def run(*command, typed=""):
                process = user.start(*command, "--json", env=session, stdin=pipe)
                out, err = process.communicate(typed, timeout=100)
                assert process.returncode == 0, err
                return json.loads(out), err

            run.session = session
            yield run
        finally:
            for daemon in daemons:
                daemon.kill()
                daemon.wait()
            daemons[0].stdout.close()


def test_a_home_made_at_the_desktop_says_how_to_reach_it_over_ssh(user, desktop):
    assert "key add key-file" in desktop("accept", "cmexam", "--by", "Lab manager", "--purpose", "Tests")[1]
    assert "At that desktop, run `datamgr key add" in user.run("log", status=6).err
    desktop("key", "add", "key-file")
    user.run("log")


@pytest.mark.parametrize("noted", [True, False], ids=["today", "as released"])
def test_a_token_left_in_the_keyring_is_admitted_and_never_used_again(
    user, physionet, desktop, monkeypatch, noted
):
    def at_the_desktop():
        with monkeypatch.context() as patch, user.workspace() as workspace:
            for name, value in desktop.session.items():
                patch.setenv(name, value)
            patch.setattr(vault, "secure_backend", SecretService.Keyring)
            return stored_credential(workspace, "physionet")

    user.accept("cmexam")
    assert desktop("login", "physionet", typed=f"{USERNAME}\n{PASSWORD}\n")[0]["kept_in"] == "keyring"
    if not noted:
        with user.workspace() as workspace:
            workspace.store.set_secret("keyring-physionet", None)
            workspace.store.db.execute("PRAGMA user_version = 3")
        later = [lambda db: None] * (len(migrations.MIGRATIONS) - 4)  # their tables are there already
        monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS[:4], *later])
    assert at_the_desktop().username == USERNAME
    user.run("login", "physionet", input=f"{TOKEN}\n")
    assert at_the_desktop().token == TOKEN
    assert "still in the system keyring" in user.run("logout", "physionet", status=1).out
    assert at_the_desktop() is None
    assert desktop("logout", "physionet")[0]["dropped"]
    assert "no credential was kept" in user.run("logout", "physionet").out
