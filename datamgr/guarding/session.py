"""One guarded run, from the checks before it starts to its record."""

import json
import os
import platform
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from datamgr.catalog.base import Result
from datamgr.catalog.hosts import check_hosts
from datamgr.copies.kinds import SOURCE_CODE
from datamgr.errors import CheckFailedError, DatamgrError, RefusedError, UsageError
from datamgr.guarding.child.datamgr_link import read_settings
from datamgr.guarding.destinations import Destinations
from datamgr.guarding.environment import behind_guard, job_id
from datamgr.guarding.files.opened_files import OpenedFiles
from datamgr.guarding.files.reads import Limits, Reads
from datamgr.guarding.judge import Judge, Tell
from datamgr.guarding.outputs.command import Command
from datamgr.guarding.outputs.output import Output
from datamgr.guarding.outputs.recording import Recorded, record
from datamgr.guarding.outputs.tracing import Tracer, VersionOf
from datamgr.guarding.proxy.certificates import Authority
from datamgr.guarding.proxy.server import Proxy
from datamgr.guarding.proxy.upstream import Upstream
from datamgr.guarding.watchlist import LiveWatchlist
from datamgr.progress import Progress
from datamgr.store import events
from datamgr.store.runs import Host
from datamgr.terms.gate import parse_use, require_run_permitted
from datamgr.transfer.routes import Routes
from datamgr.words import as_typed, first_few, one_line
from datamgr.workspace import Workspace
from datamgr.workspace.versions import chosen

Bars = Callable[[], AbstractContextManager[Progress]]  # only before and after the program has the terminal
NO_READS = "none"


@dataclass(frozen=True)
class RunOptions:
    use: str | None = None
    reads: Sequence[str] = ()
    output: Path | None = None
    name: str | None = None  # of the output
    strict: bool = False
    metrics: Sequence[str] = ()
    internal: Sequence[str] = ()
    no_data: bool = False
    no_watch: bool = False
    label: str | None = None
    command: Sequence[str] = ()
    rebuildable: bool = False
    version_of: VersionOf | None = None  # for an output that a lock file has numbered


class RunReport(Result):
    id: str
    watched: bool
    program_status: int
    refused: int
    hosts: list[Host]
    datasets: list[str]
    output: Recorded | None
    output_problem: str | None
    notes: list[str]

    @property
    def exit_status(self) -> int:
        if self.program_status or self.refused or (self.output and self.output.not_for_training):
            return self.program_status or RefusedError.exit_status
        return CheckFailedError.exit_status if self.output_problem else 0


