"""Which accounts can read some files, from their permissions and those of every folder above them."""

import os
import stat
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from datamgr.store.permissions import accounts, acl
from datamgr.store.permissions.acl import ENTER, READ, Rule


class _Route(NamedTuple):
    """The permissions of a file and of the folders above it. Most files of a dataset share them."""

    folders: frozenset[Rule]
    file: Rule

    def allows(self, uid: int | None, gids: Collection[int]) -> bool:
        # A folder need not be listable: a dataset's file names are no secret.
        return self.file.allows(uid, gids, READ) and all(one.allows(uid, gids, ENTER) for one in self.folders)

    @property
    def allows_unnamed(self) -> bool:
        return self.file.allows_unnamed(READ) and all(one.allows_unnamed(ENTER) for one in self.folders)


class Readers(NamedTuple):
    files: int  # those that were looked at
    readable: dict[int, int]  # how many of them each uid can read, where it is any
    everyone: bool  # an account that is named nowhere, and in no group, can read some
    unlisted_groups: list[str]  # which can read some, and of which no member is listed
    unexamined: int  # files whose permissions could not be read
    hard_linked: int


def readers_of(files: Iterable[str], also: Collection[int] = ()) -> Readers:
    """`also` are uids to ask about, which the name service may not list."""
    routes: Counter[_Route] = Counter()
    above: dict[str, frozenset[Rule]] = {}
    unexamined = hard_linked = 0
    for file in files:
        try:
            if stat.S_ISLNK((status := os.lstat(file)).st_mode):
                status = os.stat(file := os.path.realpath(file))
            if (folder := os.path.dirname(file)) not in above:
                above[folder] = frozenset(map(acl.read, folders_down_to(folder)))
            routes[_Route(above[folder], acl.read(file, status))] += 1
            hard_linked += status.st_nlink > 1
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            unexamined += 1

    rules = {rule for route in routes for rule in (route.file, *route.folders)}
    named = {*also, *(rule.uid for rule in rules), *(uid for rule in rules for uid, _ in rule.users)}
    groups = {uid: set(accounts.groups_of(uid)) for uid in named}
    unlisted = []
    everyone = any(route.allows(None, ()) for route in routes)
    if any(route.allows_unnamed for route in routes):  # listing a large directory service is slow
        directory = accounts.Directory()
        gids = {gid for rule in rules for gid in (rule.gid, *dict(rule.groups))}
        for uid in directory.primary_groups:
            groups.setdefault(uid, set())
        for gid in sorted(gids):
            members = directory.members(gid)
            for uid in members:
                groups.setdefault(uid, set()).add(gid)
            if not members and any(_depends_on(gid, gids, route) for route in routes):
                unlisted.append(accounts.group_name(gid))
    counts = {
        uid: sum(n for route, n in routes.items() if route.allows(uid, gids_of_uid))
        for uid, gids_of_uid in groups.items()
    }
    readable = {uid: count for uid, count in counts.items() if count}
    return Readers(routes.total(), readable, everyone, unlisted, unexamined, hard_linked)


def _depends_on(gid: int, gids: set[int], route: _Route) -> bool:
    """Whether joining the group lets somebody in, alone or with the other groups on the path."""
    return any(
        route.allows(None, rest | {gid}) and not route.allows(None, rest) for rest in (set(), gids - {gid})
    )


def folders_down_to(folder: str) -> list[str]:
    """By its real path, which whoever comes through a link must pass too."""
    found = [os.path.realpath(folder)]
    while (parent := os.path.dirname(found[0])) != found[0]:
        found.insert(0, parent)
    return found


def closed_to(uid: int, folder: str) -> list[str]:
    """The folders above it that the account cannot pass through."""
    gids = accounts.groups_of(uid)
    return [one for one in folders_down_to(folder)[:-1] if not acl.read(one).allows(uid, gids, ENTER)]
