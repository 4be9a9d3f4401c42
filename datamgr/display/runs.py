"""How runs look, and what a dataset has reached."""

from typing import TYPE_CHECKING

from rich.console import RenderableType

from datamgr.display.blocks import MOST_LINES, coloured, heading, line, moment, pairs, stack, styled
from datamgr.display.view import View
from datamgr.store.events import HOW, PASSAGES
from datamgr.store.runs import Reach, Run
from datamgr.words import counted, first_lines, one_line

if TYPE_CHECKING:
    from datamgr.operations.copies import CopiesReport
    from datamgr.operations.runs import Runs

UNSEEN = "Only programs that ran under the guard are on record."


def runs_view(found: "Runs") -> View:
    if not found.runs:
        subject = f"No recorded run has read {found.dataset}" if found.dataset else "No run is recorded"
        yield f"{subject}. Start a program with `datamgr run -- COMMAND`."
        return
    if len(found.runs) > MOST_LINES:
        yield styled(f"The latest {MOST_LINES} of {len(found.runs):,}.", "dim")
    for run in found.runs[-MOST_LINES:]:
        yield from run_view(run)
    if found.reached:
        yield heading(f"What {found.dataset} has reached")
        yield reach_view(found.reached)
    yield styled(f"\n{UNSEEN}", "dim")


def run_view(run: Run) -> View:
    status = f"exit {run.exit_status}" if run.exit_status else run.status
    title = f"{run.label} ({run.command})" if run.label else run.command
    yield line(heading(run.id), f"  {title}  ", coloured(run.status, status))
    about = [moment(run.started_at), run.by, "watched" if run.watched else "not watched"]
    code = [run.job and f"job {run.job}", run.commit and f"commit {run.commit[:12]}"]
    facts = {
        "  Started": ", ".join([*about, *filter(None, code)]),
        "  Use": run.use,
        "  Stated": ", ".join(run.statements),
        "  Read": _lines([f"{r.dataset} ({'; '.join(HOW[how] for how in r.how)})" for r in run.reads]),
        "  Hosts": _lines([f"{h.host}: {h.passed:,} passed, {h.refused:,} refused" for h in run.hosts]),
        "  Found": _lines([f"{s.dataset}, for {s.host}: {PASSAGES[s.passage]}" for s in run.sent]),
        "  Made": ", ".join(run.outputs),
    }
    yield pairs(facts.items())


def reach_view(reached: Reach) -> RenderableType | None:
    services = _lines([f"{service.host}: {service.sentence}" for service in reached.services])
    models = _lines([made for made in reached.models if made not in reached.data])
    facts = {"Data": _lines(reached.data), "Models": models or "none", "Services": services or "none"}
    return pairs(facts.items())


def _lines(texts: list[str]) -> RenderableType | None:
    return stack(*first_lines(texts, 20)) if texts else None


def copies_view(report: "CopiesReport") -> View:
    yield from (f"deleted  {one_line(path)}" for path in report.deleted)
    yield from (f"{copy.how:8} {one_line(copy.path)}" for copy in report.copies)
    yield f"{report.name}: {counted(len(report.copies), 'file')} known to be a copy."
    yield from (f"`remove` left its own files in {one_line(folder)}" for folder in report.left_in_place)
    if cached := sum(copy.in_cache for copy in report.copies):
        yield f"--delete deletes the {cached:,} in tools' caches."
    yield from (f"Not searched: {text}" for text in report.not_searched)
