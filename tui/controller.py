"""What the screens share: the workspace, the jobs, and the one way to call an operation."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ParamSpec, TypeVar

from textual.app import App
from textual.dom import DOMNode
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.signal import Signal

from datamgr.display.failures import explained
from datamgr.errors import CancelledError
from datamgr.operations.overview import Overview, overview
from datamgr.operations.watch import Watch
from datamgr.progress import Progress
from datamgr.words import visible
from datamgr.workspace import Workspace

from .jobs import BackgroundJob, JobResult

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
# Textual's own pool is a few threads wide, so a few long downloads would leave none to read the store.
_THREADS = 64


class Controller:
    def __init__(self, app: App[None], workspace: Workspace) -> None:
        self.app, self.workspace = app, workspace
        self.overview: Overview | None = None
        self.trouble: str | None = None  # why the overview could not be read
        self.jobs: list[BackgroundJob] = []
        self.changed: Signal[None] = Signal(app, "changed")
        self.typed: dict[str, str] = {}  # answers worth offering again, such as a person's name
        self.until_closed = Progress()  # for a request that is no job, so that it cannot hold up quitting
        self._threads = ThreadPoolExecutor(_THREADS, "datamgr-tui")
        self._watch = Watch(workspace)
        self._reading, self._leading = asyncio.Lock(), asyncio.Lock()

    @property
    def running(self) -> list[BackgroundJob]:
        return [job for job in self.jobs if job.ending is None]

    async def call(
        self, operation: Callable[Arguments, Answer], *args: Arguments.args, **named: Arguments.kwargs
    ) -> Answer:
        return await asyncio.wrap_future(self._threads.submit(operation, *args, **named))

    async def ask(self, dialog: Screen[Answer]) -> Answer:
        return await self.app.push_screen_wait(dialog)

    def begin(
        self, work: Callable[[], Awaitable[object]], *, owner: DOMNode | None = None, only: str | None = None
    ) -> None:
        """Run it in a worker. With `only`, it takes the place of the owner's earlier work of that name."""
        guarded: Callable[[], Any] = partial(self._guarded, work)
        (owner or self.app).run_worker(guarded, "work", only or "default", exclusive=only is not None)

    def lead(self, flow: Callable[[], Awaitable[object]]) -> None:
        """Begin a run of dialogs, unless one has begun: a key pressed twice must not open two."""

        async def alone() -> None:
            if not self._leading.locked():
                async with self._leading:
                    await flow()

        self.begin(alone)

    def tell(self, text: str, severity: SeverityLevel = "information", title: str = "") -> None:
        seconds = 5 if severity == "information" else 12
        self.app.notify(visible(text), title=visible(title), severity=severity, timeout=seconds, markup=False)

    async def catch_up(self) -> None:
        """Read the store again if anything has changed, here or in another terminal."""
        async with self._reading:
            try:
                if not (await self.call(self._watch.changed) or self.trouble):
                    return
                self.overview, self.trouble = await self.call(overview, self.workspace), None
            except Exception as error:
                trouble = str(explained(error))
                if trouble == self.trouble:
                    return
                self.trouble = trouble
                self.tell(trouble, "error")
        self.changed.publish(None)

    def start(self, job: BackgroundJob, work: Callable[[], JobResult]) -> None:
        async def run() -> None:
            ending = await self.call(work)
            await self.catch_up()
            job.ending = ending
            job.ended.set()
            if not job.watched:
                fine = ending.state in ("done", "stopped")
                self.tell(ending.headline, "information" if fine else "warning", f"{job.title}: {job.state}")

        self.jobs.append(job)
        self.begin(run)

    async def close(self) -> None:
        """Wait for every job to stop, so that each records what had arrived."""
        self.until_closed.cancelled.set()
        for job in self.running:
            job.stop()
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)

    async def _guarded(self, work: Callable[[], Awaitable[object]]) -> None:
        try:
            await work()
        except CancelledError:
            pass
        except Exception as error:
            self.tell(str(explained(error)), "error")
