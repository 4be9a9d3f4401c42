"""The parts of audit.json. The descriptions become its JSON Schema."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from datamgr.catalog.base import Result
from datamgr.catalog.origins import Role
from datamgr.catalog.terms import USES, Use, Verdict, Via
from datamgr.catalog.verdicts import AcceptanceState
from datamgr.reports.text import Text
from datamgr.store.events import Entry, Event, How, Outcome, Passage, upstream_sentence
from datamgr.store.holdings import UpstreamStatus

Known = Literal["measured", "stated", "attested"]
Severity = Literal["high", "medium", "low"]
Status = Literal["held", "removed", "never fetched"]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Count = Annotated[int, Field(ge=0, lt=2**63)]


def fact(known: Known, description: str, **options: Any) -> Any:
    return Field(description=description, json_schema_extra={"x-known": known}, **options)


class AuditModel(Result):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True, from_attributes=True)

    @classmethod
    def from_record(cls, record: BaseModel, **replacements: object) -> Self:
        """It takes the fields of the same names, at any depth, so that nothing else gets into an audit."""
        return cls.model_validate(vars(record) | replacements)


class AuditFinding(AuditModel):
    """Something that a person answering for the data should know."""

    severity: Severity = Field(description="high: act now. medium: review. low: for information.")
    kind: Text = Field(description="A stable code, such as acceptance-expired.")
    dataset: Text | None = Field(description="NAME@VERSION, or null where it concerns the whole record.")
    title: Text
    detail: Text
    advice: Text
    known: Known


class RevocationEntry(AuditModel):
    """An acceptance or a written permission was ended. Its `expires` is then no later than the day before."""

    at: AwareDatetime = fact("measured", "When.")
    by: Text = fact("measured", "The computer account that did it.")
    reason: Text = fact("attested", "Why.")
    was_until: date | None = fact("attested", "The expiry that it had.")


class AcceptanceEntry(AuditModel):
    """A person's acceptance of the terms."""

    dataset: Text = Field(description="The dataset accepted: an ancestor, where its acceptance is relied on.")
    by: Text = fact("attested", "The name that was typed.")
    at: AwareDatetime = fact("measured", "When it was recorded, by this computer's clock.")
    purpose: Text = fact("attested", "Why the data is wanted.")
    reference: Text | None = fact("attested", "An approval, agreement or subscription.")
    expires: date | None = fact("attested", "The last day on which it holds.")
    adopt_only: bool = fact("attested", "It covers a copy already held, and no download.")
    affirmation: Text | None = fact("attested", "What the person affirmed by accepting.")
    current: bool = Field(description="False once a later acceptance has replaced it.")
    sequel: Text | None = Field(None, description="For one replaced: by whom, and after how long a lapse.")
    terms: list[Text] = Field(description="The `key` of each set of terms, as it read then.")
    account: Text | None = fact("attested", "A colleague's account. Null for the holder.", default=None)
    revoked: RevocationEntry | None = None


class ReaderEntry(AuditModel):
    """An account that can read a copy, or that has an acceptance of it."""

    account: Text = fact("measured", "Its name, or its number where no account has that.")
    uid: Count
    own: bool = Field(description="It is the holder's.")
    exists: bool = fact("measured", "The computer still has such an account.")
    can_read: bool = fact("measured", "It can read at least one of the files.")
    acceptance: AcceptanceState = Field(description="By this record alone, on the day of the export.")
    relied_on: AcceptanceEntry | None = Field(description="The soonest to end, or the one at fault.")

    def acceptance_on(self, today: date) -> AcceptanceState:
        ends = self.relied_on.expires if self.relied_on else None
        return "expired" if self.acceptance == "accepted" and ends and ends < today else self.acceptance

    def is_unaccepted(self, today: date) -> bool:
        state = self.acceptance_on(today)
        entitled = self.own or state == "not needed" or (state == "accepted" and self.exists)
        return self.can_read and not entitled


class AccessEntry(AuditModel):
    """Who can read a copy, by its modes, groups and POSIX ACLs and those of the folders above. Never root."""

    copy_id: Digest | None = fact("measured", "The same in the audit of everyone who uses these very files.")
    keeper: Text = fact("measured", "The account that owns its folder.")
    kept_here: bool = fact("measured", "That is the holder's account.")
    needs_acceptance: bool = fact("stated", "Whoever reads it needs an acceptance of their own.")
    everyone: bool = fact("measured", "Every account on the computer can read it.")
    unlisted_groups: list[Text] = fact("measured", "Groups that can read it, and list no members.")
    accounts: list[ReaderEntry]

    @property
    def is_shared(self) -> bool:
        unknown = self.needs_acceptance and (self.everyone or self.unlisted_groups)
        return bool(unknown) or any(one.can_read and not one.own for one in self.accounts)


