"""The rows of a dataset's custody, from its entry in an audit and from the log. Nothing here touches disk."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from datamgr.audit import wording
from datamgr.audit.custody import AccessPeriod, Custody, Fact, How, Kind, Lapse, earliest
from datamgr.audit.findings import with_successors
from datamgr.audit.model import AcceptanceEntry, BasisEntry, DatasetEntry, TermsEntry
from datamgr.catalog.attestations import Basis, Incident
from datamgr.catalog.terms import refuses
from datamgr.reports.text import day, listed
from datamgr.store import events
from datamgr.store.runs import Run, contacts
from datamgr.words import counted, size

_DAY = timedelta(days=1)
Who = tuple[How, str]  # with the account, or "" for the holder's
HOLDER: Who = ("holder", "")
_LEFT: Who = ("left", "")
_NO_LONGER = "It could no longer read by then. When that changed is not on record"
STEP_ACTIONS = ("fetch", "adopt", "run-output", "access", "access-seen", "remove")
FACT_ACTIONS = ("export", events.CopiesSought.action, "verify", "scan")


class Step(NamedTuple):
    """A change in who can read a copy."""

    on: date | None
    joining: Sequence[Who] = ()
    staying: Collection[Who] | None = None  # None for everybody
    why: str = ""  # the others' access ended
    only: How | None = None  # the one kind of access that it can end


def steps_of(entry: DatasetEntry, log: Iterable[events.Entry]) -> Iterator[Step]:
    deletions = iter(entry.deletions)
    for line in (line for line in log if line.action in STEP_ACTIONS):
        on, event = line.day, line.event()
        if isinstance(event, events.AccessSynced):
            readers: list[Who] = [("granted", name) for name in event.readers]
            # One that failed may have let them in, and shut nobody out.
            staying: list[Who] = [HOLDER, *readers, *(("seen", name) for name in event.readers)]
            yield Step(on, readers, staying if line.outcome == "ok" else None, "Access was taken away")
        elif isinstance(event, events.AccessSeen):
            seen: list[Who] = [("seen", name) for name in event.readers]
            yield Step(on, seen, seen, _NO_LONGER, only="seen")
        elif isinstance(event, events.Removed):
            if line.outcome == "ok" and (gone := next(deletions, None)):
                remained = wording.what_remains(gone)
                left = [_LEFT] if remained and (entry.files_left or entry.holding) else []
                why = "Taken off the record, with files not deleted" if remained else "The copy was deleted"
                yield Step(on, left, left, why)
        elif line.dataset != entry.ref:
            yield Step(on, (), (), "It was overwritten")
        elif line.outcome == "ok" or (line.outcome == "finding" and line.detail.get("files")):
            yield Step(on, [HOLDER])


def custody_of(
    entry: DatasetEntry,
    terms: Collection[TermsEntry],
    me: str,
    steps: Iterable[Step],
    facts: Iterable[Fact],
    today: date,
) -> Custody:
    """`me` is the holder's account."""
    online, gaps = entry.permissions.get("online-service"), []
    if entry.access and not entry.access.kept_here:
        gaps.append(f"The account {entry.access.keeper} looks after this copy, and records who else had it.")
    elif entry.access and entry.access.needs_acceptance:
        gaps += ["Every account on the computer can read it."] if entry.access.everyone else []
        groups = entry.access.unlisted_groups
        gaps += (f"The group {name} can read it, and lists no members." for name in groups)
    elif entry.holding and not entry.access and not entry.superseded_by:
        gaps.append("Who else can read it was not looked at.")
    elif entry.files_left:
        gaps.append(wording.FILES_REMAIN)
    # An agreement's earlier versions are named too, so that each renewal has its date.
    agreements = {one.key: wording.agreement(one) for one in terms if one.expires}
    accepted = {(key, one.at.date()) for one in entry.acceptances for key in one.terms if key in agreements}
    keys = {link.terms for link in entry.lineage} | {key for key, _ in accepted}
    binding = sorted((one for one in terms if one.key in keys), key=lambda one: one.expires or date.max)
    return Custody(
        dataset=entry.ref,
        restricted=entry.restricted,
        guarded=not online or refuses(online.verdict) or online.known == "attested",
        terms=list(dict.fromkeys(map(wording.agreement, binding))),
        first_accepted=earliest((agreements[key], on) for key, on in accepted),
        access=list(_access_periods(entry, me, steps, today)),
        facts=[*_entry_facts(entry), *facts],
        not_checked=gaps,
    )


