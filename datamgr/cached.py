"""A cached property that takes no lock, as from Python 3.12.

That of 3.11 has one lock for all instances. A thread that holds it and waits for the manifest DB would
deadlock with one that is in a transaction and asks the same of another object.
"""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

_Value = TypeVar("_Value")


class cached_property(functools.cached_property[_Value]):  # noqa: TID251
    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        super().__init__(compute)
        self.lock = nullcontext()
