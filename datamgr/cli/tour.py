"""The demo's steps: real commands, run in this process, each with the exit status that it must give."""

import io
import json
import os
import shlex
import sys
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from typing import TextIO

import click

from datamgr.catalog.base import PassOrFail, Result
from datamgr.demo import material
from datamgr.demo.sandbox import Sandbox
from datamgr.display.blocks import heading, stack, styled
from datamgr.display.view import View, print_view


class CommandResult(Result):
    command: str
    exit_status: int
    expected: int


class DemoReport(PassOrFail):
    commands: list[CommandResult]


def demo_view(report: DemoReport) -> View:
    for step in report.commands:
        if step.exit_status != step.expected:
            yield styled(f"`{step.command}` gave exit status {step.exit_status}, not {step.expected}.", "red")
    if report.ok:
        yield heading("That was the tour, and its scratch home is now deleted.")
        yield "Next: `datamgr list`, `datamgr fetch healthsearchqa`, or `datamgr demo --tui`."


class _Relay(io.StringIO):
    """Writes to another stream, and is never a terminal, so that no command prompts."""

    def __init__(self, target: TextIO) -> None:
        super().__init__()
        self._target = target

    def write(self, text: str) -> int:
        return self._target.write(text)


def run_demo(sandbox: Sandbox, *, quiet: bool) -> DemoReport:
    commands: list[CommandResult] = []

    def run(command: str, expected: int = 0) -> None:
        print_view([styled(f"$ datamgr {command}", "bold cyan")])
        status = 0
        try:
            click.get_current_context().find_root().command.main(shlex.split(command), "datamgr")
        except SystemExit as ended:
            status = int(ended.code or 0)
        if status:
            print_view([styled(f"(exit status {status})", "dim")])
        commands.append(CommandResult(command=f"datamgr {command}", exit_status=status, expected=expected))

    # Errors join standard output, which keeps their order when the demo is piped.
    with redirect_stdout(io.StringIO() if quiet else sys.stdout), redirect_stderr(_Relay(sys.stdout)):
        _steps(sandbox, run)
    return DemoReport(ok=all(one.exit_status == one.expected for one in commands), commands=commands)


def _introduce(title: str, explanation: str) -> None:
    print_view([heading(title), stack(explanation)])


def _steps(sandbox: Sandbox, run: Callable[..., None]) -> None:
    _introduce(
        "1. Fetch and verify",
        "These datasets are made up, and come from a server on this machine. The commands are the real ones.",
    )
    run("fetch demo-questions")
    run("verify")

    _introduce("2. Catch a corrupted file", "One bit of train.csv is flipped, with its size and time kept.")
    sandbox.corrupt("demo-questions", "train.csv")
    run("verify", expected=1)
    run("fetch demo-questions")

    _introduce("3. Terms come first", "No request leaves until somebody has accepted them.")
    run("fetch demo-notes", expected=3)
    run("accept demo-notes --by 'Demo user' --purpose 'Trying datamgr'")
    run("fetch demo-notes")

    _introduce("4. May I pass it on?", "Open data is exported with its licence. Restricted data is not.")
    run("export demo-questions for-a-colleague.zip")
    run("export demo-notes leak.zip", expected=3)

    _introduce("5. Catch a leak", "A restricted note has ended up in a file of predictions.")
    leaked = {"prompt": material.note_text(7).upper(), "prediction": "B"}
    (sandbox.folder / "predictions.jsonl").write_text(json.dumps(leaked) + "\n", encoding="utf-8")
    run("scan predictions.jsonl", expected=1)

    python = os.path.basename(sys.executable)
    _introduce(
        "6. Stop a prompt",
        "A script sends an online model an open question, and then five words of a restricted note.",
    )
    (sandbox.folder / "eval.py").write_text(material.EVAL_SCRIPT)
    run(f"run -- {python} eval.py", expected=3)

    _introduce("7. Know which model used which data", "A model inherits the terms of what it read.")
    (sandbox.folder / "train.py").write_text(material.TRAIN_SCRIPT)
    run(f"run --use train --output ckpt --as demo-model -- {python} train.py")
    run("export demo-model model.zip", expected=3)
    run("runs demo-notes")

    _introduce("8. Show a compliance officer", "A signed bundle, with a report to read or print.")
    run("audit export audit")
    run("audit verify audit")

    _introduce("9. Rebuild it in another lab", "A lock file holds no data, so it can be published.")
    run("lock demo-questions")
    sandbox.move_to_an_empty_home()
    run("rebuild")
    run("verify --lock datamgr.lock --data other-lab/data")
