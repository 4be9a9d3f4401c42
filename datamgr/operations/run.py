"""`run`: guard a program, and record it."""

import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext
from typing import TYPE_CHECKING, Any

from datamgr.errors import UsageError
from datamgr.guarding.kernel_watch import KernelWatch
from datamgr.guarding.process import run_program
from datamgr.progress import Progress

if TYPE_CHECKING:
    from datamgr.guarding.session import Bars
    from datamgr.guarding.session import RunReport as RunReport
    from datamgr.workspace import Workspace

_CANNOT_EXECUTE = 126


def run(
    workspace: "Workspace",
    command: Sequence[str],
    *,
    environment: Mapping[str, str] = os.environ,
    tell: Callable[[str], None] = lambda text: None,
    bars: "Bars" = lambda: nullcontext(Progress()),
    **given: Any,
) -> "RunReport":
    """`given` are the fields of `RunOptions`."""
    if not (program := shutil.which(command[0], path=environment.get("PATH"))):
        raise UsageError(f"There is no program {command[0]!r} that you can run. Nothing was run.")
    with ExitStack() as stack:
        watch, problem = None, "you gave --no-watch" if given.get("no_watch") else "only Linux can watch one"
        if sys.platform == "linux" and not given.get("no_watch"):
            watch = stack.enter_context(closing(KernelWatch()))
        from datamgr.guarding.session import Guard, RunOptions
        from datamgr.operations.tracing import trace

        for gap in trace(workspace).values():
            tell(gap)
        guard = Guard(workspace, options := RunOptions(command=command, **given), environment, tell, bars)
        guard.build_indexes()
        if watch and (why := watch.problem()):
            watch, problem = None, why
        if not watch and options.no_data:
            raise UsageError(f"--no-data needs a watched run, and this is not: {problem}. Nothing was run.")
        if options.no_data:  # `show` is all that it will have of the data
            from datamgr.tables.schemas import record_schemas

            with bars() as progress:
                record_schemas(workspace, workspace.held(), progress, everything=True)
        if not watch:
            tell(f"datamgr: this run is not watched, as {problem}. Native code goes unseen.")
        with guard.standing(command[0], watched=watch is not None) as guarded:
            guard.files.started_with(command)
            try:
                status = run_program(program, command, guarded, guard, watch)
            except OSError as error:
                tell(f"{command[0]} could not be started: {error.strerror}.")
                status = _CANNOT_EXECUTE
        return guard.finish(status)