class BasisEntry(AuditModel):
    """A written permission that settles an unclear verdict for one use."""

    use: Use
    grantor: Text = fact("attested", "Who gave it.")
    by: Text = fact("attested", "Who recorded it.")
    at: AwareDatetime = fact("measured", "When it was recorded.")
    expires: date = fact("attested", "The last day on which it holds.")
    document: Text = fact("attested", "The document's name. The bundle does not hold the document.")
    document_sha256: Digest = fact("measured", "Of the document.")
    note: Text | None = fact("attested", "The recorder's own words.")
    hosts: list[Text] = fact("attested", "If any, it holds for these services alone.", default_factory=list)
    withdrawn: RevocationEntry | None = None

    @property
    def where(self) -> str:
        return f" at {', '.join(self.hosts)}" if self.hosts else ""


class DeletionEntry(AuditModel):
    """Files were deleted. It is no certificate of destruction: backups and the disk are beyond it."""

    at: AwareDatetime = fact("measured", "When.")
    by: Text = fact("measured", "The computer account that did it.")
    reason: Text | None = fact("attested", "Why.")
    files: Count = fact("measured", "How many files were deleted.")
    bytes: Count = fact("measured", "Their size.")
    built_elsewhere: list[Text] = fact("measured", "Other datasets' tables that were deleted with it.")
    files_left: Count = fact("measured", "Files in its folder that were never recorded, and so remain.")
    left_in_place: bool = fact("measured", "The user's own folder was not deleted, so the data remains.")
    remains_at: Text | None = fact("measured", "That folder, unless its name could identify a patient.")
    keeper: Text | None = fact("measured", "The account that now owns that folder.", default=None)
    linked_away: Count = fact("measured", "Files that remain, since only a link was deleted.", default=0)
    missing: Count = fact("measured", "Recorded files that were not there to delete.", default=0)
    terms: list[Text] = Field(default_factory=list, description="The `key` of each set that bound that copy.")


class FileEntry(AuditModel):
    path: Text = fact("measured", "Within the dataset.")
    bytes: Count = fact("measured", "Its size.")
    sha256: Digest = fact("measured", "Of its exact bytes.")
    evidence: Text = fact("measured", "What the hash was confirmed against. first-seen: nothing.")
    url: Text | None = fact("measured", "Where it came from, with any signature removed.")
    accessed_at: Text = fact("measured", "When it was obtained.")


class TableEntry(AuditModel):
    name: Text
    rows: Count | None = fact("measured", "Rows counted, or null where it could not be read.")
    expected_rows: Count | None = fact("stated", "Rows that the reference manifest expects.")
    built: bool = Field(description="Made here from other tables.")


class RepinEntry(AuditModel):
    """Files that were taken although they were not the expected ones."""

    on: date = fact("measured", "The day.")
    files: Count = fact("measured", "How many.")
    reason: Text = fact("attested", "Why.")


class CheckEntry(AuditModel):
    """The latest look at the bytes on disk."""

    at: AwareDatetime
    quick: bool = Field(description="It compared sizes and times, and read no file.")
    problems: dict[Text, Count] = fact("measured", "Files that were not as recorded, counted by kind.")


class LookEntry(AuditModel):
    """What the export saw on disk. It reads only files whose time is all that differs, up to 1 GiB."""

    problems: dict[Text, Count] = fact("measured", "Files that are not as recorded, counted by kind.")
    touched: Count = fact("measured", "Files with another time, which were read and have the same bytes.")
    unread: Count = fact("measured", "Files with another time, which were not read.")


class UpstreamEntry(AuditModel):
    """What the source last answered about this copy."""

    at: AwareDatetime = fact("measured", "When it was asked.")
    status: UpstreamStatus = fact("stated", "As `outdated` gives it.")
    latest: Text | None = fact("stated", "Its latest version.")

    @property
    def sentence(self) -> str:
        return upstream_sentence(self.status, self.latest)


