"""A guard that started by itself spreads to each process that is sent an object, as a Pool's parent is."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from datamgr.guarding.child.datamgr_link import read_settings

OnReceipt = Callable[[tuple[str, ...]], None]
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
def spreading(port: int, read: Callable[[], Iterable[str]], on_receipt: OnReceipt) -> Iterator[None]:
    """`port` is the guard's. `on_receipt` is sent along, with the datasets that have been `read`."""

    def dumps(plain: Callable[..., Any], content: object, *arguments: Any, **options: Any) -> Any:
        return plain(_Message(content, port, on_receipt, tuple(read())), *arguments, **options)

    with ExitStack() as stack:
        for module, name in _PICKLERS.items():
            if owner := getattr(sys.modules.get(module), name, None):
                stack.callback(setattr, owner, "dumps", vars(owner)["dumps"])
                owner.dumps = partial(dumps, owner.dumps)
        yield


def _received(content: object, port: int, on_receipt: OnReceipt, refs: tuple[str, ...]) -> object:
    if read_settings().get("port") != port:  # a child of the sender has its guard already
        on_receipt(refs)
    return content
