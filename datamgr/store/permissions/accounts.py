"""This machine's accounts and groups, as its name service gives them. Windows has none of this kind."""

import os
from contextlib import suppress

from datamgr.cached import cached_property
from datamgr.catalog.attestations import Account
from datamgr.errors import UsageError

SUPPORTED = os.name == "posix"
if SUPPORTED:
    import grp
    import pwd


def require_supported() -> None:
    if not SUPPORTED:
        raise UsageError("This needs Unix accounts: datamgr does not read Windows' access lists.")


def me() -> Account:
    require_supported()
    return numbered(os.geteuid())


def named(name: str) -> Account | None:
    """With the name as the service spells it, since some take any letter case."""
    require_supported()
    try:
        return numbered(pwd.getpwnam(name).pw_uid)
    except (KeyError, ValueError):
        return None


def numbered(uid: int) -> Account:
    """A number that no account has can still be in an ACL, and goes to whoever is given it next."""
    try:
        return Account(name=pwd.getpwuid(uid).pw_name, uid=uid)
    except KeyError:
        return Account(name=f"uid {uid}", uid=uid)


def exists(account: Account) -> bool:
    return named(account.name) == account


def groups_of(uid: int) -> frozenset[int]:
    try:
        entry = pwd.getpwuid(uid)
    except KeyError:
        return frozenset()
    return frozenset(os.getgrouplist(entry.pw_name, entry.pw_gid))


def group_name(gid: int) -> str:
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return f"gid {gid}"


class Directory:
    """Whatever the name service will list. One for a whole university often lists local accounts alone."""

    @cached_property
    def primary_groups(self) -> dict[int, int]:
        return {entry.pw_uid: entry.pw_gid for entry in pwd.getpwall()}

    def members(self, gid: int) -> set[int]:
        found = {uid for uid, primary in self.primary_groups.items() if primary == gid}
        with suppress(KeyError):
            group = grp.getgrgid(gid)
            found.update(one.uid for one in map(named, group.gr_mem) if one)
            if (namesake := pwd.getpwnam(group.gr_name)).pw_gid == gid:  # an account's private group
                found.add(namesake.pw_uid)
        return found