class Copy(AuditModel):
    """What is held."""

    origin: Literal["fetched", "adopted", "local"] = fact("measured", "The last two were supplied by hand.")
    source: Text = fact("stated", "The id of the recipe's source.")
    source_role: Role = fact("stated", "Whether that source is the official one.")
    address: Text | None = fact("stated", "The source's address. Null for a local folder.")
    revision: Text | None = fact("measured", "The source's revision, where it has them.")
    in_place: bool = fact("measured", "It lies in the user's own folder.")
    obtained_at: AwareDatetime = fact("measured", "When it was first recorded.")
    complete: bool = fact("measured", "All that was asked for is held.")
    part: bool = fact("measured", "Only a part was asked for.")
    extent: Text | None = fact("measured", "How much there is, where it is not all.")
    file_count: Count = fact("measured", "Files held.")
    bytes: Count = fact("measured", "Their size.")
    rows: Count | None = fact("measured", "Rows in the tables that are not built.")
    distinct_rows: Count | None = fact("measured", "With repeated tables counted once.", default=None)
    sha256: Digest | None = fact("measured", "Of the files' hashes, sorted, each followed by a line feed.")
    hash_evidence: dict[Text, Count] = fact("measured", "Files, by what confirmed their hashes.")
    checked: CheckEntry | None
    look: LookEntry | None = None
    upstream: UpstreamEntry | None = None
    verified_at: AwareDatetime | None = fact("measured", "When `verify` last found every byte as recorded.")
    verify_ran_on: date | None = fact("measured", "When `verify` last ran on this copy, with any result.")
    declared_licence: Text | None = fact("stated", "The licence that the source declares.")
    licence_conflict: bool = fact("stated", "That licence gives other answers than the recorded terms.")
    repins: list[RepinEntry]
    comparability: dict[Text, Text] = Field(
        description="For a journal's cases: Retrieved, Cases and Images (measured), and Licence (attested)."
    )
    names_withheld: bool = Field(description="Its names could identify patients, so none is listed.")
    files: list[FileEntry] = Field(description="The first 10,000, in order of path.")
    tables: list[TableEntry] = Field(description="The first 10,000.")

    @property
    def failed(self) -> bool:
        """The last check found a problem. Files that were only touched since do not count."""
        check, look = self.checked, self.look
        if check and check.quick and check.problems.keys() == {"changed"} and look:
            return bool(look.problems or look.unread)
        return bool(check and check.problems)


class LinkEntry(AuditModel):
    """One set of terms that binds a dataset, and how it comes to."""

    dataset: Text
    via: Via
    child: Text | None = Field(description="The dataset that this one is an ancestor of.")
    terms: Text = fact("stated", "The `key` of its terms.")


class Permission(AuditModel):
    verdict: Verdict = Field(description="The strictest in the lineage. unclear and forbidden refuse.")
    reasons: list[Text]
    conditions: list[Text]
    known: Known = Field(description="attested where a written basis settles it, and otherwise stated.")


class DocumentEntry(AuditModel):
    """A source's own licence or agreement, as it was received."""

    kind: Literal["licence", "agreement"]
    url: Text | None
    sha256: Digest = fact("measured", "Of the bytes received.")
    at: AwareDatetime
    acknowledged: bool = Field(description="False for a changed text that nobody has accepted yet.")
    file: Text = Field(description="Its copy, relative to audit.json.")


class MadeEntry(AuditModel):
    """It was made by a run under the guard, as a trained model is."""

    run: Text = fact("measured", "The run's id.")
    superseded_by: Text | None = fact("measured", "What overwrote it. Its own files are then gone.")


class ServiceEntry(AuditModel):
    """A host that a run called after reading the data, or that the data was on its way to."""

    host: Text
    passage: Passage | None = fact("measured", "What became of the data. Null where none was found.")
    internal: bool = fact("stated", "It is within the organisation, so requests to it are not read.")
    sentence: Text
    runs: list[Text]


class ReadEntry(AuditModel):
    dataset: Text
    how: list[How] = Field(description="api and open are measured, and declared is attested.")
    listing_sha256: Digest = fact("measured", "Of the sorted sha256sum listing of what was held of it.")


class HostEntry(AuditModel):
    host: Text
    internal: bool = False
    passed: Count
    refused: Count


class RunEntry(AuditModel):
    """A program that ran under the guard. All of it is measured, but for `use` and a declared read."""

    id: Text
    by: Text = Field(description="The computer account.")
    started_at: AwareDatetime
    ended_at: AwareDatetime | None = Field(description="Null while it runs, and if it was killed.")
    program: Text
    commit: Text | None = Field(description="Of the git repository that it ran in.")
    job: Text | None = Field(description="The scheduler's id for it.")
    use: Use | None
    exit_status: int | None
    refused: Count
    hosts: list[HostEntry]
    reads: list[ReadEntry] = Field(description="Of the datasets that this audit covers.")
    outputs: list[Text]
    other_reads: Count = Field(0, description="Datasets that it read, and this audit does not cover.")
    label: Text | None = fact("attested", "Its name, from --label.", default=None)
    watched: bool = Field(False, description="The kernel reported its opens and connections.")
    statements: list[Text] = fact("attested", "Flags such as --reads none.", default_factory=list)
    policies: list[Digest] = Field(default_factory=list, description="Those that it started under.")
    unchecked: dict[Text, Count] = Field(default_factory=dict, description="Passed unread, by host.")


