"""Every kind of audit finding, in the order that a report lists them."""

from typing import NamedTuple

from datamgr.audit.model import AuditFinding, Known, Severity


class Kind(NamedTuple):
    title: str
    advice: str
    known: Known = "measured"


_VERIFY = "Ask the holder to run a full verification"
_RENEW = "Renew the approval and have it accepted again, or delete the data."
_HIGH = {
    "log-broken": Kind(
        "The history has been altered",
        "Do not rely on the history in this report. Compare it with an earlier audit, and ask the holder.",
    ),
    "log-rolled-back": Kind(
        "A later audit shows less history than an earlier one",
        "The record was put back to an earlier state, or rewritten. Ask the holder why.",
    ),
    "incident-open": Kind(
        "An incident is open",
        "Confirm that everyone whom the terms name was told. Only `datamgr incident close` ends this.",
        "attested",
    ),
    "verification-failed": Kind(
        "Verification failed",
        "The files are not as they were recorded. Ask the holder what changed, and to restore them.",
    ),
    "changed-since": Kind("Files have changed since they were checked", f"{_VERIFY}."),
    "acceptance-expired": Kind("Data is held under an expired acceptance", _RENEW, "attested"),
    "acceptance-missing": Kind(
        "Data is held with no valid acceptance",
        "Have the current terms read and accepted, or delete the data.",
    ),
    "unaccepted-reader": Kind(
        "An account can read data with no valid acceptance",
        "Have that person's own agreement recorded, or their access taken away. Ask whether they read it.",
    ),
    "leak-found": Kind(
        "A scan found restricted data in other files",
        "Ask the holder which files, and whether they were shared. A clean scan of them closes this.",
    ),
    "outlived": Kind(
        "Removed data lives on in copies or models",
        "Have them deleted, or confirm that the terms let them be kept. `datamgr remove` lists them.",
    ),
    "loose-permissions": Kind(
        "File permissions are loose",
        "Have access limited to the owner, or confirm that everyone who can read them is entitled to.",
    ),
    # Always given the severity of the worst finding left out.
    "outside-scope": Kind(
        "Part of the record lies outside this report",
        "For the whole picture, ask for an audit that is limited to no dataset and no period.",
    ),
    "folder-unreadable": Kind(
        "Part of a dataset could not be looked at",
        "Nothing is known of what is in it. Ask the holder to restore access, and to verify it.",
    ),
}
_MEDIUM = {
    "incident-closed": Kind(
        "There was a disclosure, and its incident is closed", "Keep the record of who was told.", "attested"
    ),
    "data-sent": Kind("Data was sent to an online service", "Confirm that the permission or terms cover it."),
    "send-unchecked": Kind(
        "Requests went to a service unchecked",
        "Any of them may have held data. Confirm that the host may have it, or that none was sent.",
    ),
    "model-unrecorded": Kind(
        "A training run recorded no model", "Ask the holder what it made, and where that is."
    ),
    "no-audit": Kind("Somebody has sent no audit", "Their runs, models and copies are not in this report."),
    "no-policy": Kind(
        "Somebody is not shown to be under the lab's policy",
        "Have the lab's catalog added to their config, and ask for a new audit.",
    ),
    "leak-unconfirmed": Kind(
        "A leak was followed by a clean scan, perhaps of other files",
        "It was found before datamgr kept track of where. Ask the holder whether those files were cleaned.",
    ),
    "readers-unknown": Kind(
        "Not everyone who can read the data is known",
        "Ask the administrators who is in the group, or have access given to each account by name.",
    ),
    "kept-by-another": Kind(
        "Others read this copy, and another account looks after it",
        "Get that person's audit, which should show an acceptance for each reader, and merge the two.",
    ),
    "reader-expiring": Kind(
        "A reader's acceptance expires soon",
        "Their access does not end by itself. Have it renewed, or taken away on that day.",
        "attested",
    ),
    "past-lapse": Kind(
        "Access outlasted an acceptance",
        "Confirm that the data was not used in between, or that an approval covered it.",
        "attested",
    ),
    "accepted-by-another": Kind(
        "The latest acceptance is another person's",
        "One person's acceptance does not renew another's. Confirm who uses the data, and that each may.",
        "attested",
    ),
    "touched": Kind(
        "Files have another date, and were not read",
        f"Copying or restoring a file can do that and change nothing in it. {_VERIFY}.",
    ),
    "never-verified": Kind(
        "Verification has never been run",
        f"{_VERIFY}, to show that the files are still as they arrived.",
    ),
    "not-yet-verified": Kind("No full verification has passed", f"{_VERIFY}."),
    "acceptance-expiring": Kind(
        "An acceptance expires soon",
        "Renew it before then, or plan to delete the data.",
        "attested",
    ),
    "licence-changed": Kind(
        "The source has changed its licence text",
        "Compare the two texts, which the terms folder holds, and have the terms accepted again.",
    ),
    "unclear-terms": Kind(
        "The terms are unclear",
        "Treat these uses as not allowed. If one is needed, get written permission.",
        "stated",
    ),
    "licence-conflict": Kind(
        "Licence statements conflict",
        "datamgr applies the recorded terms. Do not rely on the declared licence alone.",
        "stated",
    ),
    "basis-expired": Kind(
        "A written permission has expired",
        "The use is refused again. Confirm that it has stopped, or get the permission renewed.",
        "attested",
    ),
    "basis-expiring": Kind("A written permission expires soon", "Renew it, or end the use.", "attested"),
    "not-at-source": Kind(
        "The source no longer has this copy's files",
        "Find out whether they were withdrawn, and why. Others may be unable to rebuild this copy.",
        "stated",
    ),
    "mirror": Kind(
        "The copy is not from the official source",
        "A second copy (a mirror) can differ from the original. Have the two compared.",
        "stated",
    ),
    "mirror-differs": Kind(
        "A comparison did not confirm a mirror",
        "Results on the mirror may not be comparable with published ones. Prefer the official copy.",
    ),
    "repinned": Kind(
        "Unexpected files were accepted",
        "The holder overrode the expected contents (a repin). Check that the reason is sound.",
        "attested",
    ),
    "terms-set-aside": Kind(
        "The holder has stated that other terms do not apply",
        "datamgr found signs that they do. Check that the reason is sound.",
        "attested",
    ),
    "incomplete": Kind(
        "The dataset is incomplete",
        "Have it completed. Any published result should say how much was used.",
    ),
    "exposed-folder": Kind(
        "Restricted data lies where it could be shared by accident",
        "Have it moved, or confirm that the folder is never uploaded.",
    ),
    "export-refused": Kind(
        "An attempt to pass on data was refused",
        "datamgr wrote no copy. Confirm that none was sent another way.",
    ),
    "send-refused": Kind(
        "The guard stopped a request to an online service",
        "These were not sent, though others may have been. Ask whether it also ran without the guard.",
    ),
    "contamination": Kind(
        "A scan found data in training files that must not be trained on",
        "Ask the holder whether it was taken out before any model was trained.",
    ),
    "left-in-place": Kind(
        "A removed dataset's files were left in place",
        "datamgr never deletes a holder's own folder. Confirm what became of it.",
    ),
    "spool-refused": Kind(
        "Entries from a read-only job could not be read",
        "The history may lack some uses of the data. Ask the holder what became of those entries.",
    ),
    "catalog-problem": Kind(
        "Part of the catalog could not be read",
        "Stricter terms may be missing from this report. Ask the holder to mend it and export again.",
    ),
    "nothing-recorded": Kind(
        "Nothing is on record",
        "Confirm that this audit was made on the right computer and account.",
    ),
    "signer-unconfirmed": Kind(
        "The signer is unconfirmed",
        "The audit is intact, but anyone could have made it. Get the holder's public key, and merge again.",
    ),
    "old-audit": Kind("An audit is out of date", "Ask the holder for a new one."),
}
_LOW = {
    "basis-withdrawn": Kind(
        "A written permission was withdrawn", "That recalls nothing that was sent.", "attested"
    ),
    "newer-version": Kind(
        "There is a newer version",
        "Read what changed: it may correct or withdraw records.",
        "stated",
    ),
    "stale": Kind("A derived table is out of date", "Ask the holder to fetch the dataset again."),
    "part-held": Kind("A part was chosen, and is all there", "Any published result should say which part."),
    "leak-closed": Kind(
        "A leak was closed by a later clean scan",
        "That does not undo any sharing or training before it, nor find a copy that was moved elsewhere.",
    ),
    "verified-long-ago": Kind("The last verification is old", f"{_VERIFY}."),
    "acceptance-lapsed": Kind(
        "An acceptance is ending or has ended, with no data held",
        "Nothing is needed unless the data is wanted.",
        "attested",
    ),
    "written-basis": Kind(
        "A use rests on a written permission",
        "Keep the document: this report holds only its fingerprint.",
        "attested",
    ),
    "export-unchecked": Kind(
        "A copy was passed on without a full check",
        "Ask the holder whether what was not checked, or was let pass, holds any restricted data.",
    ),
    "use-refused": Kind("A request was refused", "datamgr gave no access. Nothing is needed."),
    "earlier-problem": Kind(
        "An earlier check found a problem",
        "The inventory shows how the dataset stands now.",
    ),
}
FINDING_KINDS = _HIGH | _MEDIUM | _LOW
_ORDER = {kind: place for place, kind in enumerate(FINDING_KINDS)}


def finding(kind: str, dataset: str | None, detail: str, *, severity: Severity | None = None) -> AuditFinding:
    """`severity` replaces the usual one for its kind."""
    severity = severity or ("high" if kind in _HIGH else "medium" if kind in _MEDIUM else "low")
    fields = FINDING_KINDS[kind]._asdict()
    return AuditFinding(severity=severity, kind=kind, dataset=dataset, detail=detail, **fields)


def report_order(found: AuditFinding) -> tuple[int, int]:
    """A sort key: the most severe first."""
    return ("high", "medium", "low").index(found.severity), _ORDER.get(found.kind, len(_ORDER))
