"""What earlier runs left in a partial folder, and whether anyone may still be writing to it.

File locks do nothing on some cluster file systems, so a data file carries its writer in its name. It is
taken over, by an atomic rename, only if that writer let go of it or is known to be dead. Otherwise its
bytes are copied. No two processes ever write to one file.
"""

import contextlib
import functools
import hashlib
import os
import re
import socket
import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

RELEASED = "free"
IDLE_SECONDS = 300

_DATA_NAME = re.compile(r"(?P<slot>[0-9a-f]{16})-[0-9a-f]{8}\.(?P<writer>free|[0-9a-f]{8}-\d{1,10})")
_JOURNAL_NAME = re.compile(r"[0-9a-f]{16}-[0-9a-f]{8}\.log")


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


@functools.cache
def _machine() -> str:
    """Names the space in which a process id means something."""
    try:
        namespace = os.readlink("/proc/self/ns/pid")
    except OSError:
        namespace = ""
    return fingerprint(socket.gethostname() + namespace)[:8]


def this_writer() -> str:
    return f"{_machine()}-{os.getpid()}"


def slot_of(key: str) -> str:
    return fingerprint(key)[:16]


def new_file(folder: Path, slot: str) -> Path:
    return folder / f"{slot}-{os.urandom(4).hex()}.{this_writer()}"


def journal_of(file: Path) -> Path:
    return file.with_suffix(".log")


def may_be_in_use(file: Path) -> bool:
    match = _DATA_NAME.fullmatch(file.name)
    if not match or match["writer"] == RELEASED:
        return False
    machine, _, process = match["writer"].partition("-")
    if machine != _machine():
        return True
    if sys.platform == "win32":  # which refuses to rename or delete a file that is open
        return int(process) == os.getpid()
    try:
        os.kill(int(process), 0)
    except ProcessLookupError:
        return False
    except (PermissionError, OverflowError):
        pass
    return True


def take_over(file: Path) -> Path | None:
    if may_be_in_use(file):
        return None
    try:
        return file.rename(file.with_suffix(f".{this_writer()}"))
    except OSError:
        return None


def delete(file: Path) -> None:
    for path in (journal_of(file), file):
        with contextlib.suppress(OSError):
            path.unlink()


def delete_if_abandoned(file: Path) -> None:
    """At worst this fails another process's download. It cannot spoil one."""
    with contextlib.suppress(OSError):
        if time.time() - file.stat().st_mtime > IDLE_SECONDS:
            delete(file)
        elif taken := take_over(file):
            delete(taken)


def survey(folder: Path) -> dict[str, list[Path]]:
    """The resumable files of each slot, after clearing away those that can serve nobody."""
    names = os.listdir(folder)
    journals = {name for name in names if _JOURNAL_NAME.fullmatch(name)}
    unclaimed = set(journals)
    found: dict[str, list[Path]] = defaultdict(list)
    for name in names:
        if match := _DATA_NAME.fullmatch(name):
            file = folder / name
            unclaimed.discard(journal_of(file).name)
            if journal_of(file).name in journals:
                found[match["slot"]].append(file)
            else:
                delete_if_abandoned(file)
    for name in unclaimed:
        (folder / name).unlink(missing_ok=True)
    return found


def drop_partials(folder: Path, keys: Iterable[str]) -> None:
    """For downloads whose bytes turned up elsewhere, and which nothing would ever resume."""
    found = survey(folder) if folder.is_dir() else {}
    for key in keys:
        for file in found.get(slot_of(key), ()):
            delete_if_abandoned(file)
