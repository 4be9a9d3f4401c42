"""Real datamgr processes, forked from one that has imported it, so that no fault is spent on start-up."""

import gc
import importlib
import json
import mmap
import os
import pkgutil
import signal
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from faults import injection

HANG_SECONDS = 150
LIBRARIES = ("filelock", "httpcore", "keyring.backends.fail", "rich.progress", "sqlite_utils", "stamina")


class Ended(NamedTuple):
    status: int  # negative for a signal
    text: str
    steps: int


class Launcher:
    """The forking happens in a process of its own, since the stand-ins give this one threads."""

    def __init__(self):
        self._process = subprocess.Popen(
            [sys.executable, "-B", "-m", "faults.launcher"],
            cwd=Path(__file__).parents[1],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run_together(self, jobs, environment):
        """Each job is a command's arguments and its fault."""
        print(json.dumps([jobs, environment], default=str), file=self._process.stdin, flush=True)
        return [Ended(*ended) for ended in json.loads(self._process.stdout.readline())]

    def close(self):
        self._process.communicate()


def import_everything():
    import datamgr
    from datamgr.catalog.catalog import shipped_catalog

    # Hidden as the product hides them, or sqlite-utils would make every fork a large one.
    sys.modules.update(pandas=None, numpy=None)
    for name in LIBRARIES:
        importlib.import_module(name)
    del sys.modules["pandas"], sys.modules["numpy"]
    for module in pkgutil.walk_packages(datamgr.__path__[:1], "datamgr."):
        if not module.name.startswith(("datamgr.tui", "datamgr.harnesses", "datamgr.__main__")):
            importlib.import_module(module.name)
    shipped_catalog()
    gc.freeze()


def become(arguments, fault, output, steps):
    from datamgr.cli import main

    def tell(number):
        steps[:] = number.to_bytes(len(steps))

    status = 1
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        sys.stdout, sys.stderr = os.fdopen(1, "w"), os.fdopen(2, "w", buffering=1)
        signal.alarm(HANG_SECONDS)
        sys.argv = ["datamgr", *arguments]
        injection.arm(fault, tell)
        main()
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def start(arguments, fault):
    (reading, writing), steps = os.pipe(), mmap.mmap(-1, 4)
    if (pid := os.fork()) == 0:
        become(arguments, fault, writing, steps)
    os.close(writing)
    return pid, reading, steps


def wait(pid, reading, steps):
    with open(reading, errors="replace") as output, steps:
        text = output.read()
        return Ended(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), text, int.from_bytes(steps[:]))


if __name__ == "__main__":
    import_everything()
    for line in sys.stdin:
        jobs, environment = json.loads(line)
        os.environ.update(environment)
        children = [start(*job) for job in jobs]
        # Each is reaped at once, as by a shell: until then the others would take it to be alive.
        with ThreadPoolExecutor(len(children)) as waiters:
            print(json.dumps(list(waiters.map(lambda child: wait(*child), children))), flush=True)
