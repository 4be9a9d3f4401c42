"""The tour: real commands, each with the exit status that it must give."""

import json
import os
import shlex
import sys
from collections.abc import Sequence
from typing import Protocol

from datamgr.catalog.base import Result
from datamgr.demo import material
from datamgr.demo.sandbox import Sandbox


class Narrator(Protocol):
    def introduce(self, title: str, explanation: str) -> None: ...

    def run(self, arguments: Sequence[str]) -> int: ...


class Ran(Result):
    command: str
    exit_status: int
    expected: int


class Tour(Result):
    ok: bool
    commands: list[Ran]

    @property
    def exit_status(self) -> int:
        return int(not self.ok)


def take_tour(sandbox: Sandbox, narrator: Narrator) -> Tour:
    commands: list[Ran] = []

    def run(command: str, expected: int = 0) -> None:
        status = narrator.run(shlex.split(command))
        commands.append(Ran(command=f"datamgr {command}", exit_status=status, expected=expected))

    narrator.introduce(
        "1. Fetch and verify",
        "These datasets are made up, and come from a server on this machine. The commands are the real ones.",
    )
    run("fetch demo-questions")
    run("verify")

    narrator.introduce(
        "2. Catch a corrupted file", "One bit of train.csv is flipped, with its size and time kept."
    )
    sandbox.corrupt("demo-questions", "train.csv")
    run("verify", expected=1)
    run("fetch demo-questions")

    narrator.introduce("3. Terms come first", "No request leaves until somebody has accepted them.")
    run("fetch demo-notes", expected=3)
    run("accept demo-notes --by 'Demo user' --purpose 'Trying datamgr'")
    run("fetch demo-notes")

    narrator.introduce(
        "4. May I pass it on?", "Open data is exported with its licence. Restricted data is not."
    )
    run("export demo-questions for-a-colleague.zip")
    run("export demo-notes leak.zip", expected=3)

    narrator.introduce("5. Catch a leak", "A restricted note has ended up in a file of predictions.")
    leaked = {"prompt": material.note_text(7).upper(), "prediction": "B"}
    (sandbox.folder / "predictions.jsonl").write_text(json.dumps(leaked) + "\n", encoding="utf-8")
    run("scan predictions.jsonl", expected=1)

    python = os.path.basename(sys.executable)
    narrator.introduce(
        "6. Stop a prompt",
        "An ordinary script sends an open question and a restricted note to an online model.",
    )
    (sandbox.folder / "eval.py").write_text(material.ASKS)
    run(f"run -- {python} eval.py", expected=3)

    narrator.introduce("7. Know which model used which data", "A model inherits the terms of what it read.")
    (sandbox.folder / "train.py").write_text(material.TRAINS)
    run(f"run --use train --output ckpt --as demo-model -- {python} train.py")
    run("export demo-model model.zip", expected=3)
    run("runs demo-notes")

    narrator.introduce("8. Show a compliance officer", "A signed bundle, with a report to read or print.")
    run("audit export audit")
    run("audit verify audit")

    narrator.introduce("9. Rebuild it in another lab", "A lock file holds no data, so it can be published.")
    run("lock demo-questions")
    sandbox.move_to_an_empty_home()
    run("rebuild")
    run("verify --lock datamgr.lock --data other-lab/data")
    return Tour(ok=all(ran.exit_status == ran.expected for ran in commands), commands=commands)
