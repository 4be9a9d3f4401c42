"""Setting ACLs so that just the accounts which the gate permits can read a copy."""

import os
import shlex
import stat
from pathlib import Path

from pydantic import Field

from datamgr.catalog.attestations import Account
from datamgr.catalog.base import Result
from datamgr.dataset import Dataset
from datamgr.progress import Progress
from datamgr.sharing.readers import colleagues
from datamgr.store import events, folders
from datamgr.store.permissions import accounts, acl
from datamgr.store.permissions.acl import ENTER, READ
from datamgr.store.private_files import is_open_to_others
from datamgr.words import counted
from datamgr.workspace import Workspace


class Synced(Result):
    readers: list[str]  # the accounts that the gate permits, besides the owner's
    granted: list[str] = Field(default_factory=list)
    removed: list[str] = Field(default_factory=list)
    commands: list[str] = Field(default_factory=list)  # to run on a folder that is recorded in place
    warnings: list[str] = Field(default_factory=list)


def sync_access(workspace: Workspace, dataset: Dataset, progress: Progress) -> Synced:
    with workspace.exclusive(dataset, progress):
        dataset = workspace.dataset(dataset.ref)
        answers = colleagues(workspace, dataset).items()
        permitted = [one for one, answer in answers if not answer.refusal and accounts.exists(one)]
        names = sorted(one.name for one in permitted)
        if dataset.folder != dataset.managed:
            return _commands_to_run(workspace, dataset, permitted)
        with workspace.logged(events.AccessSynced(readers=names), dataset) as event:
            top, uids = os.path.realpath(dataset.managed), {one.uid for one in permitted}
            rule = acl.read(top)
            before = {uid for uid, bits in rule.users if bits}
            # Whoever is to go loses the way in first, and a newcomer gets it last, so a kill opens nothing.
            _set_readers(top, before & uids, READ | ENTER)
            event.removed = sorted(accounts.numbered(uid).name for uid in before - uids)
            for folder in workspace.home.side_folders(dataset.ref):
                _set_readers(str(folder), set(), ENTER)
            warnings = _set_readers_within(workspace, dataset, top, uids, progress)
            _set_readers(top, uids, READ | ENTER)
            event.granted = sorted(one.name for one in permitted if one.uid not in before)
            warnings += _open_parent_folders(workspace, dataset, before)
        return Synced(readers=names, granted=event.granted, removed=event.removed, warnings=warnings)


def _set_readers(path: str, uids: set[int], bits: int) -> None:
    acl.write(path, acl.read(path).closed().naming(dict.fromkeys(uids, bits)))
    if bits & ENTER:
        acl.drop_default(path)


def _set_readers_within(
    workspace: Workspace, dataset: Dataset, top: str, uids: set[int], progress: Progress
) -> list[str]:
    """A file that is not on record may be anything, so it is for the owner alone."""
    recorded = {os.path.join(top, file.path) for file in workspace.store.files.of(dataset.ref)}
    linked = foreign = 0
    # No link is followed: it may lead to a folder of the user's own.
    for _, entry in folders.entries(top):
        progress.raise_if_cancelled()
        path, status = entry.path, entry.stat(follow_symlinks=False)
        is_folder = stat.S_ISDIR(status.st_mode)
        if not is_folder and (not stat.S_ISREG(status.st_mode) or status.st_nlink > 1):
            linked += 1
        elif os.geteuid() not in (0, status.st_uid):
            foreign += 1
        elif is_folder:
            _set_readers(path, uids, READ | ENTER)
        else:
            _set_readers(path, uids if path in recorded else set(), READ)
    left = {"linked to another place": linked, "owned by another account": foreign}
    return [f"Left unchanged, as {why}: {counted(count, 'file')}." for why, count in left.items() if count]


def _commands_to_run(workspace: Workspace, dataset: Dataset, permitted: list[Account]) -> Synced:
    others = workspace.store.bystanders.get(dataset.ref)
    files = workspace.store.files.of(dataset.ref) if others and others.everything else ()
    place = next((Path(dataset.locate(file)) for file in files if file.location), dataset.folder)
    owner, me, target = place.stat().st_uid, accounts.me(), shlex.quote(os.path.realpath(place))
    readers = [one for one in (me, *permitted) if one.uid not in (0, owner)]
    commands = [f"setfacl -R -P -b {target}", f"chmod -R go-rwx {target}"]
    if readers:
        entries = ",".join(f"u:{one.name if accounts.exists(one) else one.uid}:rX" for one in readers)
        commands.append(f"setfacl -R -P -m {shlex.quote(entries)} {target}")
    aside = filter(is_open_to_others, workspace.home.side_folders(dataset.ref))
    commands += (f"chmod go-rwx {shlex.quote(str(folder))}" for folder in aside)
    warnings = []
    if others and not others.everything:
        warnings.append("The folder holds other files too, and these commands would reach them.")
    if me.uid not in (0, owner):
        keeper = accounts.numbered(owner).name
        warnings.append(f"Only {keeper} can run them, and they shut out whoever your record does not know.")
    return Synced(readers=sorted(one.name for one in permitted), commands=commands, warnings=warnings)
