"""Commands for getting started."""

import click

from datamgr.cli.face import Face, command


@command("demo")
@click.option("--tui", is_flag=True, help="Open the terminal UI on the demo's data instead.")
def demo(face: Face, tui: bool) -> None:
    """Take a tour with made-up data. It needs no network or account.

    It runs real commands in a scratch home, which it deletes afterwards. Your own is not touched.

    \b
    Example:
      datamgr demo
    """
    from datamgr.cli.tui import open_tui, require_terminal
    from datamgr.demo.stage import Stage
    from datamgr.demo.steps import take_tour

    if tui:
        require_terminal()
    with Stage() as stage:
        if tui:
            stage.prepare_for_tui()
            face.exit_status = open_tui(stage.workspace)
        else:
            from datamgr.display.cli.tour import Narrator, tour_view

            face.report(take_tour(stage, Narrator(quiet=face.as_json)), tour_view)


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands and dataset names.

    \b
    Example, for ~/.bashrc:
      eval "$(datamgr completion bash)"
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(ctx.find_root().command, {}, "datamgr", "_DATAMGR_COMPLETE").source())
