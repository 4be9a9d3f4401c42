import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from datamgr.store import folders
from datamgr.store.connection import uri_of

SHIM = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
int flock(int fd, int how) { errno = FAULT; return -1; }
int fcntl64(int fd, int command, void *argument) {
    if (command >= 5 && command <= 7) { errno = FAULT; return -1; }  /* F_GETLK, F_SETLK, F_SETLKW */
    return ((int (*)(int, int, ...))dlsym(RTLD_NEXT, "fcntl"))(fd, command, argument);
}
int fcntl(int fd, int command, void *argument) { return fcntl64(fd, command, argument); }
"""
ACCEPT = ("accept", "cmexam", "--by", "Lab manager", "--purpose", "Testing")


@pytest.mark.parametrize(("fault", "cure"), [("ENOSYS", "`flock`"), ("ENOLCK", "lockd")])
def test_a_lack_of_locks_is_named_and_reading_needs_none(user, tmp_path, fetch_notes, fault, cure):
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and a C compiler")
    shim = tmp_path / "shim.so"
    compiler = ["cc", "-shared", "-fPIC", f"-DFAULT={fault}", "-xc", "-", "-o", shim, "-ldl"]
    subprocess.run(compiler, input=SHIM.encode(), check=True)

    def run(*command, **env):
        process = user.start(*command, env={"LD_PRELOAD": str(shim), **env})
        said = process.communicate(timeout=100)[1]
        return process.returncode, said

    status, said = run(*ACCEPT)
    assert status == 6 and cure in said
    assert not list(user.home.parent.rglob("*.key")) + list(user.home.glob("manifest*"))
    fetch_notes()
    status, said = run("verify")
    assert status == 6 and cure in said
    assert run("verify", DATAMGR_READONLY="1", DATAMGR_SPOOL=str(tmp_path / "spool"))[0] == 0


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\server\lab share\manifest.db"), "file:////server/lab%20share/manifest.db"),
        (PureWindowsPath(r"C:\Users\é\manifest.db"), "file:///C:/Users/%C3%A9/manifest.db"),
        (PurePosixPath("/home/a?b#c%/manifest.db"), "file:///home/a%3Fb%23c%25/manifest.db"),
    ],
)
def test_no_home_becomes_the_host_of_a_uri(path, uri):
    assert uri_of(path) == uri


@pytest.mark.skipif(os.name == "nt", reason="there it would name a server")
def test_sqlite_takes_the_uri_of_a_unc_path(tmp_path):
    sqlite3.connect(uri_of(PureWindowsPath(f"/{tmp_path}/a.db")), uri=True).close()
    assert (tmp_path / "a.db").exists()


@pytest.mark.skipif(os.name == "nt", reason="it has no mount options")
@pytest.mark.parametrize(
    ("mount", "status"),
    [("lustre rw,localflock", 6), ("lustre rw,flock", 0), ("nfs rw,nolock", 6), ("nfs4 local_lock=none", 0)],
)
def test_locks_that_hold_on_one_node_only_are_refused(user, tmp_path, monkeypatch, mount, status):
    (mounts := tmp_path / "mounts").write_text(f"disk / ext4 rw 0 0\nserver {user.home} {mount} 0 0\n")
    monkeypatch.setattr(folders, "_MOUNTS", mounts)
    assert ("one node only" in user.run(*ACCEPT, status=status).err) == bool(status)
