"""Settings that the command makes in its own process. `import datamgr` must make none of them."""

import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace

from datamgr.errors import output_failure

_SETTINGS = {
    "PYDANTIC_DISABLE_PLUGINS": "1",  # a plugin would be shown every record that we validate
    "OPENBLAS_NUM_THREADS": "1",  # numpy would start a busy thread on each core, for algebra that we never do
}
# These try an import that is slow, for types that we never give them. Arrow's has no frame of its own.
_NOT_FOR = {"sqlite_utils": ("pandas", "numpy"), "datamgr.tables.arrow": ("pandas",)}
_our_settings: set[str] = set()


def users_environment() -> dict[str, str]:
    """The environment without our own settings, for a program that is run on the user's behalf."""
    return {name: value for name, value in os.environ.items() if name not in _our_settings}


class _ImportWatch:
    """An import hook that finds nothing: it refuses the imports in `_NOT_FOR`."""

    @staticmethod
    def find_spec(name: str, *_: object, **__: object) -> None:
        if name in ("pandas", "numpy"):
            frame = sys._getframe(1)
            while frame.f_back and frame.f_globals.get("__package__") in ("importlib", "", "pyarrow"):
                frame = frame.f_back
            if name in _NOT_FOR.get(frame.f_globals.get("__package__", ""), ()):
                raise ModuleNotFoundError(name)


@contextmanager
def _checked_output() -> Iterator[None]:
    """Report a failure to write what click prints by itself, such as help, or what is left in a buffer."""
    try:
        try:
            yield
        except SystemExit as end:
            if not end.code:
                sys.stdout.flush()
            raise
    except BrokenPipeError:
        sys.exit(1)  # quietly, as click does
    except OSError as cause:
        error = output_failure(cause)
        with suppress(OSError):
            print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    finally:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:  # Python would try again as it ends, print that failure and exit with 120
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def own_process() -> Iterator[None]:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # started with it closed, as by `>&-`
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Loading code and listing files make many objects and little garbage, so collect it less often.
    gc.set_threshold(100_000)
    _our_settings.update(_SETTINGS.keys() - os.environ.keys())
    os.environ.update(_SETTINGS | os.environ)
    # Even with its plugins off, pydantic loads all that it takes to search for them.
    sys.modules.setdefault("pydantic.plugin._loader", SimpleNamespace(get_plugins=tuple))  # type: ignore[arg-type]
    # httpx loads its own command line, and a syntax highlighter for it, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    sys.meta_path.insert(0, _ImportWatch)
    try:
        with _checked_output():
            yield
    finally:
        sys.meta_path.remove(_ImportWatch)
        gc.freeze()  # skips the garbage collection at exit
