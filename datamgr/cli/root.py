"""The `datamgr` command, and its help page."""

from importlib import import_module
from itertools import takewhile
from typing import cast

import click

from datamgr.cli.startup import own_process
from datamgr.errors import UsageError
from datamgr.version import VERSION

# Under each heading of the help page: a command, and the module that defines it.
SECTIONS = {
    "Look": {"list": "browse", "show": "browse", "path": "browse", "log": "browse"},
    "Get": dict.fromkeys(["add", "accept", "login", "logout", "fetch", "adopt", "outdated"], "obtain"),
    "Prove": {"verify": "verify", "diff": "verify", "lock": "verify", "rebuild": "verify"},
    "Comply": dict.fromkeys(["check", "basis", "export", "cite", "remove"], "comply") | {"audit": "audit"},
    "Run a lab": dict.fromkeys(["access", "revoke", "incident"], "comply"),
    "Guard": {"run": "run", "runs": "run", "tasks": "run", "copies": "run"},
    "Catch leaks": {"scan": "scan", "index": "scan", "hook": "scan", "false-alarm": "scan"},
    "More": {"tui": "interactive", "key": "keys", "demo": "interactive", "completion": "interactive"},
}
_MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}


class _Commands(click.Group):
    """Imports only the module of the command that is called."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"datamgr.cli.{_MODULES[cmd_name]}")
        function = "list_datasets" if cmd_name == "list" else cmd_name.replace("-", "_")
        return cast(click.Command, getattr(module, function))

    def invoke(self, ctx: click.Context) -> object:
        as_json = "--json" in takewhile(lambda word: word != "--", ctx.args)
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if as_json:
                from datamgr.cli.context import CommandContext

                CommandContext(as_json).print_json_error(UsageError(error.format_message()))
            raise

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            from datamgr.catalog.suggestions import suggest

            ctx.fail(f"There is no command called {args[0]!r}.{suggest(args[0], _MODULES)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for heading, names in SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            rows = [
                (f"{c.name:{width}}", c.get_short_help_str(formatter.width - width - 6)) for c in commands
            ]
            with formatter.section(heading):
                formatter.write_dl(rows)


@click.group(
    "datamgr",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 fine, 1 a check found something, 2 bad call, recipe or config, 3 refused by "
    "terms, 4 access denied, 5 network, source or disk failed, 6 manifest DB locked or damaged.",
)
@click.version_option(VERSION, message="datamgr %(version)s")
def root() -> None:
    """Fetch, prove, rebuild and audit medical AI datasets within their terms.

    \b
    Start with:
      datamgr demo
      datamgr fetch healthsearchqa
    """


def main() -> None:
    with own_process():
        root(prog_name="datamgr")
