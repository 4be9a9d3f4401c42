"""Put this very process behind a guard, for a block of code or for the rest of its life."""

import atexit
import gc
import os
import socket
import sys
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from datamgr.errors import CancelledError, CheckFailedError
from datamgr.guarding.child.datamgr_hook import install, unwatched
from datamgr.guarding.child.datamgr_link import SETTINGS, Link, read_settings
from datamgr.guarding.proxy.wire import hang_up
from datamgr.guarding.session import Guard, RunOptions
from datamgr.guarding.workers import OnReceipt, spreading
from datamgr.workspace import Workspace

_NOT_WATCHED = (
    "datamgr: this process is guarded, but not watched, so native code goes unseen. `datamgr run` sees it."
)

_until_exit = ExitStack()  # the guards that handing over data has started
_replaced: dict[str, dict[str, str | None]] = {}  # by each of those guards' settings, what it changed


@contextmanager
def guard_this_process(
    workspace: Workspace, options: RunOptions, tell: Callable[[str], None], by_itself: bool = False
) -> Iterator[Guard]:
    environment = dict(os.environ)
    # What the user states in a block must hold there, so its requests pass by a guard that started by itself.
    if before := _replaced.get(environment.get(SETTINGS, "")):
        _set(environment, {name: value for name, value in before.items() if name != SETTINGS})
    with unwatched():
        guard = Guard(workspace, options, environment, tell)
        if not by_itself:
            guard.build_indexes()
            tell(_NOT_WATCHED)
    status, process = None, os.getpid()
    stack = ExitStack()
    try:
        with unwatched():  # and so are its threads
            guarded = stack.enter_context(guard.standing(next(iter(sys.orig_argv), "python")))
            _inherit_reads(workspace, guard)
            stack.enter_context(guard.files.examining())
            changed = stack.enter_context(_held_to(guarded, guard))
        if by_itself:
            _replaced[guarded[SETTINGS]] = changed
        status = 1
        yield guard
        status = 0
    except KeyboardInterrupt:
        status = status and CancelledError.exit_status
        raise
    except SystemExit as leaving:
        status = leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None)
        raise
    finally:
        problem = None
        if os.getpid() == process:  # a forked child must leave its parent's guard alone
            with unwatched():
                stack.close()
                if status is not None:
                    report = guard.finish(status)
                    problem = report.output_problem
                    for text in filter(None, [*report.notes, problem]):
                        tell(f"datamgr: {text}")
    if problem:
        raise CheckFailedError(problem)


def guard_until_exit(workspace: Workspace, name: str, on_receipt: OnReceipt) -> None:
    tell = workspace.vault.notify
    own = _until_exit.enter_context(Workspace(workspace.home.root, notify=tell))
    guard = _until_exit.enter_context(guard_this_process(own, RunOptions(), tell, by_itself=True))
    _until_exit.enter_context(spreading(guard.proxy.port, lambda: guard.reads.datasets, on_receipt))
    tell(
        f"datamgr: {name} is guarded, so from now on this process may only download. It is not watched: "
        "`datamgr run` also sees native code."
    )


def end_guards() -> None:
    _until_exit.close()


atexit.register(end_guards)


def _inherit_reads(workspace: Workspace, guard: Guard) -> None:
    """What was read under a guard around this one may still be in memory."""
    if settings := read_settings():
        answer = Link(settings).ask({"home": os.path.realpath(workspace.home.root)}) or {}
        held = guard.live.current().held
        for ref in held.keys() & answer.get("has_read", ()):
            guard.reads.note(held[ref], "api")


@contextmanager
def _held_to(environment: Mapping[str, str], guard: Guard) -> Iterator[dict[str, str | None]]:
    """Gives the variables that it has changed, as they were."""
    changed = {name for name in {*os.environ, *environment} if os.environ.get(name) != environment.get(name)}
    before = {name: os.environ.get(name) for name in changed}
    _set(os.environ, {name: environment.get(name) for name in changed})
    opener = vars(urllib.request)["_opener"]
    _forget_clients(None)
    hook = install(read_settings())
    try:
        _hang_up_outside(guard)
        yield before
    finally:
        hook.active = False
        _set(os.environ, before)
        _forget_clients(opener)


def _set(environment: "dict[str, str] | os._Environ[str]", settings: Mapping[str, str | None]) -> None:
    for name, value in settings.items():
        if value is None:
            environment.pop(name, None)
        else:
            environment[name] = value


def _forget_clients(opener: urllib.request.OpenerDirector | None) -> None:
    """These libraries keep one client, with the proxy that was named when it was made."""
    urllib.request.install_opener(opener)
    if close_session := getattr(sys.modules.get("huggingface_hub"), "close_session", None):
        close_session()


def _hang_up_outside(guard: Guard) -> None:
    """No hook sees what is written to a connection that is already open. Its client will make a new one."""
    import psutil

    connections = psutil.Process().net_connections("tcp")
    served = {one.laddr.port for one in connections if one.status == "LISTEN"}
    if all(one.laddr.port in served for one in connections):  # going through every object is slow
        return
    guards = {guard.proxy.port, *(read_settings({SETTINGS: one})["port"] for one in _replaced)}
    for sock in gc.get_objects():
        if issubclass(type(sock), socket.socket):
            with suppress(OSError):  # closed, or not connected
                if sock.family in (socket.AF_INET, socket.AF_INET6) and sock.type == socket.SOCK_STREAM:
                    host, port = sock.getpeername()[:2]
                    if sock.getsockname()[1] in served or port in guards:
                        continue
                    to = guard.judge.destination(host, port)
                    if to.place != "inside" or guard.judge.destinations.is_users_proxy(host, port):
                        hang_up(sock)
