"""Commands that run a program under the guard, and look back on such runs."""

import os
from pathlib import Path
from typing import Any

import click

from datamgr.cli import parameters
from datamgr.cli.context import CommandContext, command
from datamgr.cli.parameters import PATH, USE_CHOICE, dataset_option, flag, repeatable
from datamgr.cli.startup import users_environment


@command("run")
@click.argument("program", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")
@click.option("--use", type=USE_CHOICE, help="Let it read only data whose terms permit this.")
@dataset_option(
    "--reads", help="A dataset that it reads in a way that cannot be seen, or `none`. Repeatable."
)
@click.option("--output", type=PATH, help="A folder or file that it makes, to be recorded.")
@click.option("--as", "name", metavar="NAME", help="The name under which to record the output.")
@flag("--rebuildable", help="Keep the command, so that `lock` can publish it.")
@flag("--strict", help="Also stop public datasets whose terms are unclear.")
@repeatable("--metrics", metavar="HOST", help="A host that gets only numbers. Repeatable.")
@repeatable("--internal", metavar="HOST[:PORT]", help="A host or listener that keeps data in. Repeatable.")
@flag("--no-data", help="Let it open no guarded data: for a coding agent.")
@flag("--no-watch", help="Do without the kernel's watch, for a program that needs sudo.")
@click.option("--label", metavar="TEXT", help="A name for the run.")
def run(ctx: CommandContext, program: tuple[str, ...], **options: Any) -> None:
    """Run a program, and stop restricted data on its way to an API.

    Once it has read guarded data, it may only download. The run is recorded, with what it read and what it
    made. It exits as the program did, or 3 if that ended well but a request was refused.

    $ datamgr run -- python eval.py
    $ datamgr run --use train --output ckpt/ --as my-model -- python train.py
    """
    from datamgr.display.run_summary import run_summary_view
    from datamgr.operations.run import run

    environment = users_environment()
    report = run(ctx.workspace, program, environment=environment, tell=ctx.note, bars=ctx.bars, **options)
    ctx.report(report, run_summary_view, stderr=True)


run.allow_interspersed_args = False  # what follows the program's name is the program's


@command("runs")
@parameters.optional_name_argument
def runs(ctx: CommandContext, name: str | None) -> None:
    """List guarded runs, or the models and services that a dataset has reached.

    $ datamgr runs mimic-iv-note
    """
    from datamgr.display.runs import runs_view
    from datamgr.operations.runs import runs

    ctx.report(runs(ctx.workspace, name), runs_view)


@command("copies")
@parameters.name_argument
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path), metavar="[PATH...]")
@flag("--delete", help="Delete those that lie in tools' caches.")
def copies(ctx: CommandContext, name: str, paths: tuple[Path, ...], delete: bool) -> None:
    """List the copies of a restricted dataset.

    Those that runs wrote or opened, and those in tools' caches or under each PATH. It exits 1 if any remain.

    $ datamgr copies mimic-iv-note ~/projects
    """
    from datamgr.display.runs import copies_view
    from datamgr.operations.copies import copies

    report = copies(ctx.workspace, name, paths, delete=delete, progress=ctx.progress())
    ctx.report(report, copies_view)


@command("tasks")
def tasks(ctx: CommandContext) -> None:
    """Write lm-evaluation-harness tasks, and print their folder.

    Each held multiple-choice table gets one by log-likelihood, and one by generation that ends in _gen.

    $ datamgr tasks
    """
    from datamgr.operations.benchmarks import write_tasks

    written = write_tasks(ctx.workspace)
    ctx.warn(written.warnings)
    ctx.report(written, lambda written: [os.fsencode(written.folder)])
