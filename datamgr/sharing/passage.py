"""The way down to a shared copy, through datamgr's own folders. It must lead to nothing else."""

import os
from pathlib import Path

from datamgr.dataset import Dataset
from datamgr.store.home import DATA_AREAS
from datamgr.store.permissions import accounts, acl
from datamgr.store.permissions.acl import ENTER, READ
from datamgr.workspace import Workspace

_AREAS = (*DATA_AREAS, "spool")


def set_passage(workspace: Workspace, dataset: Dataset, earlier: set[int]) -> list[str]:
    """Let through whoever reads a copy beneath, and nobody who once did. `earlier` read this one."""
    top = dataset.managed.resolve()
    versions, data, root = dataset.managed.parents[:3]
    known = earlier | {one.uid for one in workspace.store.colleagues.all()}
    mine, warnings = _readers([top]), []
    # Two syncs of different datasets both edit these folders.
    with workspace.store.db.transaction():
        for folder, beneath in ((versions, "*"), (data, "*/*"), (root, "data/*/*")):
            if not top.is_relative_to(real := folder.resolve()):  # a link leads round it
                continue
            rule, needed = acl.read(str(real)), _readers(list(folder.glob(beneath)))
            users = {u: bits for u, bits in rule.users if bits != ENTER or u in needed or u not in known}
            new = {uid for uid in mine if not rule.allows(uid, accounts.groups_of(uid), ENTER)}
            exposed = [entry for entry in real.iterdir() if _is_open(entry, new)] if new else []
            if os.geteuid() not in (0, rule.uid):
                continue
            if theirs := [one for one in exposed if not _is_ours(workspace, one, in_root=folder == root)]:
                warnings.append(
                    f"{real} was not opened, since that would also open {theirs[0]}, which is not datamgr's "
                    "to change. Close or move that, and sync again."
                )
            else:
                for entry in exposed:
                    acl.write(str(entry), acl.read(str(entry)).closed())
                    warnings.append(
                        f"{entry} was closed to other accounts, or it would have been opened too."
                    )
                users |= {uid: users.get(uid, 0) | ENTER for uid in new}
            if rule.naming(users) != rule:
                acl.write(str(real), rule.naming(users))
    return warnings


def _readers(copies: list[Path]) -> set[int]:
    return {
        uid for copy in copies if copy.is_dir() for uid, bits in acl.read(str(copy)).users if bits & ENTER
    }


def _is_open(entry: Path, uids: set[int]) -> bool:
    """By its group or to everyone. An entry that names the account is a grant."""
    if entry.is_symlink():
        return False
    rule = acl.read(str(entry))
    unnamed = uids - dict(rule.users).keys()
    return any(rule.allows(uid, accounts.groups_of(uid), READ | ENTER) for uid in unnamed)


def _is_ours(workspace: Workspace, entry: Path, *, in_root: bool) -> bool:
    in_place = (Path(one.folder).resolve() for one in workspace.store.holdings.all() if one.folder)
    if any(folder.is_relative_to(entry) or entry.is_relative_to(folder) for folder in in_place):
        return False
    home = workspace.home
    own = [home.config, home.database, home.keys, home.catalog, home.arrivals]
    own += (home.root / "index", home.root / "locks")
    return not in_root or entry.name in _AREAS or entry in (one.resolve() for one in own)
