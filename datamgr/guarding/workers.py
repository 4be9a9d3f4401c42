"""A guard that started by itself spreads to each process that is sent an object, as a Pool's parent is."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from datamgr.guarding.child.datamgr_link import read_settings
from datamgr.guarding.under_guard import announce_read
from datamgr.workspace import Workspace

# Where the `dumps` of each is: the standard library's, the fork of it that `datasets` uses, and joblib's.
_PICKLERS = {
    "multiprocessing.reduction": "ForkingPickler",
    "multiprocess.reduction": "ForkingPickler",
    "joblib.externals.loky.backend": "queues",
}


class _Message:
    def __init__(self, *arguments: object) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[object, ...]:
        return _received, self._arguments


@contextmanager
def spreading(home: Path, port: int, read: Callable[[], tuple[str, ...]]) -> Iterator[None]:
    """`port` is the guard's, and `read` gives the datasets that it has seen read."""

    def dumps(plain: Callable[..., Any], content: object, *arguments: Any, **options: Any) -> Any:
        return plain(_Message(content, home, port, read()), *arguments, **options)

    with ExitStack() as stack:
        for module, name in _PICKLERS.items():
            if owner := getattr(sys.modules.get(module), name, None):
                stack.callback(setattr, owner, "dumps", vars(owner)["dumps"])
                owner.dumps = partial(dumps, owner.dumps)
        yield


def _received(content: object, home: Path, port: int, refs: tuple[str, ...]) -> object:
    if read_settings().get("port") != port:  # a child of the sender has its guard already
        _read_here(home, refs)
    return content


@cache
def _read_here(home: Path, refs: tuple[str, ...]) -> None:
    with Workspace(home, notify=partial(print, file=sys.stderr)) as workspace:
        for ref in refs:
            announce_read(workspace, workspace.dataset(ref), None, start_guard=True)
