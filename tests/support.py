"""Running datamgr as its user does."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import tomli_w
from click.testing import CliRunner

from datamgr.cli.root import root
from datamgr.workspace import Workspace

COMMAND = [sys.executable, "-m", "datamgr"]


def real_data(part):
    """A folder of real files, which are no part of the project."""
    folder = Path(os.environ.get("REAL_DATA", "/nonexistent"), part)
    if not folder.exists():
        pytest.skip(f"REAL_DATA does not name a folder that holds {part}")
    return folder


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)


class User:
    """Somebody with a home of their own."""

    def __init__(self, home):
        self.home = Path(home)
        self.env = {"DATAMGR_HOME": str(home)}
        self.config = {}
        self.configure(network={"backoff": 0.01, "retries": 2})

    def configure(self, **settings):
        for name, value in settings.items():
            self.config[name] = self.config.get(name, {}) | value if isinstance(value, dict) else value
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / "config.toml").write_text(tomli_w.dumps(self.config), encoding="utf-8")

    def rewrite(self, prefix, to):
        self.configure(rewrite={prefix: to})

    def write(self, path, content):
        """A file of the user's own catalog, such as "recipes/x.toml"."""
        file = self.home / "catalog" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else tomli_w.dumps(content), encoding="utf-8")
        return file

    def run(self, *arguments, status=0, input=None, env=None):
        """In this process, for speed. `status=None` takes any."""
        result = CliRunner().invoke(
            root, [str(a) for a in arguments], input, self.env | (env or {}), catch_exceptions=False
        )
        ran = Ran(result.exit_code, result.stdout, result.stderr)
        assert status in (None, ran.status), f"exit status {ran.status}\n{ran.text}"
        return ran

    def json(self, *arguments, **options):
        return self.run(*arguments, "--json", **options).json

    def start(self, *arguments, env=None, **options):
        """As a process of its own, which can be killed."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        environment = {**os.environ, **self.env, **(env or {})}
        return subprocess.Popen(
            [*COMMAND, *map(str, arguments)], env=environment, text=True, **pipes | options
        )

    def accept(self, name, *more):
        return self.run("accept", name, "--by", "Lab manager", "--purpose", "Testing", *more)

    def folder(self, name):
        return Path(self.json("show", name)["folder"])

    def events(self, *filters):
        return self.json("log", *filters)["events"]

    def workspace(self):
        return Workspace(self.home)


def flip_byte(file, at=0):
    """Corrupt a file, keeping its size and time."""
    status, content = file.stat(), bytearray(file.read_bytes())
    content[at] ^= 1
    file.write_bytes(content)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


async def drawn_details(user, name):
    """What the terminal UI shows of a dataset."""
    from datamgr.tui.app import DatamgrApp

    with user.workspace() as workspace:
        async with DatamgrApp(workspace).run_test() as pilot:
            while not getattr(getattr(pilot.app.screen, "pane", None), "details", None):
                await pilot.pause(0.02)
            await pilot.press("slash", *name, "enter")
            while (details := pilot.app.screen.pane.details) is None or details.name != name:
                await pilot.pause(0.02)
            return details