def _spans(entry: DatasetEntry, steps: Iterable[Step]) -> list[tuple[Who, date | None, Step | None]]:
    """Each with its start, and the step that ended it."""
    running: dict[Who, date | None] = {}
    spans: list[tuple[Who, date | None, Step | None]] = []
    for step in steps:
        for who in list(running):
            if who == _LEFT and HOLDER in step.joining:
                spans.append((who, running.pop(who), step._replace(why="It was obtained again")))
            elif step.staying is not None and who not in step.staying and step.only in (None, who[0]):
                spans.append((who, running.pop(who), step))
        reading = {name for _, name in running if name}
        running = {who: step.on for who in step.joining if who[1] not in reading} | running
    if entry.holding and not entry.superseded_by:
        running[HOLDER] = min(running.get(HOLDER) or date.max, entry.holding.obtained_at.date())
    elif entry.files_left:
        running.setdefault(_LEFT, None)
    spans += ((who, since, None) for who, since in running.items())
    accepted = {one.account or "" for one in (*entry.acceptances, *entry.account_acceptances)}
    spans += ((("accepted", name), None, None) for name in sorted(accepted - {who[1] for who, *_ in spans}))
    return spans


def _access_periods(
    entry: DatasetEntry, me: str, steps: Iterable[Step], today: date
) -> Iterator[AccessPeriod]:
    readers = {one.account: one for one in entry.access.accounts} if entry.access else {}
    last_ended: dict[str, date | None] = {}
    for (how, name), since, end in _spans(entry, steps):
        until, reader = end.on if end else None, readers.get(name)
        # Access that was only found may have begun any time after the account's last one ended.
        start, last_ended[name] = last_ended.get(name) if how == "seen" else since, until
        theirs = [one for one in entry.account_acceptances if one.account == name]
        relied_on = [reader.relied_on] if reader and reader.relied_on else []
        given = (theirs or relied_on) if name else entry.acceptances
        given = sorted((one for one in given if one.at.date() <= (until or date.max)), key=lambda one: one.at)
        ending = end.why if end else ""
        if how == "granted" and not end and reader and not reader.can_read:
            until, ending = today, _NO_LONGER
        lapses, relevant = [], []
        for one, successor in with_successors(given):
            later = successor.at.date() if successor else None
            if not (later and start and later < start):
                relevant.append(one)
            if lapse := _lapse(one, start, later - _DAY if later else until or today):
                lapses.append(Lapse(since=lapse[0], until=lapse[1], ongoing=not (later or until)))
        yield AccessPeriod(
            account=name or next((one.account for one in readers.values() if one.own), me),
            how=how,
            since=since,
            until=until,
            ending=ending,
            acceptances=relevant,
            acceptance=(reader.acceptance if reader else None) if name else entry.acceptance,
            lapses=[one for one in lapses if not (one.ongoing and how == "accepted")],
        )


def _lapse(given: AcceptanceEntry, since: date | None, until: date) -> tuple[date, date] | None:
    last = given.expires or date.max
    if given.revoked:  # it held for part of that day
        last = min(given.revoked.at.date(), given.revoked.was_until or date.max)
    if last >= until:
        return None
    start = max(last + _DAY, given.at.date(), since or date.min)
    return (start, until) if start <= until else None


def _entry_facts(entry: DatasetEntry) -> Iterator[Fact]:
    if (copy := entry.holding) and not entry.superseded_by:
        words = [f"{wording.status(entry)}: {counted(copy.file_count, 'file')}, {size(copy.bytes)}"]
        words += [f"Verification: {wording.integrity(copy)}", *map(": ".join, copy.comparability.items())]
        yield Fact(kind="held", detail=". ".join(words) + ".", open=True)
    for basis in entry.bases:
        end = _last_day(basis)
        ending = f"Last day: {day(end)}."
        if basis.withdrawn:
            ending = f"Withdrawn on {day(end)}: “{basis.withdrawn.reason}”."
        source = f"Recorded by {basis.by}, from “{basis.document}”."
        detail = f"For {wording.USE_PHRASES[basis.use]}{basis.where}. {ending} {source}"
        yield Fact(kind="permission", subject=basis.grantor, detail=detail, days={basis.at.date(): 1, end: 1})
    for gone in entry.deletions:
        tables = "; ".join(gone.built_elsewhere)
        built = f", including tables made from it ({tables})" if tables else ""
        what = f"Deleted {counted(gone.files, 'file')} ({size(gone.bytes)}){built}."
        words = [what if gone.files else "Taken off the record, with no file deleted."]
        words += [wording.reason(gone), wording.what_remains(gone)]
        if entry.holding or (entry.files_left is False and words[-1]):
            words.append("Since obtained again." if entry.holding else "No file is there now.")
        yield Fact(kind="deletion", detail=" ".join(filter(None, words)), days={gone.at.date(): 1})


