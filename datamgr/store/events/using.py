"""Events under the terms: accepting them, asking, reading, passing on, and looking for leaks."""

from collections.abc import Mapping, Sequence
from datetime import date

from datamgr.catalog.terms import Use
from datamgr.store.events.base import (
    USE_PHRASES,
    AuditVisible,
    Counted,
    Entry,
    Event,
    NotStored,
    Outcome,
    Paths,
    UserText,
    count,
)
from datamgr.words import counted, size


class Accepted(Event, action="accept", title="Accept terms"):
    if_refused = None  # declining the terms is no attempt at anything
    by: AuditVisible[str] = ""
    purpose: UserText[str] = ""
    reference: UserText[str | None] = None
    expires: AuditVisible[date | str | None] = None
    adopt_only: bool = False
    affirmation: str | None = None
    fingerprints: Mapping[str, str] | None = None  # by the id of the terms
    account: AuditVisible[str | None] = None  # a colleague's
    uid: int | None = None

    def tell(self) -> str:
        whose = f", for the account {self.account}" if self.account else ""
        return f"{self.by} accepted {', '.join(self.fingerprints or ())}{whose}."


class Declined(Accepted, action="accept"):
    @classmethod
    def claims(cls, entry: Entry) -> bool:
        return entry.outcome == "refused" and not entry.detail

    def judge(self) -> Outcome:
        return "refused"

    def tell(self) -> str:
        return "The terms were shown, and not accepted."


class Revoked(Event, action="revoke", title="Revoke an acceptance"):
    whose: AuditVisible[str] = ""
    account: AuditVisible[str | None] = None
    reason: UserText[str] = ""

    def tell(self) -> str:
        account = f", for the account {self.account}" if self.account else ""
        return f"Revoked the acceptance by {self.whose}{account}."


class AccessSynced(Event, action="access", title="Set who can read"):
    unfinished = "Some permissions may have been changed."
    readers: AuditVisible[Sequence[str]] = ()
    granted: AuditVisible[Sequence[str]] = ()
    removed: AuditVisible[Sequence[str]] = ()

    def tell(self) -> str:
        changes = (("Added", self.granted), ("Removed", self.removed))
        sentences = [f"Set it to be read by {', '.join(['its owner', *self.readers])}."]
        return " ".join(sentences + [f"{how}: {', '.join(names)}." for how, names in changes if names])


class AccessSeen(Event, action="access-seen", title="See who can read"):
    readers: AuditVisible[Sequence[str]] = ()  # accounts, or such as "every account"

    def tell(self) -> str:
        return f"Found it readable by {', '.join(self.readers) or 'no other account'}."


class _UseEvent(Event):
    use: AuditVisible[Use | None] = None

    def tell(self) -> str:
        return self.about(f"the use {self.use}")

    def tell_auditor(self) -> str:
        return self.about(USE_PHRASES[self.use]) if self.use else self.sentence

    def about(self, use: str) -> str:
        """The sentence, with these words for the use."""
        return self.summary

    def audit_sentence(self) -> str:
        refused = self.use if self.outcome == "refused" and self.exit_status else None
        return super().audit_sentence() + (f" The use was {USE_PHRASES[refused]}." if refused else "")


class BasisRecorded(_UseEvent, action="basis", title="Record a permission"):
    if_refused = None
    grantor: AuditVisible[str] = ""
    expires: AuditVisible[date | str] = ""
    document_sha256: AuditVisible[str] = ""
    hosts: AuditVisible[Sequence[str]] = ()

    def about(self, use: str) -> str:
        where = f" at {', '.join(self.hosts)}" if self.hosts else ""
        return f"Recorded a written basis from {self.grantor} for {use}{where}, until {self.expires}."


class Asked(_UseEvent, action="check", title="Ask about a use"):
    if_refused = None
    verdict: NotStored[str] = ""

    def judge(self) -> Outcome:
        return "refused" if self.verdict in ("unclear", "forbidden") else "ok"

    def about(self, use: str) -> str:
        # A stored row has the verdict only as its sentence's last word.
        return f"Asked about {use}: {self.verdict or self.sentence.split()[-1].rstrip('.')}."


class Loaded(_UseEvent, action="load", title="Read the data"):
    gives_data = True
    table: str | None = None

    def about(self, use: str) -> str:
        return f"Gave access for {use}." if self.use else "Gave access, with no use stated."


