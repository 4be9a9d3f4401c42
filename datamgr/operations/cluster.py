"""A Dask cluster as an Executor, whose work fails rather than waits for ever."""

import asyncio
import logging
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from datamgr.errors import TransferError, UsageError
from datamgr.progress import Progress
from datamgr.store import hashing
from datamgr.transfer.routes import is_loopback
from datamgr.workspace import Workspace

Value = TypeVar("Value")
_MOST_CONNECT_SECONDS = 10.0
_POLL_SECONDS = 0.5


@contextmanager
def cluster(
    workspace: Workspace, address: str, progress: Progress, *, private: bool = False
) -> Iterator[Executor]:
    """With `private`, tasks hold a key, and travel only over TLS or loopback."""
    timeout = workspace.config.network.timeout
    executor = _Cluster(_connect(address.strip(), timeout, private), address, timeout, progress)
    try:
        # Workers join by any address that the scheduler listens on, and are sent their tasks that way.
        if private:
            for listening in executor.listening():
                _require_private(listening, f"The scheduler listens on {listening}, which")
        yield executor
    finally:
        executor.shutdown()


def _require_private(address: str, subject: str) -> None:
    from distributed.comm import get_address_host_port, parse_address

    host = get_address_host_port(address, strict=False)[0]
    if not is_loopback(host) and parse_address(address)[0] not in ("tls", "wss"):
        raise UsageError(
            f"{subject} is neither TLS nor loopback, and workers need a key to the index. Nothing was sent. "
            "Set up Dask's TLS and give a tls:// address or, on one machine, start the scheduler with "
            "--host 127.0.0.1."
        )


def _connect(address: str, timeout: float, private: bool) -> Any:
    try:
        import cloudpickle
        import distributed
    except ImportError:
        raise UsageError(
            "--scheduler needs Dask, which is not installed. Nothing was checked. "
            "Install it with: pip install distributed"
        ) from None
    try:
        host, port = distributed.comm.get_address_host_port(address, strict=False)
    except (ValueError, NotImplementedError, ImportError):
        host, port = "", 0
    if not host or not 0 < port < 2**16:
        raise UsageError(
            f"{address!r} is not a scheduler's address, such as tcp://head-node:8786. Nothing was checked."
        )
    if private:
        _require_private(address, address)
    # The code travels with each task, so a worker needs no datamgr, and cannot have the wrong one.
    cloudpickle.register_pickle_by_value(hashing)
    # Dask would log a traceback for each failure that is explained here.
    for name in list(logging.root.manager.loggerDict):
        if name.startswith(("distributed", "tornado", "asyncio")):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    seconds = min(timeout, _MOST_CONNECT_SECONDS)
    try:
        # Asked first, since a Client waits for ever on a port that is open and silent.
        python = asyncio.run(asyncio.wait_for(_python_at(address), seconds))
        if python == "{}.{}".format(*sys.version_info):
            with warnings.catch_warnings(action="ignore"):  # of versions of libraries that no task uses
                return distributed.Client(address, timeout=seconds, set_as_default=False)
    except Exception as error:  # whatever else listens there, Dask fails on it in a way of its own
        encrypted = address.startswith(("tls:", "wss:"))
        hint = " Dask's config must name the certificates for TLS." if encrypted else ""
        raise TransferError(
            f"No Dask scheduler answers at {address} ({type(error).__name__}). Nothing was checked. "
            f"Check the address, and that the scheduler is running.{hint}"
        ) from None
    raise UsageError(
        f"The cluster at {address} runs Python {python}, and Dask needs the same on both sides. "
        "Nothing was checked. Install datamgr under that Python."
    )


async def _python_at(address: str) -> str:
    import distributed

    security = distributed.Security().get_connection_args("client")
    async with distributed.rpc(address, connection_args=security) as scheduler:
        versions = await scheduler.versions()
    return ".".join(versions["host"]["python"].split(".")[:2])


class _Cluster(Executor):
    def __init__(self, client: Any, address: str, timeout: float, progress: Progress) -> None:
        self._client, self._address, self._timeout, self._progress = client, address, timeout, progress
        # Not pure: an answer that the cluster remembers says nothing of the file today.
        self._executor = client.get_executor(pure=False)
        self._pending: set[Future[Any]] = set()
        self._failure: TransferError | None = None
        self._lock = threading.RLock()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def submit(self, fn: Callable[..., Value], /, *args: Any, **kwargs: Any) -> Future[Value]:
        answer: Future[Value] = Future()
        with self._lock:
            if self._failure:
                raise self._failure
            self._pending.add(answer)
        try:
            # A closure, since Dask sends by name whatever plain pickle can name.
            task = self._executor.submit(lambda: fn(*args, **kwargs), key=f"datamgr-{uuid.uuid4().hex}")
        except Exception:  # a client that has lost its scheduler
            self._fail("has stopped answering")
        else:
            task.add_done_callback(lambda task: self._pass_on_result(task, answer))
        return answer

    def listening(self) -> list[str]:
        def ask(dask_scheduler: Any) -> list[str]:
            return [listener.listen_address for listener in dask_scheduler.listeners]

        async def answer() -> Any:
            return await self._client.run_on_scheduler(ask)

        try:
            return list(self._client.sync(answer, callback_timeout=self._timeout))
        except Exception:
            raise self._fail("has stopped answering, or will not say where it listens") from None

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """The scheduler drops the tasks of a client that has gone."""
        self._closed.set()
        with suppress(Exception):
            self._client.close(timeout=min(self._timeout, _MOST_CONNECT_SECONDS))

    def _pass_on_result(self, task: Future[Value], answer: Future[Value]) -> None:
        if task.cancelled():
            self._fail("has stopped answering, or dropped the work")
        elif error := task.exception():
            self._fail(f"could not do the work ({type(error).__name__}; its own log says more)")
        else:
            with self._lock, suppress(InvalidStateError):  # failed or cancelled meanwhile
                self._pending.discard(answer)
                answer.set_result(task.result())

    def _fail(self, what: str) -> TransferError:
        with self._lock:
            self._failure = self._failure or TransferError(
                f"The Dask cluster at {self._address} {what}. The check is unfinished, and no data was "
                "changed. Run this command again once the cluster is up, or leave out --scheduler."
            )
            while self._pending:
                with suppress(InvalidStateError):
                    self._pending.pop().set_exception(self._failure)
            return self._failure

    def _watch(self) -> None:
        """Dask gives a dead worker's tasks to the others, but with none left it would wait for ever."""
        had_workers_at, noted = time.monotonic(), False
        while not self._closed.wait(_POLL_SECONDS):
            workers = self._workers()
            if workers:
                had_workers_at, noted = time.monotonic(), False
            elif time.monotonic() - had_workers_at >= self._timeout:
                silent = workers is None
                self._fail("has stopped answering" if silent else f"had no workers for {self._timeout:g} s")
                return
            elif workers is not None and not noted:
                self._progress.note(f"The cluster has no workers. Waiting {self._timeout:g} s for one.")
                noted = True

    def _workers(self) -> Any:
        """None if the scheduler does not answer in time."""
        with suppress(Exception):
            return self._client.sync(self._client.scheduler.ncores, callback_timeout=self._timeout)
        return None
