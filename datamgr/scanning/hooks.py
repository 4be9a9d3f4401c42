"""The git hooks that scan commits, merges, commit messages and pushes."""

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
_ARGUMENTS = {
    "pre-commit": "--staged",
    "pre-merge-commit": "--staged",
    "commit-msg": '--message "$1"',
    "pre-push": '--push "$2"',
}
# Git LFS uploads from this hook, and does not install its own over another.
_PRE_PUSH = """refs=$(cat)
echo "$refs" | {} || exit 1
[ -z "$(git ls-files ':(attr:filter=lfs)')" ] || echo "$refs" | git lfs pre-push "$@"
"""


class InstalledHook(Result):
    path: str  # of the pre-commit hook, beside which the others lie
    command: str
    changed: bool
    hooks: list[str]
    notes: list[str]  # on those that are another's


def install_hooks(
    workspace: Workspace, repository: Path, *, strict: bool = False, allow_empty: bool = False
) -> InstalledHook:
    folder = git.hooks_folder(repository)
    first = folder / "pre-commit"
    if ".git" not in folder.parts:  # git's own folder is no part of a dataset, but `core.hooksPath` may be
        require_free(workspace, first, needs_store=False)
    # An editor that commits has neither the shell's variables nor its virtual environment.
    # -P: the repository may hold a module named like one of ours.
    scan = shlex.join([Path(sys.executable).as_posix(), "-P", "-m", "datamgr", "scan"])
    options = (" --strict" if strict else "") + (" --allow-empty" if allow_empty else "")
    home = f"DATAMGR_HOME={shlex.quote(str(workspace.home.root))}"
    commands = {name: f"{home} {scan} {arguments}{options}" for name, arguments in _ARGUMENTS.items()}
    changed, hooks, notes = False, [], []
    with workspace.logged(events.HookInstalled()):
        for name, command in commands.items():
            hook = folder / name
            script = os.fsencode(_HEADER + (_PRE_PUSH if name == "pre-push" else "{}\n").format(command))
            old = hook.read_bytes() if hook.is_file() else b""
            untouched = old.startswith(_HEADER.encode()) and old.count(b"\n") == script.count(b"\n")
            if not hook.is_symlink() and (untouched or not hook.exists()):
                folder.mkdir(parents=True, exist_ok=True)
                hook.write_bytes(script)
                hook.chmod(0o755)
                changed |= old != script
                hooks.append(name)
            elif hook == first:
                raise UsageError(
                    f"{hook} already exists, and was left as it is. To scan too, add this near its top:\n"
                    f"  {command} || exit 1\n"
                    "If the pre-commit tool manages it, add the hook `datamgr-scan` to its config instead."
                )
            else:
                notes.append(
                    f"{hook} already exists and was left as it is, so it does not scan. Delete it and "
                    f"install again (ours runs Git LFS too), or have it run: {command} || exit 1"
                )
    return InstalledHook(
        path=str(first), command=commands["pre-commit"], changed=changed, hooks=hooks, notes=notes
    )
