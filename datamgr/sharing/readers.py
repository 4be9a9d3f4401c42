"""Who can read a copy, beside who may."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from pydantic import computed_field

from datamgr.catalog.attestations import Acceptance, Account
from datamgr.catalog.base import Result, UnambiguousName
from datamgr.catalog.verdicts import AcceptanceState, Entitlement
from datamgr.dataset import Dataset
from datamgr.store.folders import walk
from datamgr.store.permissions import accounts, acl
from datamgr.store.permissions.readers import Readers, closed_to, readers_of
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


class Access(Result):
    name: str
    version: str
    unambiguous_name: UnambiguousName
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


def survey(workspace: Workspace, dataset: Dataset, most: int | None = None) -> Access:
    """Of a held dataset. With `most`, no more files than that are looked at."""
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
    return Access(
        name=dataset.name,
        version=dataset.recipe.version,
        unambiguous_name=dataset.unambiguous_name,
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