class Guard:
    """Making one does every check that could keep the program from starting."""

    def __init__(
        self,
        workspace: Workspace,
        options: RunOptions,
        environment: Mapping[str, str],
        tell: Tell,
        bars: Bars = lambda: nullcontext(Progress()),
    ) -> None:
        self._workspace, self._options, self._environment, self._bars = workspace, options, environment, bars
        if not workspace.store.db.exists:
            raise UsageError(
                f"{workspace.home.root} has no manifest DB, so the guard would know of no data to guard. Set "
                "DATAMGR_HOME to the home that holds your datasets, or fetch one first. Nothing was run."
            )
        use = parse_use(options.use) if options.use else None
        self._output = Output.checked(workspace, options.output, options.name)
        self._internal = [*workspace.config.guard.internal, *_hosts("--internal", options.internal)]
        self._metrics = [*workspace.config.guard.metrics, *_hosts("--metrics", options.metrics)]
        require_run_permitted(workspace, self._internal, self._metrics, options.no_watch)
        names = [name for name in options.reads if name.lower() != NO_READS]
        if names and len(names) < len(options.reads):
            raise UsageError(f"--reads {NO_READS} cannot go with the name of a dataset. Nothing was run.")
        self._declared = []
        for dataset, choice in (chosen(workspace, name) for name in names):  # as `load` would
            self._declared.append(dataset)
            for warning in choice.warnings:
                tell(warning)
        self._upstream = Upstream(environment)

        self.live = LiveWatchlist(workspace, options.strict)
        limits = Limits(
            use, options.no_data, self._output.path if self._output else None, bool(options.reads)
        )
        self.reads = Reads(self.live, secrets.token_hex(4), limits)
        self.files = OpenedFiles(self.reads)
        proxies = [(str(proxy.hostname), proxy.port or 80) for proxy in self._upstream.proxies.values()]
        destinations = Destinations(self._internal, self._metrics, proxies, environment)
        self.judge = Judge(self.reads, self.files, destinations, tell)
        self.notes: list[str] = []
        for dataset in self._declared:
            self.reads.admit(dataset)
        self._tracer = self._make_tracer()

    def _make_tracer(self) -> Tracer | None:
        options, output, command = self._options, self._output, None
        if not output:
            if options.rebuildable:
                raise UsageError("--rebuildable goes with --output PATH --as NAME. Nothing was run.")
            return None
        if options.rebuildable:
            self.build_indexes()
            command = Command(self.live, options.command, self._environment, output.name)
        return Tracer(self.reads, output.path, command, self._environment, options.version_of)

    def build_indexes(self) -> None:
        """Now, while the terminal can show it. Those that exist are opened when they are first needed."""
        if self.live.current().lacks_an_index:
            with self._bars() as progress:
                self.live.current().indexes(progress)

    @contextmanager
    def standing(self, program: str, watched: bool = False) -> Iterator[dict[str, str]]:
        """Starts the proxy and the record, and gives the environment that leads to them."""
        workspace, watchlist = self._workspace, self.live.current()
        self.reads.watched = watched
        folder, process = Path(tempfile.mkdtemp(prefix="datamgr-guard-")), os.getpid()
        self.files.ignore(folder)
        authority = Authority(folder)
        self.proxy = proxy = Proxy(self.judge, authority, self._upstream, Routes(workspace.config.rewrite))
        try:
            (folder / "folders.json").write_text(json.dumps(watchlist.folders))
            settings = {
                "port": proxy.port,
                "password": proxy.password,
                "watched": watched,
                "no_data": self._options.no_data,
                "authority": authority.certificate.decode(),
                "database": str(workspace.home.database),
                "folders": str(folder / "folders.json"),
                "imports": self._tracer and str(folder / "imports"),
                "outer": read_settings(self._environment),
            }
            trust = authority.trust_settings(self._upstream.trusted)
            workspace.log(self._start(program), needed=any(one.restricted for one in watchlist.held.values()))
            for dataset in self._declared:
                self.reads.note(dataset, "declared")
            yield behind_guard(self._environment, proxy.url, trust, settings)
        finally:
            if os.getpid() == process:  # a forked child shares both with its parent
                proxy.close()
                if self._tracer:
                    self._tracer.take_imports(folder / "imports")
                shutil.rmtree(folder, ignore_errors=True)

    def _start(self, program: str) -> events.RunStarted:
        options = self._options
        return events.RunStarted(
            run=self.reads.run,
            program=_shown(os.path.basename(program)) or "",
            script=_shown(_script(options.command[1:] if options.command else sys.orig_argv[1:])),
            label=_shown(options.label),
            job=_shown(job_id(self._environment)),
            commit=_commit(),
            process=f"{os.getpid()}@{platform.node()}",
            use=self.reads.limits.use,
            strict=options.strict,
            policies=list(self._workspace.policy.digests.values()),
            watched=self.reads.watched,
            no_data=options.no_data,
            reads_none=bool(options.reads) and not self._declared,
            internal=self._internal,
            metrics=self._metrics,
        )

    def finish(self, status: int) -> RunReport:
        judge = self.judge
        if self._output:
            self._output.reserve.close()
        lost = self.files.finish()
        if self._output:
            self.files.take_in(self._output.files())
        counted = sorted(judge.hosts.copy().items())
        hosts = [
            Host(host=host, passed=counts["passed"], refused=counts["refused"], internal=host in judge.inside)
            for host, counts in counted
        ]
        ended = events.RunEnded(
            run=self.reads.run, status=status, refused=sum(host.refused for host in hosts)
        )
        ended.hosts = {host.host: host.model_dump(exclude={"host"}) for host in hosts}
        ended.unchecked = {host: counts["unchecked"] for host, counts in counted if counts["unchecked"]}
        ended.base_models = list(self.reads.base_models)
        recorded, problems = None, []
        try:
            self._workspace.log(ended)
        except DatamgrError as error:
            problems.append(f"The end of the run is not logged. {error}")
        if self._output and (tracer := self._tracer):
            try:
                tracer.look_back(self._options.command, self.files)
                with self._bars() as progress:
                    recorded = record(self._output, self.reads, tracer, status, progress)
                self.notes += tracer.notes
                problems += filter(None, [tracer.problem])
            except DatamgrError as error:
                cure = f" Once that is mended, record it with `{self._output.restating_command}`."
                problems.append(f"{error}{cure if self._output.files() else ''}")
        if lost:
            problems.append(
                "These may hold restricted data, and could not be recorded as copies, as neither the home "
                f"nor a spool could be written: {first_few(lost, 20)}."
            )
        return RunReport(
            id=self.reads.run,
            watched=self.reads.watched,
            program_status=status,
            refused=ended.refused,
            hosts=hosts,
            datasets=list(self.reads.datasets),
            output=recorded,
            output_problem=" ".join(problems) or None,
            notes=[*self.notes, *self._notes(), *(recorded.warnings if recorded else ())],
        )

    def _notes(self) -> Iterator[str]:
        watchlist, judge = self.live.current(), self.judge
        if self.reads.refused:
            yield f"It was refused {first_few(list(self.reads.refused), 5)}."
        if copies := [path for path in self.reads.copies if not self.files.written.is_fresh(path)]:
            yield (
                f"It opened copies of guarded data: {first_few(copies, 3)}. If one holds "
                "none, clear it with `datamgr false-alarm allow FILE`."
            )
        for ref in watchlist.public:
            # One short question is too little for the scan to know, so having been read counts too.
            found = [host for sent, host, _ in judge.sent if sent == ref and host in judge.reached]
            if reached := found or (judge.reached if ref in self.reads.datasets else []):
                name, verdict = watchlist.held[ref].name, watchlist.decision(ref, "").verdict
                yield (
                    f"{name} {'was sent' if found else 'was read, and may have been sent'} to "
                    f"{first_few(reached, 5)}. It is public, so that was not stopped, though by its terms "
                    f"an online service is {verdict}. --strict stops it."
                )
        if judge.reached and watchlist.guarded:  # what the guard could not have known in a request
            yield from watchlist.indexes().notes


def _hosts(option: str, given: Sequence[str]) -> list[str]:
    try:
        return list(map(check_hosts, given))
    except ValueError as error:
        raise UsageError(f"{option} {error}, such as localhost:11434. Nothing was run.") from None


def _shown(text: str | None) -> str | None:
    return one_line(as_typed(text)) if text else None


def _script(arguments: Sequence[str]) -> str | None:
    """Only the name of a source file that exists: any other argument could hold a secret."""
    scripts = (one for one in arguments if SOURCE_CODE.search(one) and os.path.isfile(one))
    return next(map(os.path.basename, scripts), None)


def _commit() -> str | None:
    with suppress(OSError):
        command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
        return done.stdout.decode().strip() or None
    return None
