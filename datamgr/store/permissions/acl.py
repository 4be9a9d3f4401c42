"""The permissions of one file or folder: its mode and, on Linux, its POSIX ACL."""

import errno
import os
import stat
import struct
import sys
from collections.abc import Collection, Mapping
from typing import NamedTuple, Self

from datamgr.errors import TransferError

READ, ENTER = 4, 1
HAS_ACLS = sys.platform == "linux"
_ACCESS, _DEFAULT = "system.posix_acl_access", "system.posix_acl_default"
# As in the kernel's posix_acl_xattr.h: a version, and then a tag, permissions and an id for each entry.
_HEADER, _ENTRY, _NO_ID = struct.pack("<I", 2), struct.Struct("<HHI"), 2**32 - 1
_OWNER, _USER, _OWNING_GROUP, _GROUP, _MASK, _OTHER = 1, 2, 4, 8, 16, 32
_ABSENT = (errno.ENODATA, errno.ENOTSUP)

Entries = tuple[tuple[int, int], ...]  # each an id and its bits, in order of id


class Rule(NamedTuple):
    """The permissions in effect, with the ACL's mask applied, so that writing them back widens nothing."""

    uid: int
    gid: int
    owner: int
    group: int
    other: int
    users: Entries = ()
    groups: Entries = ()

    def allows(self, uid: int | None, gids: Collection[int], bits: int) -> bool:
        """Whether it has any of `bits`. The owner counts as having all, since it can change the mode."""
        if uid == self.uid:
            return True
        if (own := next((given for one, given in self.users if one == uid), None)) is not None:
            return bool(own & bits)
        shared = [given for gid, given in ((self.gid, self.group), *self.groups) if gid in gids]
        return any(given & bits for given in shared or [self.other])

    def allows_unnamed(self, bits: int) -> bool:
        return any(given & bits for given in (self.group, self.other, *dict(self.groups).values()))

    def naming(self, users: Mapping[int, int]) -> Self:
        return self._replace(users=tuple(sorted(users.items())))

    def closed(self) -> Self:
        """Closed to every account that it does not name."""
        return self._replace(group=0, other=0, groups=())


def read(path: str, status: os.stat_result | None = None) -> Rule:
    status = status or os.stat(path)
    mode = status.st_mode
    rule = Rule(status.st_uid, status.st_gid, mode >> 6 & 7, mode >> 3 & 7, mode & 7)
    # With an ACL the mode's group bits are its mask, and the kernel passes over an ACL whose mask is empty.
    if not (mask := rule.group) or not (stored := _attribute(path, _ACCESS)):
        return rule
    entries = [(tag, one, bits & mask) for tag, bits, one in _ENTRY.iter_unpack(stored[len(_HEADER) :])]
    return rule._replace(
        group=next(bits for tag, _, bits in entries if tag == _OWNING_GROUP),
        users=tuple((one, bits) for tag, one, bits in entries if tag == _USER),
        groups=tuple((one, bits) for tag, one, bits in entries if tag == _GROUP),
    )


def write(path: str, rule: Rule) -> None:
    if not (rule.users or rule.groups):
        special = stat.S_IMODE(os.stat(path).st_mode) & ~0o777
        os.chmod(path, special | rule.owner << 6 | rule.group << 3 | rule.other)
        _drop(path, _ACCESS)  # second: the mask would become the group's own bits
        return
    mask = rule.group
    for _, bits in (*rule.users, *rule.groups):
        mask |= bits
    entries = [
        (_OWNER, rule.owner, _NO_ID),
        *((_USER, bits, uid) for uid, bits in rule.users),
        (_OWNING_GROUP, rule.group, _NO_ID),
        *((_GROUP, bits, gid) for gid, bits in rule.groups),
        (_MASK, mask or ENTER, _NO_ID),  # never empty, or an entry that shuts somebody out would not count
        (_OTHER, rule.other, _NO_ID),
    ]
    try:
        if sys.platform != "linux":
            raise OSError(errno.ENOTSUP, "")
        os.setxattr(path, _ACCESS, _HEADER + b"".join(_ENTRY.pack(*entry) for entry in entries))
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        raise TransferError(
            "The data's file system takes no POSIX ACLs, so nobody was let in. Put `[storage] data` on one "
            "that does, or share through a group of just the accepted accounts and check it with `access`."
        ) from None


def drop_default(folder: str) -> None:
    """What new files in it would inherit."""
    _drop(folder, _DEFAULT)


def _drop(path: str, name: str) -> None:
    if sys.platform == "linux" and _attribute(path, name):
        os.removexattr(path, name)


def _attribute(path: str, name: str) -> bytes:
    try:
        return os.getxattr(path, name) if sys.platform == "linux" else b""
    except OSError as error:
        if error.errno not in _ABSENT:
            raise
        return b""
