"""How soon the terminal UI opens on a large store, and how soon a key is answered during a fetch.

    python benchmarks/tui_opening.py [--runs 5]

It runs the real command in a pseudo-terminal, so it needs Linux or macOS.
"""

import argparse
import fcntl
import hashlib
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

import tomli_w

from datamgr.operations.fetch import fetch
from datamgr.workspace import Workspace

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from standins.files import FileServer

DATASETS, FILES, EVENTS = 500, 100_000, 100_000
SITE = "https://data.example/"
DETAILS_SHOWN = "Share it with others"
KEYS = 30


class Terminal:
    def __init__(self, home):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        environment = os.environ | {"DATAMGR_HOME": str(home), "TERM": "xterm-256color"}
        command = [sys.executable, "-m", "datamgr", "tui"]
        self._process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, env=environment)
        os.close(slave)

    def press(self, keys, until):
        """The seconds until those words are drawn."""
        began, drawn = time.perf_counter(), b""
        os.write(self._master, keys.encode())
        while until.encode() not in drawn:
            if not select.select([self._master], [], [], 60)[0] or time.perf_counter() - began > 120:
                raise TimeoutError(f"{until!r} was never drawn")
            drawn += os.read(self._master, 2**16)
        return time.perf_counter() - began

    def kill(self):
        """The CPU seconds that it had used."""
        self._process.kill()
        usage = os.wait4(self._process.pid, 0)[2]
        self._process.wait()
        os.close(self._master)
        return usage.ru_utime + usage.ru_stime


def write_recipe(home, name, paths):
    files = [{"url": SITE + path} for path in paths]
    recipe = {
        "name": name,
        "title": f"Made up {name}",
        "terms": "MIT",
        "sources": [{"kind": "url", "files": files}],
    }
    (home / "catalog/recipes" / f"{name}.toml").write_text(tomli_w.dumps(recipe))


def new_home(home, server):
    (home / "catalog/recipes").mkdir(parents=True)
    (home / "config.toml").write_text(tomli_w.dumps({"rewrite": {SITE: f"{server.url}/"}}))
    with Workspace(home) as workspace:
        workspace.store.db.open()
    return home


def fill(home):
    """One dataset is really fetched, and its records are copied for the rest. The first has the files."""
    names = [f"set-{number:03}" for number in range(DATASETS)]
    for name in names:
        write_recipe(home, name, ["rows.csv"])
    with Workspace(home) as workspace:
        fetch(workspace, names[:1]).raise_if_failed()
        store, first = workspace.store, workspace.dataset(names[0])
        (file,) = store.files.of(first.ref)
        with store.db.transaction():
            for dataset in map(workspace.dataset, names[1:]):
                own = {"dataset": dataset.ref, "recipe": dataset.recipe, "lineage": dataset.lineage}
                store.holdings.put(dataset.ref, first.holding.model_copy(update=own))
                store.files.put(dataset.ref, [file])
                store.examined.put(dataset.ref, store.examined.get(first.ref))
            paths = (f"images/{number:06}.png" for number in range(FILES - 1))
            many = (file._replace(path=p, sha256=hashlib.sha256(p.encode()).hexdigest()) for p in paths)
            store.files.put(first.ref, many)
            store.holdings.put(first.ref, first.holding.model_copy(update={"files": FILES}))
            for number in range(EVENTS):
                store.log.append("path", f"{names[number % DATASETS]}@1", "ok", "Gave its folder.")
    return home


def opening(home):
    began, terminal = time.perf_counter(), Terminal(home)
    terminal.press("", DETAILS_SHOWN)
    return time.perf_counter() - began, terminal.kill()


def key_delays(home, server):
    """From a press of j until the next dataset's details are drawn: at rest, then beside a download."""
    write_recipe(home, "zz-large", [f"{number}.bin" for number in range(4)])
    terminal = Terminal(home)
    terminal.press("", DETAILS_SHOWN)

    def walk():
        return [terminal.press("j", f"Made up set-{number:03}") for number in range(1, KEYS + 1)]

    at_rest = walk()
    terminal.press("G", "Made up zz-large")
    terminal.press("f", "To download")
    terminal.press("\r", "MB/s")
    terminal.press("q", "Fetch zz-large")
    time.sleep(0.5)
    terminal.press("g", "Made up set-000")
    began, sent = time.perf_counter(), server.bytes_sent
    fetching = walk()
    rate = (server.bytes_sent - sent) / (time.perf_counter() - began)
    if not server.at_once:
        raise RuntimeError("The download ended before the keys did, so the figures would flatter.")
    terminal.kill()
    return at_rest, fetching, rate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch, FileServer(throttle=5_000_000) as server:
        folder = Path(scratch)
        os.environ |= {
            "DATAMGR_KEY_FILE": str(folder / "key"),
            "DATAMGR_PASSPHRASE": "",
            "no_proxy": "127.0.0.1",
        }
        with (folder / "zeros").open("wb") as zeros:
            zeros.truncate(300_000_000)
        server.files |= {"rows.csv": b"id\n1\n"} | {f"{number}.bin": folder / "zeros" for number in range(4)}
        homes = {
            "empty": new_home(folder / "empty", server),
            "large": fill(new_home(folder / "large", server)),
        }

        # In turn, so that other load on the machine falls on both alike.
        rounds = [{name: opening(home) for name, home in homes.items()} for _ in range(runs)]
        print(f"{DATASETS} held datasets, {FILES:,} files in one, {EVENTS:,} log entries. Median of {runs}.")
        for place, clock in enumerate(("wall", "CPU")):
            empty, large = (statistics.median(one[name][place] for one in rounds) for name in homes)
            print(f"Opening, {clock}: empty {empty:.2f} s, large {large:.2f} s, ratio {large / empty:.2f}")

        at_rest, fetching, rate = key_delays(homes["large"], server)
        for when, delays in (("at rest", at_rest), (f"during a fetch at {rate / 1e6:.0f} MB/s", fetching)):
            print(
                f"Key to details, {when}: median {statistics.median(delays):.3f} s, worst {max(delays):.3f} s"
            )


if __name__ == "__main__":
    main()
