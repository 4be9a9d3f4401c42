"""Who can read a copy beside who may, and setting ACLs so that the two agree."""

import os
import shlex
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pydantic import Field, computed_field

from datamgr.catalog.attestations import Acceptance, Account
from datamgr.catalog.base import DatasetResult, Result
from datamgr.catalog.verdicts import AcceptanceState, Entitlement
from datamgr.dataset import Dataset
from datamgr.progress import Progress
from datamgr.store import events, folders
from datamgr.store.folders import walk
from datamgr.store.home import DATA_AREAS
from datamgr.store.permissions import accounts, acl
from datamgr.store.permissions.acl import ENTER, READ
from datamgr.store.permissions.readers import Readers, closed_to, readers_of
from datamgr.store.private_files import is_open_to_others
from datamgr.terms import gate
from datamgr.words import counted
from datamgr.workspace import Workspace

UNSEEN = (
    "root and whoever can become it, the file server, backups and snapshots",
    "NFSv4 ACLs, and any other kind but Linux's POSIX ACLs",
    "accounts and group members that a directory service does not list, and those of other machines",
    "files that are open already, and groups that a running job still has",
    "files that are not on record, such as a copy that a reader has made",
)
EVERYONE = "every account"  # no account's name has a space


class Reader(Result):
    """An account that can read the copy, or that has an acceptance of it."""

    account: str
    uid: int
    own: bool  # the account whose record this is
    exists: bool
    can_read: bool  # any of it
    reads_all: bool
    acceptance: AcceptanceState
    relied_on: Acceptance | None  # the soonest to end, or the one at fault
    refusal: str | None  # why the gate would not let it in
    closed_folders: list[str]  # above the copy, which keep out an accepted account

    @property
    def is_unaccepted(self) -> bool:
        return self.can_read and not (self.acceptance == "not needed" or self.is_expected)

    @property
    def is_expected(self) -> bool:
        return self.acceptance == "accepted" and (self.exists or self.own)

    @property
    def is_kept_out(self) -> bool:
        return self.is_expected and not self.reads_all


class Access(DatasetResult):
    folder: str
    in_place: bool
    keeper: str  # the account that owns the folder
    kept_here: bool  # by the account whose record this is
    needs_acceptance: bool  # of whoever reads it
    files: int
    accounts: list[Reader]
    everyone: bool
    unlisted_groups: list[str]
    unexamined: int
    not_seen: list[str]

    @property
    def doubts(self) -> list[str]:
        """Why the list of readers may be incomplete."""
        found = ["Every account on this machine can read it."] if self.everyone else []
        found += [f"The group {name} can read it, and lists no members." for name in self.unlisted_groups]
        if self.unexamined:
            found.append(f"The permissions of {self.unexamined:,} of its files could not be read.")
        elif not self.files:
            found.append("None of its files is there to look at.")
        return found

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        in_doubt = not self.files or (self.needs_acceptance and self.doubts)
        return not (in_doubt or any(one.is_unaccepted or one.is_kept_out for one in self.accounts))

    @property
    def exit_status(self) -> int:
        return int(not self.ok)


def colleagues(workspace: Workspace, dataset: Dataset) -> dict[Account, Entitlement]:
    """Every account whose acceptances bear on the dataset. One of a parent alone is no claim to its child."""
    known = dict.fromkeys(one.colleague for one in workspace.store.colleagues.all())
    judged = {one: gate.entitlement(workspace, dataset, one) for one in known if one}
    own = {one.colleague for one in workspace.store.colleagues.all(dataset.ref)}
    return {one: answer for one, answer in judged.items() if answer.relied_on or one in own}


def has_unaccepted_reader(workspace: Workspace, dataset: Dataset) -> bool:
    """A quick check for `list`: only where colleagues are on record, and of the first few files."""
    if not (accounts.SUPPORTED and colleagues(workspace, dataset)):
        return False
    return any(one.is_unaccepted and not one.own for one in survey(workspace, dataset, 20).accounts)


