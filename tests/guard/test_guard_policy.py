"""The strictest policy holds wherever a host is opened, and a withdrawal closes one at once."""

import os
import sys
from pathlib import Path

import pytest

import datamgr
from datamgr.catalog.hosts import check_hosts, is_within
from datamgr.catalog.policies import policy_files

WITHDRAW = ("basis", "notes", "--use", "online-service", "--withdraw", "--reason", "The contract has ended")
CHECK = ("check", "notes", "--use", "online-service")


def write_policy(folder, text):
    Path(folder).mkdir(parents=True, exist_ok=True)
    (file := Path(folder, "policy.toml")).write_text(f"[policy]\n{text}")
    return str(file)


def on_the_machine(text):
    return write_policy(os.path.join(os.environ["XDG_CONFIG_DIRS"], "datamgr"), text)


def test_a_running_guard_obeys_a_withdrawal_at_its_next_request(lab):
    lab.basis("--host", "service.test", "--host", "other.test")
    with lab.client() as client:
        assert client.post("/", content=lab.note).status_code == 200
        lab.user.run(*WITHDRAW, "--host", "service.test")
        assert client.post("/", content=lab.note).status_code == 403
        assert client.post("https://other.test/", content=lab.note).status_code == 200
    ended, kept = lab.user.json("show", "notes")["bases"]
    assert (ended["hosts"], kept["hosts"], kept["at"]) == (["service.test"], ["other.test"], ended["at"])
    assert (ended["withdrawn"]["reason"], ended["withdrawn"]["was_until"]) == (WITHDRAW[-1], "2099-01-01")
    lab.user.run(*WITHDRAW, "--host", "other.test", "--host", "mistyped.test", status=2)
    lab.user.run(*WITHDRAW, "--grantor", "Provider", status=2)
    lab.user.run(*WITHDRAW)
    lab.user.run(*CHECK, "--host", "other.test", status=3)
    assert len(lab.user.events("--action", "basis-withdraw")) == 2


def test_a_permission_does_not_come_back_after_a_revocation(lab):
    lab.basis("--host", "service.test")
    lab.user.run("revoke", "notes", "--reason", "Suspended")
    lab.user.accept("notes")
    lab.user.run(*CHECK, "--host", "service.test", status=3)


def test_a_policy_closes_what_was_permitted_before_it_came(lab):
    lab.basis("--host", "service.test", "--host", "other.test")
    lab.basis()
    with lab.client() as client:
        assert client.post("/", content=lab.note).status_code == 200
        file = on_the_machine('online_hosts = ["other.test"]')
        refused = client.post("/", content=lab.note)
        assert (refused.status_code, file in refused.text) == (403, True)
        assert client.post("https://other.test/", content=lab.note).status_code == 200
        on_the_machine("online_hosts = [")
        assert client.post("https://other.test/", content=lab.note).status_code == 403
        on_the_machine('online_hosts = ["other.test"]')
    assert file in lab.user.json(*CHECK, status=3)["datasets"][0]["reasons"][-1]


def test_the_strictest_file_holds_and_is_named(lab, tmp_path):
    machine = on_the_machine('online_hosts = ["*.test"]\ninternal_hosts = ["*.hospital.test"]')
    shared = write_policy(tmp_path / "shared", 'online_hosts = ["other.test", "api.example"]')
    wider = {"online_hosts": ["*.test", "*.example"], "internal_hosts": ["*.test"]}
    lab.user.configure(catalogs=[str(tmp_path / "shared")], policy=wider)
    assert shared in lab.basis("--host", "service.test", status=3).err
    assert machine in lab.basis("--host", "api.example", status=3).err
    assert machine in lab.basis(status=3).err
    lab.basis("--host", "other.test")
    program = ("--", sys.executable, "-c", "")
    assert shared in lab.user.run("run", "--metrics", "service.test", *program, status=3).err
    assert machine in lab.user.run("run", "--internal", "*.test", *program, status=3).err
    with lab.client(metrics=["other.test"], internal=["llm.hospital.test:443"]):
        assert len(lab.user.events("--action", "run")[-1]["detail"]["policies"]) == 3
    lab.user.configure(guard={"internal": ["service.test"]})
    assert machine in lab.user.run("run", *program, status=3).err


def test_a_required_guard_cannot_be_turned_off(lab):
    file = on_the_machine("require_guard = true")
    lab.user.configure(policy={"require_guard": False})
    assert file in lab.user.run("run", "--no-watch", "--", sys.executable, "-c", "", status=3).err
    with pytest.raises(datamgr.RefusedError, match=r"policy\.toml"):
        datamgr.load("notes", guard=False)


@pytest.mark.parametrize("fault", ["unknown key", "folder", "broken link"])
def test_a_policy_that_cannot_be_read_permits_nothing(lab, fault):
    file = Path(on_the_machine("online_host = []"))
    if fault != "unknown key":
        file.unlink()
        file.mkdir() if fault == "folder" else file.symlink_to("gone")
    for command in (["path", "notes"], ["export", "quiz", "out"], ["run", "--", sys.executable, "-c", ""]):
        assert str(file) in lab.user.run(*command, status=2).err


def test_a_desktops_variable_does_not_hide_the_machines_policy(monkeypatch, tmp_path):
    monkeypatch.delenv("XDG_CONFIG_DIRS")
    usual = policy_files([])
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path))
    assert policy_files([]) == [*usual, tmp_path / "datamgr" / "policy.toml"]


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ("a.lab.example", "*.lab.example"),
        ("*.gpu.lab.example", "*.lab.example"),
        ("localhost:11434", "localhost"),
        ("10.2.0.0/24", "10.2.0.0/16"),
        ("10.2.0.7:80", "10.2.0.0/16"),
        ("/run/llm/a.sock", "/run/llm"),
        ("/run/llm", "/run/llm/.."),
    ],
)
def test_a_wider_entry_is_not_within_a_narrower(narrow, wide):
    narrow, wide = check_hosts(narrow), check_hosts(wide)
    assert (is_within(narrow, wide), is_within(wide, wide), is_within(wide, narrow)) == (True, True, False)
