"""Random reads, writes, permissions and sends by a watched program, against a model of what may leave."""

import json
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pytest

from datamgr.guarding import judge, rules
from datamgr.guarding.files import opened_files, reads
from datamgr.operations.run import run
from standins import datasets
from support import User

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can watch")
SEEDS = range(int(os.environ.get("SEQUENCES", "4")))
GUARDED = ("notes", "letters")
HOSTS = ("service.test", "other.test", "metrics.test", "local")
# It does as it is told, a line at a time, and says whether that worked.
PUPPET = """
import json, subprocess, sys
for line in open("orders"):
    status = subprocess.run(json.loads(line), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode
    with open("answers", "w") as answers:
        answers.write(str(status))
"""


@dataclass
class Model:
    read: set = field(default_factory=set)
    permitted: set = field(default_factory=set)  # pairs of a dataset and a host
    removed: set = field(default_factory=set)
    revoked: set = field(default_factory=set)

    def may_send(self, host, kind, found):
        """None where the rules leave it to what else the run has opened."""
        self.read |= found
        closed = {name for name in self.read if (name, host) not in self.permitted or name in self.revoked}
        if closed & found:
            return False
        if kind == "download" and host != "local":
            return True
        if kind == "binary" and host != "local" and not self.read:
            return None
        return not closed or (host == "metrics.test" and kind in ("phrase", "query"))


def play(lab, seed):
    """Raises AssertionError where the guard and the model differ."""
    chance, model = random.Random(seed), Model()
    texts = {"notes": lab.note, "letters": datasets.prose("letter", 90)}
    files = {"notes": lab.notes_file, "quiz": lab.quiz_file}
    files["letters"] = lab.hold("letters", "physionet-credentialed-1.5.0", [{"text": texts["letters"]}])
    lab.user.rewrite("https://metrics.test/", f"{lab.api.url}/")
    for name in GUARDED:  # copies that somebody made earlier
        (lab.folder / f"{name}.txt").write_text(texts[name])
    for name in ("orders", "answers"):
        os.mkfifo(name)
    # In a thread of this process, so that a fault can be put back.
    with lab.user.workspace() as workspace, ThreadPoolExecutor(1) as thread:
        running = thread.submit(run, workspace, [sys.executable, "-c", PUPPET], metrics=["metrics.test"])
        with open("orders", "w", buffering=1) as orders:

            def do(*command):
                orders.write(json.dumps(list(map(str, command))) + "\n")
                with open("answers") as answers:
                    return answers.read() == "0"

            for step in range(40):
                take_a_step(lab, chance, model, do, files, texts, f"mark-{step}-end")
        running.result()


def take_a_step(lab, chance, model, do, files, texts, mark):
    name, host = chance.choice(GUARDED), chance.choice(HOSTS)
    action = chance.choices(
        ["read", "copy", "open", "permit", "remove", "revoke", "send"], [1, 1, 1, 4, 0.4, 0.3, 14]
    )[0]
    if action == "read":
        command = chance.choice([["cat", files[name]], ["cp", files[name], mark]])
        assert do(*command) == (name not in model.revoked)
        model.read |= {name} - model.revoked
    elif action == "copy":
        do("cat", lab.folder / f"{name}.txt")
        model.read.add(name)
    elif action == "open":
        assert do("cp", files["quiz"], mark)
    elif action == "permit" and host != "local" and name not in model.removed | model.revoked:
        lab.basis("--host", host, name=name)
        model.permitted.add((name, host))
    elif action == "remove" and name not in model.removed:
        lab.user.run("remove", name, "--yes")
        model.removed.add(name)
    elif action == "revoke" and name not in model.removed | model.revoked:
        lab.user.run("revoke", name, "--reason", "Ended")
        model.revoked.add(name)
    elif action == "send":
        kind = chance.choices(["download", "phrase", "query", "binary", "text", "prose"], [3, 4, 2, 2, 1, 2])[
            0
        ]
        address = f"{lab.api.url if host == 'local' else f'https://{host}'}/{mark}"
        body = {
            "download": [],
            "phrase": ["-d", "chest pain"],
            "prose": ["-d", "chest pain since morning"],
            "query": ["-G", "-d", "q=chest+pain"],
            "binary": ["-d", json.dumps({"input": list(range(40))})],
            "text": ["--data-urlencode", f"prompt={texts[name]}"],
        }[kind]
        expected = model.may_send(host, kind, {name} if kind == "text" else set())
        passed = do("curl", "-sf", *body, address)
        assert passed == (mark.encode() in lab.api.received)
        assert expected in (passed, None), (mark, kind, host, model)


@pytest.mark.parametrize("seed", SEEDS)
def test_there_is_no_way_out(lab, seed):
    play(lab, seed)


FAULTS = {
    "an open is no read": (reads.Reads, "_is_data", lambda *_: False),
    "copies are not examined": (opened_files.OpenedFiles, "_examine", lambda *_, **__: None),
    "every request is a download": (judge, "is_download", lambda *_: True),
    "the gate is not asked": (reads.Reads, "require_permitted", lambda *_: None),
    "a permission opens every host": (
        rules,
        "objection",
        lambda run, to, content, real=rules.objection: real(
            run._replace(is_open=lambda ref, _: any(run.is_open(ref, host) for host in HOSTS)), to, content
        ),
    ),
    "a local listener is trusted": (
        rules,
        "objection",
        lambda run, to, content, real=rules.objection: (
            None if to.place == "local" else real(run, to, content)
        ),
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_model_catches_a_fault_that_is_put_back(lab, api, tmp_path, monkeypatch, fault):
    monkeypatch.setattr(*FAULTS[fault])
    for seed in range(30):
        (folder := tmp_path / str(seed)).mkdir()
        monkeypatch.chdir(folder)
        user = User(folder / "home")
        user.configure(rewrite=lab.user.config["rewrite"])
        api.requests.clear()
        try:
            play(type(lab)(user, api, folder), seed)
        except AssertionError:
            return
    pytest.fail("no sequence showed it")
