"""What the screens share: the workspace, the jobs, and the one way to call an operation."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, ParamSpec, TypeVar

from rich.console import RenderableType
from textual.app import App
from textual.dom import DOMNode
from textual.notifications import SeverityLevel
from textual.signal import Signal

from datamgr.dataset import Dataset
from datamgr.display.failures import as_user_error
from datamgr.display.progress import TaskProgress
from datamgr.errors import CancelledError, UsageError
from datamgr.operations.overview import Overview, overview
from datamgr.operations.watch import Watch
from datamgr.progress import Progress
from datamgr.words import visible
from datamgr.workspace import Workspace

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
Answers = dict[str, str]  # what a form was given, or what a row says, by the name of a field
# Textual's own pool is a few threads wide, so a few long downloads would leave none to read the store.
_THREADS = 64


class NextStep(NamedTuple):
    """What the user may want to do about a job that has ended."""

    label: str
    take: Callable[[], Awaitable[object]]


@dataclass(frozen=True)
class JobResult:
    state: str  # done, finding, stopped, refused, denied or failed
    headline: str
    body: RenderableType | None = None
    step: NextStep | None = None
    dataset: str | None = None  # to put the cursor on, once this has been read


class BackgroundJob:
    def __init__(self, title: str) -> None:
        self.title, self.id = title, str(id(self))
        self.notes: list[str] = []
        self.progress = TaskProgress(self.notes.append)
        self.result: JobResult | None = None
        self.ended = asyncio.Event()
        self.watched = False  # its dialog is open, so its end needs no notification

    @property
    def state(self) -> str:
        if self.result:
            return self.result.state
        return "stopping" if self.progress.cancelled.is_set() else "running"

    def stop(self) -> None:
        self.progress.cancelled.set()


class Controller:
    def __init__(self, app: App[None], workspace: Workspace) -> None:
        self.app, self.workspace = app, workspace
        self.overview: Overview | None = None
        self.read_error: str | None = None  # why the overview could not be read
        self.jobs: list[BackgroundJob] = []
        self.changed: Signal[None] = Signal(app, "changed")
        self.remembered: dict[str, str] = {}  # answers worth offering again, such as a person's name
        self.request_progress = Progress()  # for requests outside jobs, so that quitting can cancel them
        self._threads = ThreadPoolExecutor(_THREADS, "datamgr-tui")
        self._watch = Watch(workspace)
        self._reading, self._in_flow = asyncio.Lock(), asyncio.Lock()

    @property
    def running(self) -> list[BackgroundJob]:
        return [job for job in self.jobs if job.result is None]

    async def call(
        self, operation: Callable[Arguments, Answer], *args: Arguments.args, **named: Arguments.kwargs
    ) -> Answer:
        """Run an operation in a thread, so that the screen stays responsive."""
        return await asyncio.wrap_future(self._threads.submit(operation, *args, **named))

    async def dataset(self, row: Answers, *, held: bool = False) -> Dataset:
        if not row.get("dataset"):
            raise UsageError("Put the cursor on a row about a dataset.")
        dataset = await self.call(self.workspace.dataset, row["dataset"])
        if held and not dataset.holding:
            raise UsageError(f"{dataset.unambiguous_name} is not held. Press f to fetch it.")
        return dataset

    def run_worker(
        self, work: Callable[[], Awaitable[object]], *, owner: DOMNode | None = None, only: str | None = None
    ) -> None:
        """Any failure becomes a notification. `only` cancels the owner's earlier worker of that name."""
        worker: Callable[[], Any] = partial(self._notify_failure, work)
        (owner or self.app).run_worker(worker, "work", only or "default", exclusive=only is not None)

    def run_flow(self, flow: Callable[[], Awaitable[object]]) -> None:
        """Start a flow, unless one is under way: a key pressed twice must not open two dialogs."""

        async def alone() -> None:
            if not self._in_flow.locked():
                async with self._in_flow:
                    await flow()

        self.run_worker(alone)

    def notify(self, text: str, severity: SeverityLevel = "information", title: str = "") -> None:
        seconds = 5 if severity == "information" else 12
        self.app.notify(visible(text), title=visible(title), severity=severity, timeout=seconds, markup=False)

    async def reload(self, *, anyway: bool = False) -> None:
        """Read the store again if anything has changed, here or in another terminal."""
        async with self._reading:
            try:
                if not (await self.call(self._watch.changed) or self.read_error or anyway):
                    return
                self.overview, self.read_error = await self.call(overview, self.workspace), None
            except Exception as error:
                read_error = str(as_user_error(error))
                if read_error == self.read_error:
                    return
                self.read_error = read_error
                self.notify(read_error, "error")
        self.changed.publish(None)

    def start(self, job: BackgroundJob, work: Callable[[], JobResult]) -> None:
        async def run() -> None:
            result = await self.call(work)
            await self.reload()
            job.result = result
            job.ended.set()
            if not job.watched:
                severity: SeverityLevel = "information" if result.state in ("done", "stopped") else "warning"
                self.notify(result.headline, severity, f"{job.title}: {job.state}")

        self.jobs.append(job)
        self.run_worker(run)

    async def close(self) -> None:
        """Wait for every job to stop, so that each records what had arrived."""
        self.request_progress.cancelled.set()
        for job in self.running:
            job.stop()
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)

    async def _notify_failure(self, work: Callable[[], Awaitable[object]]) -> None:
        try:
            await work()
        except CancelledError:
            pass
        except Exception as error:
            self.notify(str(as_user_error(error)), "error")
