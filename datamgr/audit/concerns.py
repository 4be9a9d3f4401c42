"""Every kind of audit finding, in the order that a report lists them."""

from collections.abc import Iterable
from typing import NamedTuple

from datamgr.audit.model import AuditFinding, Known, Severity


class Concern(NamedTuple):
    severity: Severity
    known: Known
    title: str
    advice: str


_VERIFY = "Ask the holder to run a full verification"
_RENEW = "Renew the approval and have it accepted again, or delete the data."
CONCERNS = {
    "log-broken": Concern(
        "high",
        "measured",
        "The history has been altered",
        "Do not rely on the history in this report. Compare it with an earlier audit, and ask the holder.",
    ),
    "log-rolled-back": Concern(
        "high",
        "measured",
        "A later audit shows less history than an earlier one",
        "The record was put back to an earlier state, or rewritten. Ask the holder why.",
    ),
    "verification-failed": Concern(
        "high",
        "measured",
        "Verification failed",
        "The files are not as they were recorded. Ask the holder what changed, and to restore them.",
    ),
    "changed-since": Concern("high", "measured", "Files have changed since they were checked", f"{_VERIFY}."),
    "acceptance-expired": Concern("high", "attested", "Data is held under an expired acceptance", _RENEW),
    "acceptance-missing": Concern(
        "high",
        "measured",
        "Data is held with no valid acceptance",
        "Have the current terms read and accepted, or delete the data.",
    ),
    "unaccepted-reader": Concern(
        "high",
        "measured",
        "An account can read data with no valid acceptance",
        "Have that person's own agreement recorded, or their access taken away. Ask whether they read it.",
    ),
    "leak-found": Concern(
        "high",
        "measured",
        "A scan found restricted data in other files",
        "Ask the holder which files, and whether they were shared. A clean scan of them closes this.",
    ),
    "loose-permissions": Concern(
        "high",
        "measured",
        "File permissions are loose",
        "Have access limited to the owner, or confirm that everyone who can read them is entitled to.",
    ),
    "outside-scope": Concern(
        "low",
        "measured",
        "Part of the record lies outside this report",
        "For the whole picture, ask for an audit that is limited to no dataset and no period.",
    ),
    "folder-unreadable": Concern(
        "high",
        "measured",
        "Part of a dataset could not be looked at",
        "Nothing is known of what is in it. Ask the holder to restore access, and to verify it.",
    ),
    "leak-unconfirmed": Concern(
        "medium",
        "measured",
        "A leak was followed by a clean scan, perhaps of other files",
        "It was found before datamgr kept track of where. Ask the holder whether those files were cleaned.",
    ),
    "readers-unknown": Concern(
        "medium",
        "measured",
        "Not everyone who can read the data is known",
        "Ask the administrators who is in the group, or have access given to each account by name.",
    ),
    "kept-by-another": Concern(
        "medium",
        "measured",
        "Others read this copy, and another account looks after it",
        "Get that person's audit, which should show an acceptance for each reader, and merge the two.",
    ),
    "reader-expiring": Concern(
        "medium",
        "attested",
        "A reader's acceptance expires soon",
        "Their access does not end by itself. Have it renewed, or taken away on that day.",
    ),
    "past-lapse": Concern(
        "medium",
        "attested",
        "An acceptance lapsed before the next was given",
        "Confirm that the data was not used in between, or that an approval covered it.",
    ),
    "accepted-by-another": Concern(
        "medium",
        "attested",
        "The latest acceptance is another person's",
        "One person's acceptance does not renew another's. Confirm who uses the data, and that each may.",
    ),
    "touched": Concern(
        "medium",
        "measured",
        "Files have another date, and were not read",
        f"Copying or restoring a file can do that and change nothing in it. {_VERIFY}.",
    ),
    "never-verified": Concern(
        "medium",
        "measured",
        "Verification has never been run",
        f"{_VERIFY}, to show that the files are still as they arrived.",
    ),
    "not-yet-verified": Concern("medium", "measured", "No full verification has passed", f"{_VERIFY}."),
    "acceptance-expiring": Concern(
        "medium",
        "attested",
        "An acceptance expires soon",
        "Renew it before then, or plan to delete the data.",
    ),
    "licence-changed": Concern(
        "medium",
        "measured",
        "The source has changed its licence text",
        "Compare the two texts, which the terms folder holds, and have the terms accepted again.",
    ),
    "unclear-terms": Concern(
        "medium",
        "stated",
        "The terms are unclear",
        "Treat these uses as not allowed. If one is needed, get written permission.",
    ),
    "licence-conflict": Concern(
        "medium",
        "stated",
        "Licence statements conflict",
        "datamgr applies the recorded terms. Do not rely on the declared licence alone.",
    ),
    "basis-expired": Concern(
        "medium",
        "attested",
        "A written permission has expired",
        "The use is refused again. Confirm that it has stopped, or get the permission renewed.",
    ),
    "basis-expiring": Concern(
        "medium", "attested", "A written permission expires soon", "Renew it, or end the use."
    ),
    "newer-version": Concern(
        "low", "stated", "There is a newer version", "Read what changed: it may correct or withdraw records."
    ),
    "not-at-source": Concern(
        "medium",
        "stated",
        "The source no longer has this copy's files",
        "Find out whether they were withdrawn, and why. Others may be unable to rebuild this copy.",
    ),
    "mirror": Concern(
        "medium",
        "stated",
        "The copy is not from the official source",
        "A second copy (a mirror) can differ from the original. Have the two compared.",
    ),
    "mirror-differs": Concern(
        "medium",
        "measured",
        "A comparison did not confirm a mirror",
        "Results on the mirror may not be comparable with published ones. Prefer the official copy.",
    ),
    "repinned": Concern(
        "medium",
        "attested",
        "Unexpected files were accepted",
        "The holder overrode the expected contents (a repin). Check that the reason is sound.",
    ),
    "incomplete": Concern(
        "medium",
        "measured",
        "The dataset is incomplete",
        "Have it completed. Any published result should say how much was used.",
    ),
    "exposed-folder": Concern(
        "medium",
        "measured",
        "Restricted data lies where it could be shared by accident",
        "Have it moved, or confirm that the folder is never uploaded.",
    ),
    "export-refused": Concern(
        "medium",
        "measured",
        "An attempt to pass on data was refused",
        "datamgr wrote no copy. Confirm that none was sent another way.",
    ),
    "send-refused": Concern(
        "medium",
        "measured",
        "The guard stopped data on its way to an online service",
        "That request was not sent. Confirm that the program has not been run without the guard.",
    ),
    "contamination": Concern(
        "medium",
        "measured",
        "A scan found data in training files that must not be trained on",
        "Ask the holder whether it was taken out before any model was trained.",
    ),
    "left-in-place": Concern(
        "medium",
        "measured",
        "A removed dataset's files were left in place",
        "datamgr never deletes a holder's own folder. Confirm what became of it.",
    ),
    "spool-refused": Concern(
        "medium",
        "measured",
        "Entries from a read-only job could not be read",
        "The history may lack some uses of the data. Ask the holder what became of those entries.",
    ),
    "catalog-problem": Concern(
        "medium",
        "measured",
        "Part of the catalog could not be read",
        "Stricter terms may be missing from this report. Ask the holder to mend it and export again.",
    ),
    "nothing-recorded": Concern(
        "medium",
        "measured",
        "Nothing is on record",
        "Confirm that this audit was made on the right computer and account.",
    ),
    "signer-unconfirmed": Concern(
        "medium",
        "measured",
        "The signer is unconfirmed",
        "The audit is intact, but anyone could have made it. Get the holder's public key, and merge again.",
    ),
    "old-audit": Concern("medium", "measured", "An audit is out of date", "Ask the holder for a new one."),
    "stale": Concern(
        "low", "measured", "A derived table is out of date", "Ask the holder to fetch the dataset again."
    ),
    "part-held": Concern(
        "low",
        "measured",
        "A part was chosen, and is all there",
        "Any published result should say which part.",
    ),
    "leak-closed": Concern(
        "low",
        "measured",
        "A leak was closed by a later clean scan",
        "That does not undo any sharing or training before it, nor find a copy that was moved elsewhere.",
    ),
    "verified-long-ago": Concern("low", "measured", "The last verification is old", f"{_VERIFY}."),
    "acceptance-lapsed": Concern(
        "low",
        "attested",
        "An acceptance is ending or has ended, with no data held",
        "Nothing is needed unless the data is wanted.",
    ),
    "written-basis": Concern(
        "low",
        "attested",
        "A use rests on a written permission",
        "Keep the document: this report holds only its fingerprint.",
    ),
    "export-unchecked": Concern(
        "low",
        "measured",
        "A copy was passed on without a full check",
        "Ask the holder whether what was not checked, or was let pass, holds any restricted data.",
    ),
    "use-refused": Concern(
        "low", "measured", "A request was refused", "datamgr gave no access. Nothing is needed."
    ),
    "earlier-problem": Concern(
        "low",
        "measured",
        "An earlier check found a problem",
        "The inventory shows how the dataset stands now.",
    ),
}
_ORDER = {kind: place for place, kind in enumerate(CONCERNS)}


def finding(kind: str, dataset: str | None, detail: str) -> AuditFinding:
    return AuditFinding(kind=kind, dataset=dataset, detail=detail, **CONCERNS[kind]._asdict())


def gravity(found: AuditFinding) -> tuple[int, int]:
    return ("high", "medium", "low").index(found.severity), _ORDER.get(found.kind, len(_ORDER))


def gravest_first(findings: Iterable[AuditFinding]) -> list[AuditFinding]:
    return sorted(findings, key=gravity)