def logged_facts(log: Iterable[events.Entry]) -> list[Fact]:
    done: list[tuple[Kind, str, str, date]] = []
    for line in (line for line in log if line.outcome in ("ok", "finding")):
        if line.action == "verify":
            how = "Sizes and times only" if line.detail.get("quick") else "Every byte"
            result = "passed" if line.outcome == "ok" else "failed"
            done.append(("verification", "", f"{how}: {result}.", line.day))
        elif line.action == "scan" and not line.dataset:
            done.append(("scan", "", "Looked for it in the files that the scan was given.", line.day))
        elif line.action in ("export", events.CopiesSought.action) and line.outcome == "ok":
            kind: Kind = "export" if line.action == "export" else "search"
            done.append((kind, "", line.event().audit_sentence(), line.day))
    return tallied(done)


def incident_fact(incident: Incident) -> Fact:
    lines, days = [f"“{incident.what}”"], {incident.at.date(): 1}
    lines += (f"Note of {day(note.at)}: “{note.text}”" for note in incident.notes)
    if closed := incident.closed:
        lines.append(f"Closed on {day(closed.at)} by {closed.by}: “{closed.text}”")
        days[closed.at.date()] = 1
    return Fact(kind="incident", subject=incident.id, detail="\n".join(lines), days=days, open=incident.open)


def run_facts(runs: Iterable[Run], ref: str | None, bases: Sequence[Basis]) -> list[Fact]:
    """The services that these runs called, and what is not known of the runs."""
    happened: list[tuple[Kind, str, str, date]] = []
    for run in runs:
        started = run.started_at.date()
        for one in contacts(run, {ref} if ref else set()):
            if not ref and (one.fate == "checked" or (one.internal and run.watched)):
                continue
            detail = f"{one.sentence[0].upper()}{one.sentence[1:]}."
            on = one.sent.at.date() if one.sent else started
            refs = (one.sent.dataset, *one.sent.ancestors) if one.sent else (ref,)
            theirs = [basis for basis in bases if basis.dataset in refs and _opens(basis, one.host)]
            if one.sent and one.sent.passage == "basis":
                detail = on_permission(theirs, one.host, on)
            if theirs and (withdrawn := theirs[-1].withdrawn):
                detail += f" The permission for this host was withdrawn on {day(withdrawn.at)}."
            if one.sent and one.sent.dataset != ref:
                detail += f" It was {wording.label(one.sent.dataset)}, which is made from it."
            happened.append((one.fate, one.host, detail, on))
        if run.reads or ref not in run.outputs:
            happened.append(("runs", "", _describe(run, ref), started))
    return tallied(happened)


def _describe(run: Run, ref: str | None) -> str:
    unseen = "Not watched by the operating system, so a file or connection that bypassed the guard is unseen."
    words = ["Watched." if run.watched else unseen, *map(wording.statement, run.statements)]
    if not run.finished:
        words.append("Unfinished, so the requests were not counted.")
    if ref and not run.outputs:
        words.append(wording.UNRECORDED_MODEL if run.use == "train" else "No output was recorded.")
    return " ".join(words)


def _opens(basis: Basis | BasisEntry, host: str) -> bool:
    return host in basis.hosts or host.rpartition(":")[0] in basis.hosts


def _last_day(basis: Basis | BasisEntry) -> date:
    return basis.withdrawn.at.date() if basis.withdrawn else basis.expires


def on_permission(bases: Iterable[Basis | BasisEntry], host: str, on: date | None) -> str:
    in_force = (one for one in bases if not on or one.at.date() <= on <= _last_day(one))
    whose = listed(f"{one.grantor} (“{one.document}”)" for one in in_force if _opens(one, host))
    return f"Sent under a written permission from {whose or 'a grantor whom this audit does not name'}."


def tallied(happened: Iterable[tuple[Kind, str, str, date | None]]) -> list[Fact]:
    """One fact for each kind, subject and detail."""
    days: defaultdict[tuple[Kind, str, str], Counter[date]] = defaultdict(Counter)
    for kind, subject, detail, on in happened:
        days[kind, subject, detail].update([on] if on else [])
    return [Fact(kind=kind, subject=who, detail=text, days=when) for (kind, who, text), when in days.items()]
