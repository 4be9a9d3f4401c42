"""datamgr's own terms, in words for a reader who has never used it."""

from datetime import date

from datamgr.audit import model
from datamgr.catalog.terms import Use
from datamgr.reports.text import day, listed
from datamgr.store.events import KINDS
from datamgr.store.events import USE_PHRASES as USE_PHRASES
from datamgr.words import counted

SEVERITIES: dict[model.Severity, str] = {"high": "Act now", "medium": "Review", "low": "Note"}
KNOWN: dict[model.Known, str] = {
    "measured": "datamgr observed or computed it on the holder's computer.",
    "stated": "It comes from datamgr's catalog: a description of the dataset, or a summary of its terms.",
    "attested": "A person entered it. datamgr recorded it, and did not check it.",
}
USE_HEADINGS: dict[Use, str] = {
    "redistribute": "Pass on to others",
    "commercial": "Use commercially",
    "train": "Train models",
    "online-service": "Send to online services",
}
VERDICTS = {"allowed": "Yes", "conditional": "On conditions", "unclear": "Unclear", "forbidden": "No"}
ROLES = {
    "official": "the official source",
    "authors-mirror": "the authors' own second copy",
    "third-party-mirror": "a third party's copy",
}
VIA = {
    "own": "",
    "parent": "derived from",
    "source": "from the same source as",
    "content": "holds the same files as",
    "recorded": "was obtained as",
    "rows": "holds rows of",
    "folder": "lies among PhysioNet's files, as",
}
HASH_EVIDENCE = {
    "measured": "matched the catalog's fingerprint, taken from the real file",
    "reported": "matched a fingerprint that others have reported",
    "stated": "matched a fingerprint given by the recipe's author",
    "locked": "matched a lock file",
    "published": "matched the source's published fingerprint",
    "repinned": "taken although not as expected",
    "first-seen": "had no reference to be compared with",
    "built": "made here",
}
ACTIONS = {action: kinds[0].title for action, kinds in KINDS.items()}
OUTCOMES = {
    "ok": "Done",
    "finding": "Found a problem",
    "refused": "Refused",
    "failed": "Did not finish",
    "cancelled": "Stopped",
}
_STATEMENTS = {
    "--no-data": "that it must not open guarded data",
    "--reads": "that it reads no held data",
    "--internal": "that {} is within the organisation",
    "--metrics": "that {} gets only numbers",
}
UNRECORDED_MODEL = "For training, but no output was recorded, so any model from it is not on record."
FILES_REMAIN = "Files of it remain. Who can read them was not looked at, so others' access may go on."
NOT_OBSERVED = [
    "Copies made without datamgr. Anyone who can open the files can copy, email or upload them, and that "
    "leaves no trace here. A scan covers only the files that it was given, on the day that it ran.",
    "What the data was used for. A purpose is the person's own statement, and files opened directly, rather "
    "than through datamgr or under its guard, are not logged.",
    "Programs that ran without the guard, and what the guard cannot see: a paraphrase, a short snippet, a "
    "relay on the same computer, or a program that ignores its proxy.",
    "Entries that never arrived. A job that cannot write this record, as on a cluster, leaves its entries in "
    "a spool folder until a later command collects them. A deleted spool cannot be detected, nor can one "
    "that no later command was pointed to.",
    "Who was at the keyboard. Names are as typed, accounts are as the computer reported them, and times are "
    "by its clock.",
    "Agreements made elsewhere. datamgr signs nothing for anyone, and cannot tell whether an approval, "
    "subscription or written permission is genuine or still in force.",
    "Backups and disks. Deleting a file does not wipe the disk or reach a backup, so a deletion record is "
    "not a certificate of destruction.",
    "Who else can reach the computer, and whether its disk is encrypted. datamgr encrypts its own record, "
    "but not the data.",
    "Readers that file permissions do not show. These are administrators, accounts that a directory service "
    "does not list, and those let in by another kind of access list, such as NFSv4's or Windows'.",
    "Other computers, other people's records, and any dataset that was never given to datamgr.",
    "A record that its owner rewrote. The owner holds the signing key, so keep each bundle: a later record "
    "can be tested against an earlier bundle.",
    "The law. The answers here summarise each licence as the catalog reads it. They are not legal advice, "
    "and the licence's own text prevails.",
]


def label(ref: str) -> str:
    """Version 1 is left out: it is the default for a dataset whose publisher gives no version."""
    name, _, version = ref.partition("@")
    return name if version in ("", "1") else f"{name} {version}"


def agreement(terms: model.TermsEntry) -> str:
    title = f"{terms.title} ({terms.protocol})" if terms.protocol else terms.title
    return f"{title}, version {terms.version}, until {day(terms.expires)}" if terms.expires else title


def provenance(copy: model.Copy) -> str:
    if copy.origin == "local":
        return "The holder's own files"
    how = "Downloaded from" if copy.origin == "fetched" else "Supplied by the holder, as coming from"
    return f"{how} {ROLES[copy.source_role]}"


def covers(scope: model.Scope, made: date) -> str:
    """Nothing is claimed of days after the audit was `made`."""
    datasets = f"only {listed(map(label, scope.datasets))}" if scope.datasets else "every dataset on record"
    if not scope.has_period:
        return f"{datasets}, with the whole history up to {day(made)}"
    if scope.since and scope.since > made:
        return f"{datasets}, with none of the history"
    start = day(scope.since) if scope.since else "the beginning"
    return f"{datasets}, with only the history from {start} to {day(min(scope.until or made, made))}"


