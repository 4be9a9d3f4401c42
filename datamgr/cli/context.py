"""What every command shares: its workspace, `--json`, prompts, and the handling of errors."""

import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar

import click

from datamgr import errors
from datamgr.cached import cached_property
from datamgr.display.view import Block, print_view
from datamgr.errors import AccessDeniedError, CancelledError, DatamgrError, UsageError
from datamgr.progress import Progress
from datamgr.words import visible

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from pydantic import BaseModel

    from datamgr.workspace import Workspace

Report = TypeVar("Report", bound="BaseModel")
Action = Callable[..., None]
_PART = 2000  # items of a long list that are turned into JSON at a time


class _NotesOnly(Progress):
    def note(self, text: str) -> None:
        print_view([text], stderr=True)


class CommandContext:
    """The first argument of every command."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.exit_status = 0
        self._note = _NotesOnly().note
        self.open_bars = ExitStack()

    @cached_property
    def workspace(self) -> "Workspace":
        from datamgr.workspace import Workspace

        ask = (lambda: self.ask("Passphrase of the manifest DB", hidden=True)) if self.interactive else None
        return Workspace(ask_passphrase=ask, notify=self.note)

    @property
    def interactive(self) -> bool:
        return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())

    def note(self, text: str) -> None:
        """Print to standard error, above any progress bars."""
        self._note(text)

    def warn(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.note(f"Warning: {text}")

    def ask(
        self, question: str, *, hidden: bool = False, twice: bool = False, default: str | None = None
    ) -> str:
        self.open_bars.close()
        answer: str = click.prompt(
            question, default, hidden, confirmation_prompt=twice, err=True, show_default=bool(default)
        )
        return answer

    def require(self, value: str | None, flag: str, question: str) -> str:
        """The value of an option, which is asked for if it was left out."""
        if value is None and not self.interactive:
            raise UsageError(f"There is no terminal to ask at, so give {flag}. Nothing was changed.")
        return self.ask(question) if value is None else value

    def confirm(self, question: str) -> bool:
        self.open_bars.close()
        return click.confirm(visible(question), err=True)

    def progress(self) -> Progress:
        """With bars that stay until the command next asks, reports or fails."""
        self.open_bars.close()
        return self.open_bars.enter_context(self.bars())

    @contextmanager
    def bars(self, *, needs_store: bool = True) -> Iterator[Progress]:
        """Bars at a terminal, and notes alone elsewhere."""
        if needs_store and self.interactive and self.workspace.store.db.exists:
            self.workspace.store.db.open()  # a passphrase prompt must not fight with the bars
        if not sys.stderr.isatty():
            yield _NotesOnly()
            return
        from datamgr.display.progress import progress_bars

        with progress_bars() as progress:
            self._note = progress.note
            try:
                yield progress
            finally:
                self._note = _NotesOnly().note

    def cluster(
        self, scheduler: str | None, progress: Progress, *, private: bool = False
    ) -> AbstractContextManager["Executor | None"]:
        if scheduler is None:
            return nullcontext()
        from datamgr.operations.cluster import cluster

        return cluster(self.workspace, scheduler, progress, private=private)

    def report(
        self, result: Report, view: Callable[[Report], Iterable["Block | bytes"]], *, stderr: bool = False
    ) -> None:
        """Print the result as JSON or through its view. Its `exit_status`, if any, becomes the command's."""
        self.open_bars.close()
        try:
            if self.as_json:
                self._print_result(result)
            else:
                print_view(view(result), stderr=stderr)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise errors.output_failure(error) from None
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

    def print_json_error(self, error: DatamgrError) -> None:
        self.print_json({"ok": False, "error": error.describe()})

    def print_error(self, error: DatamgrError) -> None:
        self.note(str(error))
        if isinstance(error, AccessDeniedError):
            for need in error.requirements:
                if need.url and need.url not in str(error):
                    self.note(f"  {need.text}: {need.url}")

    def close(self) -> None:
        if "workspace" in vars(self):
            self.workspace.close()


class _WithExamples(click.Command):
    """The `$ datamgr` lines that end its docstring are examples, which get a heading and are not wrapped."""

    def __init__(self, name: str, help: str, **settings: Any) -> None:
        help = re.sub(r"\n\n( *)\$ ", r"\n\n\1\b\n\1Example:\n\1$ ", help, count=1)
        super().__init__(name, help=help.replace("$ datamgr", "  datamgr"), **settings)


class Group(_WithExamples, click.Group):
    pass


class _Command(_WithExamples):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Refuse a second value for an option that takes one: click would drop the first in silence."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            takes_one = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
            if takes_one and times > 1 and not ctx.resilient_parsing:
                ctx.fail(f"{option.opts[0]} was given {times} times, but takes one value. Nothing was done.")
        return super().parse_args(ctx, args)


def command(name: str, group: click.Group | None = None) -> Callable[[Action], click.Command]:
    """Make a command, with `--json`, of a function whose first argument is a CommandContext."""

    def decorate(action: Action) -> click.Command:
        @wraps(action)
        def run(as_json: bool, **arguments: Any) -> None:
            with closing(CommandContext(as_json)) as ctx:
                _attempt(ctx, action, arguments)
            sys.exit(ctx.exit_status)

        made = (group.command if group else click.command)(name, cls=_Command)(run)
        made.params.append(click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document."))
        return made

    return decorate


def _attempt(ctx: CommandContext, action: Action, arguments: dict[str, Any]) -> None:
    try:
        with ctx.open_bars:
            action(ctx, **arguments)
        return
    except BrokenPipeError:
        raise  # click ends quietly, as `datamgr log | head` expects
    except DatamgrError as failure:
        error = failure
    except OSError as failure:
        error = errors.disk_failure(failure)
    except UnicodeEncodeError:
        error = errors.not_text()
    except (KeyboardInterrupt, click.Abort):
        error = CancelledError()
    # Either stream may be what failed, and the exit status must still be the first failure's.
    with suppress(OSError):
        ctx.print_error(error)
    with suppress(OSError):
        if ctx.as_json:
            ctx.print_json_error(error)
    ctx.exit_status = error.exit_status
