"""Install a git hook that scans each commit."""

import os
import shlex
import sys
from pathlib import Path

from datamgr.catalog.base import Result
from datamgr.errors import UsageError
from datamgr.leaks import git
from datamgr.store import events
from datamgr.workspace import Workspace
from datamgr.workspace.destinations import require_free

_HEADER = "#!/bin/sh\n# Written by `datamgr hook install`. Delete this file to turn the scan off.\n"


class InstalledHook(Result):
    path: str
    command: str
    changed: bool


def install_hook(
    workspace: Workspace, repository: Path, *, strict: bool = False, allow_empty: bool = False
) -> InstalledHook:
    hook = git.hooks_folder(repository) / "pre-commit"
    if ".git" not in hook.parts:  # git's own folder is no part of a dataset, but `core.hooksPath` may be
        require_free(workspace, hook, needs_store=False)
    # An editor that commits has neither the shell's variables nor its virtual environment.
    # -P: the repository may hold a module named like one of ours.
    words = [Path(sys.executable).as_posix(), "-P", "-m", "datamgr", "scan", "--staged"]
    if strict:
        words.append("--strict")
    if allow_empty:
        words.append("--allow-empty")
    command = f"DATAMGR_HOME={shlex.quote(str(workspace.home.root))} {shlex.join(words)}"
    script = os.fsencode(f"{_HEADER}{command}\n")
    with workspace.logged(events.HookInstalled()):
        old = hook.read_bytes() if hook.is_file() else b""
        untouched = old.startswith(_HEADER.encode()) and old.count(b"\n") == script.count(b"\n")
        if hook.is_symlink() or (hook.exists() and not untouched):
            raise UsageError(
                f"{hook} already exists, and was left as it is. To scan too, add this line near its top:\n"
                f"  {command} || exit 1\n"
                "If the pre-commit tool manages it, add the hook `datamgr-scan` to its config instead."
            )
        hook.parent.mkdir(parents=True, exist_ok=True)
        hook.write_bytes(script)
        hook.chmod(0o755)
    return InstalledHook(path=str(hook), command=command, changed=old != script)
