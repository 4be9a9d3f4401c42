"""Whether a pipe has carried data. Looking into it would take bytes from the program, so inotify tells."""

import ctypes
import os
import select

_IN_ACCESS = 1


class PipeWatch:
    def __init__(self, path: str) -> None:
        libc = ctypes.CDLL(None)
        self._events = libc.inotify_init1(os.O_CLOEXEC)
        self._works = libc.inotify_add_watch(self._events, os.fsencode(path), _IN_ACCESS) >= 0

    def finish(self) -> bool:
        """Whether it was read from, or that could not be watched."""
        if self._events < 0:
            return True
        with open(self._events, "rb") as events:
            (waiting := select.poll()).register(events, select.POLLIN)
            return bool(waiting.poll(0)) or not self._works