class DatasetEntry(AuditModel):
    ref: Text = Field(description="NAME@VERSION.")
    name: Text
    version: Text
    title: Text = fact("stated", "From the recipe.")
    status: Status = fact("measured", "Whether any of it is held.")
    restricted: bool = fact("stated", "Its terms do not clearly allow passing it on.")
    holding: Copy | None
    lineage: list[LinkEntry] = Field(description="Its own terms first. Empty where the recipe is gone.")
    permissions: dict[Use, Permission] = Field(description="Empty where the recipe is gone.")
    acceptance: AcceptanceState | None = Field(description="On the day of the export. Revoked is `expired`.")
    acceptances: list[AcceptanceEntry] = Field(description="The holder's own.")
    account_acceptances: list[AcceptanceEntry] = Field(default_factory=list, description="Colleagues'.")
    access: AccessEntry | None = Field(None, description="Null where it is not held, or was not looked at.")
    bases: list[BasisEntry]
    deletions: list[DeletionEntry]
    documents: list[DocumentEntry]
    account_standing: Text | None = fact("stated", "What PhysioNet last showed of the account.", default=None)
    files_left: bool | None = fact("measured", "It is not held, but files of it are on disk.", default=None)
    made: MadeEntry | None = None
    models: list[Text] = fact("measured", "What runs made from it, at any remove.", default_factory=list)
    services: list[ServiceEntry] = Field(default_factory=list)

    @property
    def superseded_by(self) -> str | None:
        return self.made.superseded_by if self.made else None

    @property
    def in_force(self) -> list[AcceptanceEntry]:
        """Its own and those of ancestors that it rests on, the soonest to end first."""
        current = (acceptance for acceptance in self.acceptances if acceptance.current)
        return sorted(current, key=lambda acceptance: acceptance.expires or date.max)

    @property
    def verdicts(self) -> list[Verdict | None]:
        return [self.permissions[use].verdict if use in self.permissions else None for use in USES]


class ClauseEntry(AuditModel):
    verdict: Verdict
    reason: Text
    conditions: list[Text]
    read_at: Text | None


class TermsEntry(AuditModel):
    """A summary of a licence or agreement. All of it is stated."""

    key: Text = Field(description="The id and a digest of this wording.")
    id: Text
    version: Text
    title: Text
    url: Text | None
    declared: Text | None = Field(description="The licence that the publisher declares.")
    departs_from_declared: bool = Field(description="The publisher says more elsewhere, and we follow that.")
    summary: Text
    duties: list[Text]
    expires: date | None = Field(None, description="An agreement's last day.")
    protocol: Text | None = None
    personnel: list[Text] | None = Field(None, description="The only accounts that it covers.")
    permissions: dict[Use, ClauseEntry]
    file: Text = Field(description="The same as plain text, relative to audit.json.")


class EventEntry(AuditModel):
    """An entry of the log. That it happened is measured; words that a person typed are attested."""

    seq: Count
    at: Text
    actor: Text = Field(description="The computer account.")
    action: Text
    dataset: Text | None
    outcome: Outcome
    summary: Text
    detail: dict[str, Any] = Field(description="Counts, and fields known to hold no file name.")
    hash: Text = Field(description="Its link in the chain, which covers the entry's full detail.")

    @property
    def day(self) -> date:
        return date.fromisoformat(self.at[:10])

    def event(self) -> Event:
        return Entry(**dict(self)).event()


class Scope(AuditModel):
    datasets: list[Text] | None = Field(description="The chosen datasets, or null for all.")
    since: date | None = Field(description="The first day of the history. Holdings are always as of today.")
    until: date | None = Field(description="Its last day.")

    @property
    def has_period(self) -> bool:
        return bool(self.since or self.until)

    @property
    def is_limited(self) -> bool:
        return self.has_period or self.datasets is not None

    def includes(self, ref: str | None) -> bool:
        return self.datasets is None or ref in self.datasets

    def has(self, day: date) -> bool:
        return self.overlaps(day, day)

    def overlaps(self, first: date | None, last: date | None) -> bool:
        """None is an end that is open, or not known."""
        since, until = self.since or date.min, self.until or date.max
        return since <= (last or date.max) and (first or date.min) <= until


class Outside(AuditModel):
    """What is on record and left out by the scope. All of it is measured."""

    datasets: Count
    held: Count = Field(description="Of those datasets.")
    restricted: Count = Field(description="Of those that are held.")
    events: Count
    scans: Count = Field(description="Of those events, as are the next two.")
    exports: Count = Field(description="Made or refused.")
    comparisons: Count
    runs: Count | None = Field(default=None, description="Null where they were not counted.")
    findings: dict[Severity, Count]


class LogEntry(AuditModel):
    """The whole log at the time of the export, whatever the scope."""

    length: Count
    head: Text
    broken_at: Count | None = fact("measured", "The first entry that does not follow from the one before.")
