"""Events in the life of a copy: obtained, checked, compared and removed."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from datamgr.store.events.base import (
    MOST_LOGGED,
    AuditVisible,
    Counted,
    Event,
    FieldRule,
    Findings,
    NotStored,
    Outcome,
    Paths,
    UserText,
    count,
    kinds_of,
)
from datamgr.words import counted, size

# An audit reports each of these for as long as it is true, so the check that met it is no further finding.
_LASTING_KINDS = {"incomplete", "expired", "not-accepted", "terms-changed", "licence-changed", "stale"}
_UPSTREAM = {
    "current": "The source still has these files, and no newer version",
    "newer": "There is a newer version",
    "changed": "The source has changed its files under the same version",
    "gone": "The source no longer has these files",
    "unknown": "The source gave no answer",
}


class _CheckEvent(Event):
    findings: Findings = ()

    def judge(self) -> Outcome:
        return "finding" if self.findings else "ok"

    def findings_in_words(self) -> str:
        return ", ".join(f"{number:,} {kind}" for kind, number in kinds_of(self.findings).items())

    def finding_kind(self) -> str | None:
        found = self.outcome == "finding" and kinds_of(self.findings).keys() - _LASTING_KINDS
        return "earlier-problem" if found else super().finding_kind()


class _JournalEvent(Event):
    """How a journal was asked."""

    transport: AuditVisible[str] = ""
    delay: float | None = None
    cookies: bool = False


class Crawled(_JournalEvent, action="crawl", title="Gather articles"):
    articles: NotStored[int] = 0

    def tell(self) -> str:
        return f"Began asking the journal for {counted(self.articles, 'article')}, with {self.transport}."


class Fetched(_CheckEvent, _JournalEvent, action="fetch", title="Obtain"):
    source: AuditVisible[str | None] = None
    source_role: AuditVisible[str | None] = None
    revision: AuditVisible[str | None] = None
    recipe_sha256: AuditVisible[str] = ""
    include: int = 0  # how many patterns
    files: int = 0
    bytes: int | None = 0
    downloaded: int = 0
    downloaded_bytes: NotStored[int] = 0
    route: AuditVisible[str] = ""  # a quicker way to the same files, such as a cloud bucket
    routed: int = 0  # files that came by it
    supplied: NotStored[bool] = False  # by the user
    begun: NotStored[bool] = True  # something was recorded
    restored: Paths = ()
    repinned: Paths = ()
    reason: UserText[str | None] = None  # for a repin
    built: Counted = ()
    added: int = 0  # files taken under a repin
    listing: str = ""  # the digest taken under a repin, in place of `expected`
    expected: str = ""
    # A journal's:
    extent: NotStored[str | None] = None
    saved: NotStored[bool] = False  # its pages came from saved copies
    requests: int = 0
    matched: int = 0
    cases: AuditVisible[Mapping[str, int] | None] = None  # by state
    replaced_cases: Counted = ()

    def tell(self) -> str:
        downloaded = f"Downloaded {counted(self.downloaded, 'file')}"
        if self.findings and not self.begun:
            return f"Nothing was recorded; found {self.findings_in_words()}."
        if self.extent:
            how = f"{'Adopted saved copies' if self.saved else downloaded}, and holds {self.extent}"
        elif self.downloaded:
            origin = "the official source" if self.source_role == "official" else f"the mirror {self.source}"
            how = f"{downloaded} ({size(self.downloaded_bytes)}) from {origin}"
            if self.routed:
                how += f", {self.routed:,} of them by {self.route}"
        elif self.supplied:
            how = f"Recorded {counted(self.files, 'file')} supplied by the user, in place"
        else:
            how = "Nothing was downloaded"
        more = [
            ("restored", self.restored, "file"),
            ("repinned", self.repinned, "file"),
            ("built", self.built, "table"),
        ]
        done = [how, *(f"{verb} {counted(count(some), noun)}" for verb, some, noun in more if some)]
        return "; ".join([*done, f"found {self.findings_in_words()}"] if self.findings else done) + "."


class Adopted(Fetched, action="adopt", title="Record a copy"):
    pass


class Verified(_CheckEvent, action="verify", title="Verify"):
    quick: bool = False
    files: NotStored[int] = 0
    bytes: NotStored[int] = 0

    @property
    def missed_files(self) -> bool:
        return not kinds_of(self.findings).keys().isdisjoint({"missing", "unreadable"})

    def tell(self) -> str:
        if self.missed_files:
            how = "Tried to compare the size and time of" if self.quick else "Tried to read"
        else:
            how = "Compared the size and time of" if self.quick else "Read every byte of"
        result = self.findings_in_words() or "as recorded"
        return f"{how} {counted(self.files, 'file')} ({size(self.bytes)}): {result}."

    def tell_auditor(self) -> str:
        # A quick check calls a file changed on the evidence of its time alone.
        return (
            self.sentence.replace(" changed", " with another size or time") if self.quick else self.sentence
        )


class Locked(Event, action="lock", title="Write a lock file"):
    summary: NotStored[str] = "Written to a lock file."
    lock: AuditVisible[str] = ""  # its SHA-256


class Rebuilt(_CheckEvent, action="rebuild", title="Rebuild"):
    lock: AuditVisible[str] = ""
    deviations: int = 0
    failed: NotStored[bool] = False

    def judge(self) -> Outcome:
        return "failed" if self.failed else super().judge()

    def tell(self) -> str:
        result = "did not finish" if self.failed else self.findings_in_words() or "as locked"
        return f"Rebuilt from a lock file: {result}."


def _counts(tables: Sequence[Mapping[str, Any]], hide_names: bool = True) -> list[dict[str, Any]]:
    return [
        {k: v for k, v in one.items() if isinstance(v, int) or not hide_names} for one in tables[:MOST_LOGGED]
    ]


class Compared(Event, action="diff", title="Compare a mirror"):
    source: AuditVisible[str] = ""
    source_role: AuditVisible[str] = ""
    revision: AuditVisible[str | None] = None
    held: str | None = None
    tables: Annotated[Sequence[Mapping[str, Any]], FieldRule(_counts, _counts)] = ()
    agrees: NotStored[bool] = False

    def judge(self) -> Outcome:
        return "ok" if self.agrees else "finding"

    def finding_kind(self) -> str | None:
        return "mirror-differs" if self.outcome == "finding" else super().finding_kind()


class VersionsCompared(Event, action="diff-versions", title="Compare two versions"):
    """Versions are meant to differ, so that is no finding."""

    earlier: AuditVisible[str] = ""


class Removed(Event, action="remove", title="Delete"):
    files: int = 0
    bytes: int = 0
    reason: UserText[str | None] = None
    built_elsewhere: Sequence[str] = ()
    files_left: int = 0
    other_files: int = 0
    linked_away: int = 0
    missing: int = 0
    copies: int = 0
    readers: int = 0
    index_kept: bool = False
    in_place: NotStored[bool] = False

    def tell(self) -> str:
        remains = " The folder that was recorded in place remains." if self.in_place else ""
        if self.linked_away:
            remains += f" Linked elsewhere, and so not destroyed: {counted(self.linked_away, 'file')}."
        others = f", and {counted(self.other_files, 'working file')}" if self.other_files else ""
        return f"Deleted {counted(self.files, 'file')} ({size(self.bytes)}){others}.{remains}"


class IndexDropped(Event, action="forget", title="Delete a scan index"):
    summary: NotStored[str] = "Deleted the index kept after its removal, so no scan can now find its text."


class AskedSource(Event, action="outdated", title="Ask the source for news"):
    status: AuditVisible[str] = "unknown"
    latest: AuditVisible[str | None] = None

    def judge(self) -> Outcome:
        return "ok" if self.status == "current" else "failed" if self.status == "unknown" else "finding"

    def tell(self) -> str:
        return upstream_sentence(self.status, self.latest)


def upstream_sentence(status: str, latest: str | None) -> str:
    return _UPSTREAM[status] + (f" ({latest})." if status == "newer" else ".")
