"""What the command does to its own process. `import datamgr` must do none of it to anyone else's."""

import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _ImportWatch:
    @staticmethod
    def find_spec(name: str, *_: object, **__: object) -> None:
        # httpx has no setting for this, and its 64 KiB reads waste processor time on a fast link.
        if connection := getattr(sys.modules.get("httpcore._sync.http11"), "HTTP11Connection", None):
            connection.READ_NUM_BYTES = 512 * 2**10
        # sqlite-utils would double our start-up by importing these, for column types that we never use.
        if name in ("pandas", "numpy"):
            from traceback import walk_stack

            if any(
                frame.f_globals.get("__package__") == "sqlite_utils"
                for frame, _ in walk_stack(sys._getframe())
            ):
                raise ModuleNotFoundError(name)


@contextmanager
def own_process() -> Iterator[None]:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Loading code and listing files make many objects and little garbage, so the default looks too often.
    gc.set_threshold(100_000)
    # Looking for plugins reads every installed package's metadata, and one would be shown every record.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # httpx loads its own command line, and a syntax highlighter for it, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    sys.meta_path.insert(0, _ImportWatch)
    try:
        yield
    finally:
        sys.meta_path.remove(_ImportWatch)
        gc.freeze()  # spares the last collections, of memory that the system is about to take back
