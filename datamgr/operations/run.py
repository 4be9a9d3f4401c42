"""`run` and `datamgr.guard()`: guard a program, and record it."""

import os
import secrets
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from datamgr.catalog.base import Result
from datamgr.errors import CancelledError, CheckFailedError, DatamgrError, RefusedError, UsageError
from datamgr.guarding.child.datamgr_hook import Inside
from datamgr.guarding.environment import job_id, job_nodes
from datamgr.guarding.judge import Judge
from datamgr.guarding.output import Output, Recorded
from datamgr.guarding.process import run_program
from datamgr.guarding.reads import Reads
from datamgr.guarding.start import start_guard
from datamgr.guarding.watchlist import Watch
from datamgr.progress import Progress
from datamgr.store import events
from datamgr.store.runs import Host
from datamgr.terms.gate import parse_use
from datamgr.words import as_typed, one_line
from datamgr.workspace import Workspace
from datamgr.workspace.versions import chosen

Bars = Callable[[], AbstractContextManager[Progress]]  # only before and after the program has the terminal
_CANNOT_EXECUTE = 126


@dataclass(frozen=True)
class RunOptions:
    use: str | None = None
    reads: Sequence[str] = ()
    output: Path | None = None
    name: str | None = None  # of the output
    strict: bool = False


class RunReport(Result):
    id: str
    program_status: int
    refused: int
    hosts: list[Host]
    datasets: list[str]
    output: Recorded | None
    output_problem: str | None
    notes: list[str]

    @property
    def exit_status(self) -> int:
        if self.program_status or self.refused:
            return self.program_status or RefusedError.exit_status
        return CheckFailedError.exit_status if self.output_problem else 0


def run(
    workspace: Workspace,
    command: Sequence[str],
    options: RunOptions,
    *,
    environment: Mapping[str, str] = os.environ,
    tell: Callable[[str], None] = lambda text: None,
    bars: Bars = lambda: nullcontext(Progress()),
) -> RunReport:
    if not shutil.which(command[0]):
        raise UsageError(f"There is no program {command[0]!r} that you can run. Nothing was run.")
    guard = Guard(workspace, options, tell, bars)
    with guard.standing(command[0], environment) as guarded:
        try:
            status = run_program(command, guarded)
        except OSError as error:
            tell(f"{command[0]} could not be started: {error.strerror}.")
            status = _CANNOT_EXECUTE
    return guard.finish(status)


@contextmanager
def guard_this_process(
    workspace: Workspace, options: RunOptions, tell: Callable[[str], None]
) -> Iterator[None]:
    from datamgr.guarding.in_process import held_to

    guard = Guard(workspace, options, tell, lambda: nullcontext(Progress()))
    status = None
    try:
        with (
            guard.standing(next(iter(sys.orig_argv), "python"), dict(os.environ)) as guarded,
            held_to(guarded),
        ):
            status = 1
            yield
            status = 0
    except KeyboardInterrupt:
        status = status and CancelledError.exit_status
        raise
    except SystemExit as leaving:
        status = leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None)
        raise
    finally:
        if status is not None:
            report = guard.finish(status)
            for text in filter(None, [*report.notes, report.output_problem]):
                tell(f"datamgr: {text}")
    if report.output_problem:
        raise CheckFailedError(report.output_problem)


class Guard:
    """Making one does every check that could keep the program from starting."""

    def __init__(
        self, workspace: Workspace, options: RunOptions, tell: Callable[[str], None], bars: Bars
    ) -> None:
        self._workspace, self._options, self._tell, self._bars = workspace, options, tell, bars
        self.id = secrets.token_hex(4)
        self._use = parse_use(options.use) if options.use else None
        self._output = Output.checked(workspace, options.output, options.name)
        self._declared = [chosen(workspace, name)[0] for name in options.reads]  # as `load` would
        with bars() as progress:
            self._watch = Watch(workspace, options.strict, progress)
            self._reads = Reads(
                workspace, self._watch, self.id, self._use, self._output.path if self._output else None
            )
            for dataset in self._declared:
                self._reads.admit(dataset)
            self._watch.current().search()

    @contextmanager
    def standing(self, program: str, environment: Mapping[str, str]) -> Iterator[dict[str, str]]:
        """Gives the environment that leads to the guard."""
        workspace, config = self._workspace, self._workspace.config
        self._inside = inside = Inside([*config.guard.internal, *job_nodes(environment)])
        self._judge = Judge(
            workspace, self._watch, self._reads, self.id, inside, bool(self._declared), self._tell
        )
        with start_guard(
            self._judge,
            environment,
            rewrite=config.rewrite,
            inside=inside,
            folders=self._reads.folders(),
            must_ask=bool(self._use or self._output or config.policy.require_guard),
        ) as guarded:
            started = events.RunStarted(
                run=self.id, use=self._use, strict=self._options.strict, commit=_commit()
            )
            started.program = one_line(as_typed(os.path.basename(program)))
            started.job = one_line(as_typed(job_id(environment) or "")) or None
            workspace.log(
                started, needed=any(held.restricted for held in self._watch.current().held.values())
            )
            for dataset in self._declared:
                self._reads.note(dataset, "declared")
            yield guarded

    def finish(self, status: int) -> RunReport:
        judge, watched = self._judge, self._watch.current()
        hosts = [
            Host(host=host, passed=counts["passed"], refused=counts["refused"], internal=host in self._inside)
            for host, counts in sorted(judge.hosts.copy().items())
        ]
        refused = sum(host.refused for host in hosts)
        counts = {host.host: host.model_dump(exclude={"host"}) for host in hosts}
        self._workspace.log(events.RunEnded(run=self.id, status=status, hosts=counts, refused=refused))

        recorded, problem = None, None
        if self._output:
            # What it tried to send, it had read, even if that was not seen.
            known = {ref for read in self._reads.datasets.values() for ref in [read.ref, *read.ancestors]}
            sent = {
                ref: watched.held[ref]
                for ref, _, _ in judge.sent
                if ref in watched.guarded and ref not in known
            }
            try:
                with self._bars() as progress:
                    read = list((self._reads.datasets | sent).values())
                    recorded = self._output.record(self.id, read, status, progress)
            except DatamgrError as error:
                problem = str(error)
        return RunReport(
            id=self.id,
            program_status=status,
            refused=refused,
            hosts=hosts,
            datasets=list(self._reads.datasets),
            output=recorded,
            output_problem=problem,
            notes=[*self._public_notes(), *self._gaps(), *(recorded.warnings if recorded else ())],
        )

    def _public_notes(self) -> Iterator[str]:
        """One short question is too little for the scan to know, so having been read counts too."""
        watched, judge = self._watch.current(), self._judge
        for ref in watched.public:
            found = [host for sent, host, _ in judge.sent if sent == ref]
            reached = found or (judge.reached if ref in self._reads.datasets else [])
            if reached:
                name, verdict = watched.held[ref].name, watched.decision(ref, "").verdict
                yield (
                    f"{name} {'was sent' if found else 'was read, and may have been sent'} to "
                    f"{', '.join(reached[:5])}. It is public, so that was not stopped, though by its terms "
                    f"an online service is {verdict}. --strict stops it."
                )

    def _gaps(self) -> list[str]:
        """What the guard could not have known in a request."""
        return self._watch.current().notes if self._judge.reached else []


def _commit() -> str | None:
    with suppress(OSError):
        command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
        return (
            subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL).stdout.decode().strip()
            or None
        )
    return None