def left_out(outside: model.Outside, of: str = "this report") -> str:
    parts = []
    if outside.datasets:
        held = f"{outside.held:,} held, {outside.restricted:,} of them restricted"
        parts.append(f"{counted(outside.datasets, 'other dataset')} ({held})")
    if outside.events:
        among = f"{counted(outside.scans, 'scan')} and {counted(outside.exports, 'export')}, made or refused"
        parts.append(f"{outside.events:,} of the history's entries (with {among})")
    if outside.runs:
        parts.append(f"{counted(outside.runs, 'run')} under the guard")
    if outside.findings:
        each = ", ".join(f"{SEVERITIES[how].lower()}: {count:,}" for how, count in outside.findings.items())
        parts.append(f"at least {counted(sum(outside.findings.values()), 'finding')} ({each})")
    return f"Outside {of}: {'; '.join(parts) or 'nothing that is on record'}."


def limits(scope: model.Scope, made: date, outside: model.Outside | None) -> str:
    """What an audit covers, and what it leaves out."""
    uncounted = "What it leaves out is not counted." if scope.is_limited else ""
    return f"{covers(scope, made)}. {left_out(outside, 'it') if outside else uncounted}".strip()


def ending(acceptance: model.AcceptanceEntry, today: date) -> str:
    if acceptance.revoked:
        return f"was revoked on {day(acceptance.revoked.at)}"
    if acceptance.expires is None:
        return "has no end date"
    return expiry(acceptance.expires, today)


def expiry(last_day: date, today: date) -> str:
    return f"{'expired on' if last_day < today else 'runs until'} {day(last_day)}"


def acceptance_status(acceptance: model.AcceptanceEntry, dataset: model.DatasetEntry, today: date) -> str:
    if not acceptance.current:
        return acceptance.sequel or "Replaced."
    if acceptance.revoked:
        return f"Revoked on {day(acceptance.revoked.at)}: “{acceptance.revoked.reason}”"
    if acceptance.expires and acceptance.expires < today:
        return "Expired, with files still on disk" if dataset.files_left else "Expired"
    state = dataset.acceptance
    if acceptance.account:
        readers = dataset.access.accounts if dataset.access else ()
        state = next((one.acceptance for one in readers if one.account == acceptance.account), None)
        if state in ("expired", "revoked", "missing"):
            return "Not in force for the whole lineage"
    return "Terms have changed" if state == "terms changed" else "In force"


def why_no_acceptance(dataset: model.DatasetEntry) -> str:
    """Empty unless a reader would look for one."""
    if dataset.acceptances or not (dataset.restricted or dataset.acceptance == "missing"):
        return ""
    if dataset.acceptance == "not needed":
        return "None is needed: its terms ask for no acceptance. It is restricted all the same."
    return "None is recorded, though its terms require one." if dataset.acceptance else "None is recorded."


def rows(copy: model.Copy) -> int | None:
    return copy.rows if copy.distinct_rows is None else copy.distinct_rows


def integrity(copy: model.Copy) -> str:
    if copy.checked and copy.failed:
        return f"Failed {day(copy.checked.at)}"
    if copy.look and (copy.look.problems or copy.look.unread):
        problems = copy.look.problems
        now = "Changed" if problems.keys() - {"unreadable"} else "Unreadable" if problems else "Dates differ"
        if copy.verified_at:
            return f"{now} since the check of {day(copy.verified_at)}"
        return f"{now}, and never verified"
    if copy.verified_at:
        return f"Passed {day(copy.verified_at)}"
    return "Not yet passed" if copy.verify_ran_on else "Never run"


def status(dataset: model.DatasetEntry) -> str:
    if dataset.superseded_by:
        return f"Superseded by {label(dataset.superseded_by)}"
    if dataset.holding:
        if not dataset.holding.complete:
            return "Incomplete"
        return "Part held" if dataset.holding.part else "Held"
    if dataset.status == "never fetched":
        return "Not recorded, but files are on disk" if dataset.files_left else "Never obtained"
    if not dataset.deletions:
        return "No longer held"
    last = dataset.deletions[-1]
    how = "No longer tracked since" if last.left_in_place else "Deleted"
    left = ", with files left on disk" if dataset.files_left else ""
    return f"{how} {day(last.at)}{left}"


def reason(deletion: model.DeletionEntry) -> str:
    return f"Reason: “{deletion.reason}”." if deletion.reason else "No reason was given."


def what_remains(deletion: model.DeletionEntry) -> str:
    where = f", at {deletion.remains_at}" if deletion.remains_at else ""
    left = [f"The holder's own folder was not deleted{where}."] if deletion.left_in_place else []
    if deletion.files_left:
        left.append(f"{counted(deletion.files_left, 'file')} that datamgr had not recorded stayed behind.")
    if deletion.linked_away:
        left.append(f"Linked elsewhere, and so not destroyed: {counted(deletion.linked_away, 'file')}.")
    if deletion.missing:
        left.append(f"Not there to delete, and perhaps moved: {counted(deletion.missing, 'recorded file')}.")
    return " ".join(left)


def statement(flag: str) -> str:
    name, _, host = flag.partition(" ")
    return f"The user stated {_STATEMENTS[name].format(host)}."


def requests(run: model.RunEntry, host: model.HostEntry) -> str:
    unchecked = host.passed if host.internal else run.unchecked.get(host.host, 0)
    return f"{host.passed:,} passed ({unchecked:,} of them unchecked), {host.refused:,} refused"