class Opened(Loaded, action="path", title="Open the data"):
    pass


class Exported(Event, action="export", title="Pass on a copy"):
    unfinished = "No copy was written."
    if_refused = "export-refused"
    recipient: UserText[str | None] = None
    files: int = 0
    bytes: int = 0
    conditions: Sequence[str] = ()
    unread: Paths = ()
    not_indexed: AuditVisible[Sequence[str]] = ()
    removed: AuditVisible[Sequence[str]] = ()
    allowances: AuditVisible[Sequence[Mapping[str, str]]] = ()  # each with its sha256 and reason

    def tell(self) -> str:
        to = f" for {self.recipient}" if self.recipient else ""
        return " ".join([f"Exported {counted(self.files, 'file')} ({size(self.bytes)}){to}.", *self._gaps()])

    def finding_kind(self) -> str | None:
        return "export-unchecked" if self._gaps() else super().finding_kind()

    def _gaps(self) -> list[str]:
        sentences = (
            [f"{counted(count(self.unread), 'file')} could not be read in full."] if self.unread else []
        )
        if self.not_indexed:
            sentences.append(f"It was checked for only part of {', '.join(self.not_indexed)}.")
        if self.removed:
            sentences.append(f"It could not be checked for {', '.join(self.removed)}, removed earlier.")
        reasons = dict.fromkeys(one["reason"] for one in self.allowances)
        return sentences + [f"It relied on an allowance for a false alarm: “{reason}”." for reason in reasons]


class Scanned(Event, action="scan", title="Scan for leaks"):
    unfinished = "The scan gave no result."
    use: AuditVisible[str] = ""
    staged: bool = False
    history: bool = False
    in_hook: bool = False  # of a commit's message, or of a push
    strict: bool = False
    on_cluster: bool = False
    files: int = 0
    bytes: int = 0
    skipped: int = 0
    findings: int = 0
    allowed: int = 0
    passed: NotStored[bool] = False

    def judge(self) -> Outcome:
        return "ok" if self.passed else "finding"


class LeakFound(Event, action="scan", title=Scanned.title):
    """Logged under each dataset found. Files are given by hash, since a name may be a patient's id."""

    use: AuditVisible[str] = ""
    sha256: AuditVisible[Sequence[str]] = ()  # of the first few
    files: NotStored[int] = 0
    places: Sequence[Sequence[str]] = ()  # keyed digests, by which a later scan can close it

    @classmethod
    def claims(cls, entry: Entry) -> bool:
        return entry.dataset is not None

    def judge(self) -> Outcome:
        return "finding"

    def tell(self) -> str:
        return f"A scan for {self.use} found it in {counted(self.files, 'file')}."

    def tell_auditor(self) -> str:
        return self.sentence.replace(f" for {self.use} ", " ")  # a stored row has the count nowhere else

    def finding_kind(self) -> str:
        return "contamination" if self.use == "train" else "leak-found"


class LeakCleared(Event, action="scan", title=Scanned.title):
    use: AuditVisible[str] = ""
    places: Counted = ()
    unplaced: bool = False  # it follows a leak whose entry has no places
    allowed: int = 0

    @classmethod
    def claims(cls, entry: Entry) -> bool:
        return entry.dataset is not None and entry.outcome == "ok"

    def tell(self) -> str:
        where = "in the files that it was given"
        if self.places:
            where = f"in {counted(len(self.places), 'place')} where an earlier scan had found it"
        if self.allowed:
            where += f", apart from {counted(self.allowed, 'finding')} allowed as a false alarm"
        return f"A scan found none of it {where}."


class AlarmRestored(Event, action="scan-revoke", title="Restore a scan's alarm"):
    summary: NotStored[str] = "Withdrew the allowance for a false alarm."
    sha256: AuditVisible[str] = ""
    use: AuditVisible[Use] = "redistribute"

    def tell_auditor(self) -> str:
        return f"{self.sentence} The use was {USE_PHRASES[self.use]}."


class GapAcknowledged(Event, action="index-gap", title="Let scans pass with part of a dataset unsought"):
    reason: UserText[str] = ""

    def tell(self) -> str:
        return f"Acknowledged that scans cannot look for all of it: {self.reason}"


class AlarmDismissed(AlarmRestored, action="scan-allow", title="Dismiss a scan's alarm"):
    reason: UserText[str] = ""

    def tell(self) -> str:
        return f"Allowed a false alarm: {self.reason}"
