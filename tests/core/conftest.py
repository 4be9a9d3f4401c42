import hashlib
import os
import select
import time
from contextlib import suppress

import pytest

from datamgr.catalog.terms import USES

FILES = {"train.csv": b"id,text\n1,alpha\n2,beta\n3,gamma\n", "test.csv": b"id,text\n4,delta\n"}


@pytest.fixture
def files():
    return dict(FILES)


@pytest.fixture
def publish(user, server):
    """Serve files under the dataset's name, and add a recipe for them."""

    def publish(name="cases", files=FILES, *, terms="MIT", pinned=True):
        served = {f"{name}/{path}": content for path, content in files.items()}
        server.files.update(served)
        pins = [f"--sha256={hashlib.sha256(content).hexdigest()}" for content in files.values() if pinned]
        user.run("add", name, *map(server.url_of, served), "--terms", terms, *pins)

    return publish


@pytest.fixture
def held(user, server, publish):
    """The folder of `cases`, which has been fetched."""
    publish()
    user.run("fetch", "cases")
    server.requests.clear()
    return user.folder("cases")


@pytest.fixture
def agreement(user):
    """Write the terms `dua`, which need acceptance."""

    def write(*, train="allowed", **changes):
        clauses = {use: {"verdict": "forbidden", "reason": "Clause 1."} for use in USES}
        clauses["train"]["verdict"] = train
        terms = {"id": "dua", "title": "Use agreement", "summary": "Research only.", "needs_acceptance": True}
        user.write("licenses/dua.toml", terms | {"permissions": clauses} | changes)

    write()
    return write


@pytest.fixture
def lay_out(tmp_path):
    def lay_out(files=FILES, under="copy"):
        for path, content in files.items():
            file = tmp_path / under / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        return tmp_path / under

    return lay_out


@pytest.fixture
def snapshot():
    """Everything about a folder that a write would change."""

    def snapshot(folder):
        return {
            path: (path.is_file() and path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns)
            for path in [folder, *folder.rglob("*")]
        }

    return snapshot


@pytest.fixture
def quarantined(user):
    return lambda: sorted(f.read_bytes() for f in user.home.glob("quarantine/*/*/*") if f.is_file())


@pytest.fixture
def wait_for():
    def wait_for(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)

    return wait_for


@pytest.fixture
def posix():
    if os.name != "posix":
        pytest.skip("needs POSIX modes, links, signals or terminals")


@pytest.fixture
def converse(user, server, posix):
    """Run at a pseudo-terminal, answering each question. No request may leave until all are answered."""

    def converse(arguments, answers):
        ours, theirs = os.openpty()
        screen = b""
        with user.start(*arguments, stdin=theirs, stderr=theirs, start_new_session=True) as process:
            os.close(theirs)
            try:
                for question, answer in answers.items():
                    while question.encode() not in screen:
                        assert select.select([ours], [], [], 120)[0], screen
                        screen += os.read(ours, 4096)
                    assert server.requests == []
                    os.write(ours, answer.encode())
                with suppress(OSError):  # how Linux says that the other end has closed
                    while select.select([ours], [], [], 120)[0] and (more := os.read(ours, 4096)):
                        screen += more
                return process.wait(120), screen.decode()
            finally:
                process.kill()
                os.close(ours)

    return converse
