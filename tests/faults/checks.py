"""What must be true after any fault. What datamgr claims is held against the bytes on disk."""

import signal
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from faults.world import EDITIONS, sha256

from datamgr.errors import DatamgrError
from datamgr.operations.overview import overview
from datamgr.operations.show import show
from datamgr.operations.verify import verify

KILLED = (-signal.SIGKILL, -signal.SIGXFSZ)


class BrokenPromiseError(AssertionError):
    pass


def require(condition, promise, evidence=""):
    if not condition:
        raise BrokenPromiseError(f"{promise}\n{evidence}".strip())


@dataclass
class Held:
    state: str
    source: str
    claimed: dict  # path: SHA-256
    data: set  # the paths of its data files
    rows: dict
    on_disk: dict


@dataclass
class State:
    held: dict
    events: list
    contents: dict  # SHA-256: path, of all that is in data/, quarantine/ and the user's own folder
    stored: set  # the paths in data/
    litter: list


def hashes_in(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): sha256(file.read_bytes()) for file in files}


@contextmanager
def opened(world):
    """A fresh connection each time. The recipes never change, and reading them would be most of the cost."""
    try:
        with world.user.workspace() as workspace:
            workspace.catalog = world.catalog
            yield workspace
    except DatamgrError as error:
        raise BrokenPromiseError(f"the store does not open\n{error}") from None


def observe(world):
    user, held = world.user, {}
    with opened(world) as workspace:
        for listed in overview(workspace, held_only=True).datasets:
            shown = show(workspace, listed.name)
            held[listed.name] = Held(
                listed.state,
                shown.source,
                {file.path: file.sha256 for file in shown.files},
                {file.path for file in shown.files if file.role == "data"},
                {table.name: table.rows for table in shown.tables},
                hashes_in(Path(shown.folder)),
            )
        store = workspace.store
        require(not (store.db.exists and store.db.damaged_pages()), "the store has damaged pages")
        require(store.log.check().broken_at is None, "the log's chain is broken")
        events = list(store.log.events())
    places = [user.home / "data", user.home / "quarantine", world.own]
    contents = {digest: path for place in places for path, digest in hashes_in(place).items()}
    # A journal without its file, or a staging folder without its bag, holds no data and is cleared next time.
    left = [file for file in user.home.glob("partial/*/**/*") if file.is_file() and file.suffix != ".log"]
    left += [*world.outbox.glob(".*/bag"), *user.home.glob(".tmp*")]
    stored = {file for file in user.home.glob("data/*/**/*") if file.is_file()}
    return State(held, events, contents, stored, sorted(str(path.relative_to(world.lab)) for path in left))


def check_ending(ended, allowed):
    require("Traceback" not in ended.text, "a traceback was shown", ended.text)
    require(ended.status in allowed, f"the exit status is {ended.status}", ended.text)
    require(ended.status <= 0 or ended.text.strip(), "it failed without a word")


def check_nothing_is_lost(world, scenario, before):
    now = observe(world)
    require(now.events[: len(before.events)] == before.events, "the log lost an entry")
    for name, held in now.held.items():
        if held.state == "verified":
            require(held.claimed == held.on_disk, f"{name} shows as verified, but its files differ", held)
            data = {path: held.claimed[path] for path in held.data}
            editions = ({p: sha256(c) for p, c in files.items()} for files in EDITIONS[name].values())
            require(data in editions, f"{name} shows as verified, but no source ever had it", held)
    for name in before.held.keys() - set(scenario.changes):
        require(now.held.get(name) == before.held[name], f"{name} was disturbed", now.held.get(name))
    if not scenario.deletes:
        lost = [path for digest, path in before.contents.items() if digest not in now.contents]
        require(not lost, "bytes that were held are gone", lost)
    for name in before.held.keys() - now.held.keys():
        require(logged(now, before, "remove"), f"{name} is gone, and the log does not say so")
    for export in world.outbox.glob("[!.]*"):
        check_export(export)
        require(logged(now, before, "export"), "a copy was exported, and the log does not say so")
    return now


def logged(now, before, action):
    return sum((e.action, e.outcome) == (action, "ok") for e in now.events[len(before.events) :])


def check_export(export):
    if export.is_dir():
        found, manifest = hashes_in(export), export / "manifest-sha256.txt"
    else:
        require(zipfile.is_zipfile(export), "half an export is visible")
        top = zipfile.Path(export, f"{export.stem}/")
        names = (name.removeprefix(top.at) for name in top.root.namelist() if not name.endswith("/"))
        found, manifest = {n: sha256((top / n).read_bytes()) for n in names}, top / "manifest-sha256.txt"
    require("tagmanifest-sha256.txt" in found and manifest.exists(), "half an export is visible", found)
    listed = {path: digest for digest, path in map(str.split, manifest.read_text().splitlines())}
    payload = {path: digest for path, digest in found.items() if path.startswith("data/")}
    editions = (edition["official"] for edition in EDITIONS.values())
    wholes = ({f"data/{p}": sha256(c) for p, c in files.items()} for files in editions)
    require(listed == payload and payload in wholes, "half an export is visible", found)


def check_finished(world, now, goal, commands):
    """`goal` is what the same commands leave when nothing goes wrong."""
    require(now.held == goal.held, "the job is not finished", f"{now.held}\n{goal.held}")
    for arguments in commands:
        if arguments[0] == "export":
            require(Path(arguments[2]).exists(), "the export is not there")
    require(not now.litter, "working files are left behind", now.litter)
    require(now.stored == goal.stored, "data is left behind", now.stored ^ goal.stored)
    sound = [name for name, held in goal.held.items() if held.state == "verified"]
    with opened(world) as workspace:
        report = verify(workspace, sound)
    require(report.ok, "verify fails", report.findings)
