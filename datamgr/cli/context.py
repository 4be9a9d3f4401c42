"""What every command shares: its workspace, `--json`, prompts, and the one place where errors are told."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar

import click

from datamgr.cached import cached_property
from datamgr.display.view import Block, print_view
from datamgr.errors import (
    AccessDeniedError,
    CancelledError,
    DatamgrError,
    UsageError,
    disk_failure,
    not_text,
    output_failure,
)
from datamgr.progress import Progress
from datamgr.words import visible

if TYPE_CHECKING:
    from pydantic import BaseModel

    from datamgr.workspace import Workspace

Report = TypeVar("Report", bound="BaseModel")
Action = Callable[..., None]
_PART = 2000


class _Notes(Progress):
    def __init__(self, note: Callable[[str], None]) -> None:
        super().__init__()
        self._note = note

    def note(self, text: str) -> None:
        self._note(text)


class CommandContext:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.exit_status = 0
        self._note: Callable[[str], None] = lambda text: click.echo(visible(text), err=True)

    @cached_property
    def workspace(self) -> "Workspace":
        from datamgr.workspace import Workspace

        ask = (lambda: self.ask("Passphrase of the manifest DB", hidden=True)) if self.interactive else None
        return Workspace(ask_passphrase=ask, notify=self.note)

    @property
    def interactive(self) -> bool:
        return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())

    def note(self, text: str) -> None:
        """To standard error, as plain text."""
        self._note(text)

    def warn(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.note(f"Warning: {text}")

    def ask(
        self, question: str, *, hidden: bool = False, twice: bool = False, default: str | None = None
    ) -> str:
        answer: str = click.prompt(
            question, default, hidden, confirmation_prompt=twice, err=True, show_default=bool(default)
        )
        return answer

    def require(self, value: str | None, flag: str, question: str) -> str:
        if value is None and not self.interactive:
            raise UsageError(f"There is no terminal to ask at, so give {flag}. Nothing was changed.")
        return self.ask(question) if value is None else value

    def confirm(self, question: str) -> bool:
        return click.confirm(visible(question), err=True)

    @contextmanager
    def progress(self, *, needs_store: bool = True) -> Iterator[Progress]:
        """Bars at a terminal, and notes alone elsewhere."""
        if needs_store and self.interactive and self.workspace.store.db.exists:
            self.workspace.store.db.open()  # a passphrase prompt must not fight with the bars
        plain = self._note
        if not sys.stderr.isatty():
            yield _Notes(plain)
            return
        from datamgr.display.progress import bars

        with bars() as progress:
            self._note = progress.note
            try:
                yield progress
            finally:
                self._note = plain

    def report(
        self, result: Report, view: Callable[[Report], Iterable["Block | bytes"]], *, stderr: bool = False
    ) -> None:
        """Print the result as JSON or through its view. Its `exit_status`, if any, becomes the command's."""
        try:
            if self.as_json:
                self._print_result(result)
            else:
                print_view(view(result), stderr=stderr)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise output_failure(error) from None
        self.exit_status = getattr(result, "exit_status", 0)

    def _print_result(self, result: "BaseModel") -> None:
        """Long lists go last, a part at a time, so that the document is never all in memory."""
        long = {name: value for name, value in result if isinstance(value, list) and len(value) > _PART}
        document = result.model_dump(mode="json", by_alias=True, exclude=set(long))
        if not long:
            self.print_json(document)
            return
        click.echo(json.dumps(document)[:-1], nl=False)
        for place, (name, items) in enumerate(long.items()):
            click.echo(f'{", " if document or place else ""}"{name}": [', nl=False)
            for start in range(0, len(items), _PART):
                part = result.model_copy(update={name: items[start : start + _PART]})
                dumped = part.model_dump(mode="json", by_alias=True, include={name})[name]
                click.echo((", " if start else "") + json.dumps(dumped)[1:-1], nl=False)
            click.echo("]", nl=False)
        click.echo("}")

    def print_json(self, document: object) -> None:
        # Indenting is several times slower, and only a person needs it.
        click.echo(json.dumps(document, indent=2 if sys.stdout.isatty() else None))

    def print_failure(self, error: DatamgrError) -> None:
        self.print_json({"ok": False, "error": error.describe()})

    def tell(self, error: DatamgrError) -> None:
        self.note(str(error))
        for need in error.requirements if isinstance(error, AccessDeniedError) else ():
            if need.url and need.url not in str(error):
                self.note(f"  {need.text}: {need.url}")

    def close(self) -> None:
        if "workspace" in vars(self):
            self.workspace.close()


def command(name: str, group: click.Group | None = None) -> Callable[[Action], click.Command]:
    """Make a command of a function whose first argument is a CommandContext."""

    def decorate(action: Action) -> click.Command:
        @wraps(action)
        def run(as_json: bool, **arguments: Any) -> None:
            ctx = CommandContext(as_json)
            try:
                _attempt(ctx, action, arguments)
            finally:
                ctx.close()
            sys.exit(ctx.exit_status)

        made = (group.command(name) if group else click.command(name))(run)
        made.params.append(click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document."))
        return made

    return decorate


def _attempt(ctx: CommandContext, action: Action, arguments: dict[str, Any]) -> None:
    try:
        action(ctx, **arguments)
        return
    except BrokenPipeError:
        raise  # click ends quietly, as `datamgr log | head` expects
    except DatamgrError as failure:
        error = failure
    except OSError as failure:
        error = disk_failure(failure)
    except UnicodeEncodeError:
        error = not_text()
    except (KeyboardInterrupt, click.Abort):
        error = CancelledError()
    # Either stream may be what failed, and the exit status must still be the first failure's.
    with suppress(OSError):
        ctx.tell(error)
    with suppress(OSError):
        if ctx.as_json:
            ctx.print_failure(error)
    ctx.exit_status = error.exit_status