def lapsed_readers(workspace: Workspace, dataset: Dataset) -> list[Reader]:
    """Colleagues who can read it, though their acceptance no longer holds. Nothing can shut root out."""
    known = colleagues(workspace, dataset) if accounts.SUPPORTED else {}
    ended = (one for one, answer in known.items() if answer.state != "accepted" or not accounts.exists(one))
    lapsed = {one.uid for one in ended}
    readers = survey(workspace, dataset).accounts if known else []
    return [one for one in readers if one.uid in lapsed - {0} and one.is_unaccepted and not one.own]


def survey(workspace: Workspace, dataset: Dataset, most: int | None = None) -> Access:
    """Of a held dataset, logging any change. With `most`, no more files than that are looked at."""
    me, entitlements = accounts.me(), colleagues(workspace, dataset)
    files = islice(map(dataset.locate, workspace.store.files.of(dataset.ref)), most)
    asked = {me.uid, *(one.uid for one in entitlements)}
    seen, aside = readers_of(files, asked), readers_of(islice(_side_files(workspace, dataset), most), asked)
    stranger = gate.entitlement(workspace, dataset, None)
    state, given = gate.acceptance(workspace, dataset)
    rows = [_reader(dataset, me, Entitlement(state, [given] if given else [], None), seen, aside, own=True)]
    for uid in {*seen.readable, *aside.readable} - {0, me.uid}:
        account = accounts.numbered(uid)
        if accounts.exists(account) or not any(one.uid == uid for one in entitlements):
            entitlements.setdefault(account, stranger)
    ordered = sorted(entitlements.items(), key=lambda pair: (not pair[1].relied_on, pair[0].name))
    rows += (_reader(dataset, account, answer, seen, aside) for account, answer in ordered)
    keeper = me
    with suppress(OSError):
        keeper = accounts.numbered(dataset.folder.stat().st_uid)
    not_seen = list(UNSEEN)
    if seen.hard_linked:
        linked = counted(seen.hard_linked, "file")
        not_seen.append(f"other names of {linked} with a hard link, which may be more open")
    if not acl.HAS_ACLS:
        not_seen.append("any ACL at all, on this system")
    found = Access(
        **dataset.names,
        folder=str(dataset.folder),
        in_place=dataset.folder != dataset.managed,
        keeper=keeper.name,
        kept_here=keeper == me,
        needs_acceptance=stranger.state != "not needed",
        files=seen.files,
        accounts=rows,
        everyone=seen.everyone or aside.everyone,
        unlisted_groups=sorted({*seen.unlisted_groups, *aside.unlisted_groups}),
        unexamined=seen.unexamined + aside.unexamined,
        not_seen=not_seen,
    )
    _log_change(workspace, dataset, found, whole=not found.unexamined and 0 < found.files != most)
    return found


def _log_change(workspace: Workspace, dataset: Dataset, found: Access, *, whole: bool) -> None:
    """Permissions keep no history. A look at only some of the files can add readers, and end none."""
    actions = [events.AccessSeen.action, events.AccessSynced.action, events.Removed.action]
    latest = workspace.store.log.events(datasets=[dataset.ref], actions=actions, outcome="ok", last=1)
    last = next(latest, None)
    before = set() if not last or last.action == events.Removed.action else set(last.detail["readers"])
    # Strangers are named by whoever keeps the copy, unless they are everyone.
    strangers = found.needs_acceptance and found.kept_here and not found.everyone
    others = (one for one in found.accounts if one.can_read and not one.own)
    readers = {one.account for one in others if strangers or one.relied_on or one.account in before}
    if found.needs_acceptance:
        readers |= {EVERYONE} if found.everyone else {f"group {name}" for name in found.unlisted_groups}
    if not whole:
        readers |= before
    if readers != before:
        workspace.log(events.AccessSeen(readers=sorted(readers)), dataset)


def past_readers(workspace: Workspace, dataset: Dataset) -> set[str]:
    """Whoever was ever let in or found able to read, or had an acceptance and so may have been."""
    actions = [events.AccessSeen.action, events.AccessSynced.action]
    lines = workspace.store.log.events(datasets=[dataset.ref], actions=actions)
    accepted = {one.name for one in colleagues(workspace, dataset)}
    return accepted.union(*(line.detail.get("readers", ()) for line in lines))


