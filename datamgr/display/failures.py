"""What went wrong, and what to do about it."""

from rich.console import RenderableType

from datamgr.display.blocks import bullets, linked, sections, stack, styled
from datamgr.errors import AccessDeniedError, CancelledError, DatamgrError, RefusedError, disk_failure


def as_user_error(error: Exception) -> DatamgrError:
    if isinstance(error, DatamgrError):
        return error
    if isinstance(error, OSError):
        return disk_failure(error)
    # Its own text could quote a dataset, so only its kind is shown.
    return DatamgrError(
        f"A fault in datamgr stopped this ({type(error).__name__}). The record is as it was last written. "
        "The same step on the command line shows where."
    )


def job_state_after(error: DatamgrError) -> str:
    states = {CancelledError: "stopped", RefusedError: "refused", AccessDeniedError: "denied"}
    return next((state for kind, state in states.items() if isinstance(error, kind)), "failed")


def failure_view(error: DatamgrError) -> RenderableType:
    if not (isinstance(error, AccessDeniedError) and error.requirements):
        return linked(str(error))
    steps = [stack(need.text, need.url and linked(need.url)) for need in error.requirements]
    return sections(
        styled(str(error).splitlines()[0], "bold"),
        bullets(steps, styled("[ ]", "yellow")),
        styled("See to these in a browser, then try again. datamgr signs nothing for you.", "dim"),
    )
