"""Events of a guarded run. Each is logged as it happens, so that a run which is killed leaves them behind."""

from collections.abc import Mapping, Sequence
from typing import Literal

from datamgr.catalog.terms import Use
from datamgr.store.events.base import USE_PHRASES, AuditVisible, Entry, Event, Outcome
from datamgr.words import counted

How = Literal["api", "open", "declared", "copy", "sent"]
HOW: dict[How, str] = {
    "api": "through datamgr's functions",
    "open": "seen to be opened",
    "declared": "declared by the user",
    "copy": "found in a file that it opened",
    "sent": "found in one of its requests",
}
Passage = Literal["refused", "basis", "public"]
PASSAGES: dict[Passage, str] = {
    "refused": "stopped by the guard",
    "basis": "sent under a written basis",
    "public": "sent, as public data whose terms are unclear",
}


class OfARun(Event):
    run: AuditVisible[str] = ""


class RunStarted(OfARun, action="run", title="Run under the guard"):
    unfinished = "Nothing was run."
    program: AuditVisible[str] = ""  # its arguments could hold a secret
    script: AuditVisible[str | None] = None  # its file name alone
    commit: AuditVisible[str | None] = None
    job: AuditVisible[str | None] = None
    use: AuditVisible[Use | None] = None
    strict: bool = False
    process: str = ""  # PID@HOST of the guard, by which `remove` tells a live run from a killed one
    label: AuditVisible[str | None] = None
    watched: bool = False  # whether the kernel reported its opens and connections
    policies: AuditVisible[Sequence[str]] = ()  # the digest of each file of rules that it ran under
    # What the user stated.
    no_data: bool = False
    reads_none: bool = False
    internal: AuditVisible[Sequence[str]] = ()
    metrics: AuditVisible[Sequence[str]] = ()

    @property
    def statements(self) -> list[str]:
        flags = {"--no-data": self.no_data, "--reads none": self.reads_none}
        hosts = [f"--internal {host}" for host in self.internal]
        hosts += [f"--metrics {host}" for host in self.metrics]
        return [flag for flag, given in flags.items() if given] + hosts

    def tell(self) -> str:
        use = f", for {USE_PHRASES[self.use]}" if self.use else ""
        return f"Run {self.run} started {self.program}{use}."


class RunEnded(OfARun, action="run", title=RunStarted.title):
    status: int = 0  # the program's own
    hosts: AuditVisible[Mapping[str, Mapping[str, int]] | None] = None  # requests "passed" and "refused"
    unchecked: AuditVisible[Mapping[str, int] | None] = None  # of those that passed, by host
    refused: int = 0
    base_models: AuditVisible[Sequence[str]] = ()  # of the Hub's cache, as OWNER/NAME@COMMIT

    @classmethod
    def claims(cls, entry: Entry) -> bool:
        return "status" in entry.detail

    def judge(self) -> Outcome:
        return "refused" if self.refused else "ok"

    def tell(self) -> str:
        requests = counted(self.refused, "request")
        return f"Run {self.run} ended with status {self.status}, and {requests} refused."


class RunRead(OfARun, action="run-read", title="Read the data in a run"):
    gives_data = True
    how: AuditVisible[How] = "declared"
    listing_sha256: AuditVisible[str] = ""  # of all that is held of the dataset
    sha256: AuditVisible[str | None] = None  # of the file, where one is known
    guarded: bool | None = None  # at that time
    tables: Sequence[Mapping[str, object]] | None = None  # new to the run; None where none is known
    ancestors: AuditVisible[Sequence[str]] = ()

    def tell(self) -> str:
        return f"Run {self.run} read {'a file of it' if self.sha256 else 'it'}: {HOW[self.how]}."


class RunSent(OfARun, action="run-send", title="Send the data to a service"):
    """The first request of its kind in a run."""

    if_refused = None  # an audit reports it among the dataset's services
    host: AuditVisible[str] = ""
    passage: AuditVisible[Passage] = "refused"
    ancestors: AuditVisible[Sequence[str]] = ()

    def judge(self) -> Outcome:
        return "refused" if self.passage == "refused" else "ok"

    def tell(self) -> str:
        return f"Run {self.run} had it in a request to {self.host}: {PASSAGES[self.passage]}."


class RunMade(OfARun, action="run-output", title="Record what a run made"):
    unfinished = "What it made is not on record."
    files: int = 0
    bytes: int = 0
    listing_sha256: AuditVisible[str] = ""
    ancestors: AuditVisible[Sequence[str]] = ()
    superseded: AuditVisible[Sequence[str]] = ()
    weights: bool | None = None  # whether it holds any

    def tell(self) -> str:
        replaced = f" It supersedes {', '.join(self.superseded)}." if self.superseded else ""
        return f"Run {self.run} made it: {counted(self.files, 'file')}, recorded in place.{replaced}"


class CopiesSought(Event, action="copies", title="Look for copies"):
    remaining: int = 0
    deleted: int = 0
    paths: int = 0

    def tell(self) -> str:
        where = f"on record, in tools' caches and under {counted(self.paths, 'named path')}"
        deleted = f" Deleted {counted(self.deleted, 'file')} from caches." if self.deleted else ""
        return f"Looked for copies {where}: {self.remaining:,} remain there.{deleted}"