def _side_files(workspace: Workspace, dataset: Dataset) -> Iterator[str]:
    """An Arrow copy, a partial download or a file set aside gives the same content as the copy does."""
    for folder in workspace.home.side_folders(dataset.ref):
        yield from (str(folder / name) for name in walk(folder))


def _reader(
    dataset: Dataset,
    account: Account,
    answer: Entitlement,
    seen: Readers,
    aside: Readers,
    *,
    own: bool = False,
) -> Reader:
    exists = accounts.exists(account)
    # Once a deleted account's uid is reused, what that uid can read belongs to the new account.
    uid_reused = not exists and accounts.exists(accounts.numbered(account.uid))
    files = 0 if uid_reused else seen.readable.get(account.uid, 0)
    files = seen.files if account.uid == 0 else files
    closed: list[str] = []
    if exists and answer.state == "accepted" and not files:
        with suppress(OSError):
            closed = closed_to(account.uid, str(dataset.folder))
    return Reader(
        account=account.name,
        uid=account.uid,
        own=own,
        exists=exists,
        can_read=files > 0 or (account.uid in aside.readable and not uid_reused),
        reads_all=0 < files == seen.files,
        acceptance=answer.state,
        relied_on=next(iter(answer.relied_on), None),
        refusal=answer.refusal if exists or own else "the account no longer exists",
        closed_folders=closed,
    )


class Synced(Result):
    readers: list[str]  # the accounts that the gate permits, besides the owner's
    granted: list[str] = Field(default_factory=list)
    removed: list[str] = Field(default_factory=list)
    commands: list[str] = Field(default_factory=list)  # to run on a folder that is recorded in place
    warnings: list[str] = Field(default_factory=list)


def shut_out(workspace: Workspace, dataset: Dataset, uids: set[int], progress: Progress) -> Synced | None:
    """A sync that lets nobody in. None where these accounts had no access to lose."""
    workspace.require_within_reach(dataset)
    readers = {one.uid for one in survey(workspace, dataset).accounts if one.can_read}
    readers |= _readers([dataset.folder])  # even those whom a folder above keeps out for now
    return sync_access(workspace, dataset, progress, readers) if uids & readers else None


def sync_access(
    workspace: Workspace, dataset: Dataset, progress: Progress, among: Collection[int] | None = None
) -> Synced:
    with workspace.exclusive(dataset, progress):
        dataset = workspace.dataset(dataset.ref)
        answers = colleagues(workspace, dataset).items()
        permitted = [one for one, answer in answers if not answer.refusal and accounts.exists(one)]
        permitted = [one for one in permitted if among is None or one.uid in among]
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


def _open_parent_folders(workspace: Workspace, dataset: Dataset, earlier: set[int]) -> list[str]:
    """Let the readers of any copy pass through the folders above it, and reach nothing else.

    `earlier` are the accounts that could read this copy before the sync.
    """
    top = dataset.managed.resolve()
    versions, data, root = dataset.managed.parents[:3]
    known = earlier | {one.uid for one in workspace.store.colleagues.all()}
    readers, warnings = _readers([top]), []
    # Two syncs of different datasets both edit these folders.
    with workspace.store.db.transaction():
        for folder, beneath in ((versions, "*"), (data, "*/*"), (root, "data/*/*")):
            if not top.is_relative_to(real := folder.resolve()):  # a link leads round it
                continue
            rule, needed = acl.read(str(real)), _readers(list(folder.glob(beneath)))
            users = {u: bits for u, bits in rule.users if bits != ENTER or u in needed or u not in known}
            new = {uid for uid in readers if not rule.allows(uid, accounts.groups_of(uid), ENTER)}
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
    """By its group or to everyone. An ACL entry that names the account was meant, so it does not count."""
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
    return not in_root or entry.name in (*DATA_AREAS, "spool") or entry in (one.resolve() for one in own)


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
