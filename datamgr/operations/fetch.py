"""`fetch` gets, checks, records and builds. `adopt` does the same with a copy that the user already has."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from datamgr.catalog.suites import Suite, suite_standing
from datamgr.fetching.options import (
    FetchOptions,
    has_articles,
    require_obtainable,
    with_default_part,
    with_needed_parents,
)
from datamgr.fetching.pipeline import Pipeline, fetch_group
from datamgr.fetching.plan import Request
from datamgr.fetching.result import FetchReport, Obtained
from datamgr.jama.options import check_journal_options
from datamgr.network import open_client
from datamgr.operations.tracing import trace
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.store import events
from datamgr.tables.schemas import record_schemas
from datamgr.terms.binding import is_set_aside
from datamgr.terms.gate import require_usable
from datamgr.workspace import Workspace


def fetch(
    workspace: Workspace,
    names: Sequence[str],
    options: FetchOptions | None = None,
    progress: Progress | None = None,
) -> FetchReport:
    """Refusals and mistakes are raised before any request. After that, each dataset fails alone."""
    options, progress = options or FetchOptions(), progress or Progress()
    named = {d.ref: d for d in (workspace.dataset(name, newest=not options.repair) for name in names)}
    groups = [with_needed_parents(workspace, dataset, options) for dataset in named.values()]
    everything = {dataset.ref: dataset for group in groups for dataset, _ in group}
    require_obtainable(wanted for group in groups for wanted in group)
    require_usable(workspace, list(everything.values()), "fetch")
    if any(dataset.recipe.journal for dataset in named.values()):
        check_journal_options(options, options.include)

    obtained: list[Obtained] = []
    workspace.store.db.open()  # now, since making it costs several times more once downloads are running
    with open_client(workspace, progress, options.connections) as client:
        for group in groups:
            obtained += fetch_group(workspace, group, client, progress)
    return _with_traces(workspace, obtained, progress)


def _with_traces(workspace: Workspace, obtained: list[Obtained], progress: Progress) -> FetchReport:
    """What arrived may hold another's rows, or be the original of rows that are held already."""
    before = {one.id for one in workspace.store.traces.all()}
    gaps, results = trace(workspace, None, progress), []
    new = [
        one.lineage[0]
        for one in workspace.store.traces.all()
        if one.id not in before and not is_set_aside(one, workspace.is_allowed)
    ]
    for result in obtained:
        warnings = [*result.warnings, *filter(None, [gaps.get(result.ref)])]
        for link in new:
            if result.ref in (ref := link.child or link.dataset, link.dataset):
                is_rows = link.via == "rows"
                why = f"holds rows of {link.dataset}" if is_rows else "lies among PhysioNet's files"
                warnings.append(f"{ref} {why}, so the terms {link.terms.id} bind it too. `check` says how.")
        results.append(result.model_copy(update={"warnings": warnings}))
    refs = (one.ref for one in obtained if one.files and not one.failure)
    record_schemas(workspace, map(workspace.dataset, refs), progress)  # now that all their terms are known
    return FetchReport(datasets=results)


def fetch_suite(
    workspace: Workspace,
    suite: Suite,
    names: Sequence[str] = (),
    options: FetchOptions | None = None,
    progress: Progress | None = None,
) -> FetchReport:
    """Every member that has a recipe, then `names`. The report says which members are lacking."""
    report = fetch(workspace, [*suite.refs, *names], options, progress)
    sound = [one.ref for one in report.datasets if one.held and not one.exit_status]
    whole = [ref for ref in sound if workspace.dataset(ref).has_usual_part]
    return report.model_copy(update={"suite": suite_standing(suite, whole)})


def adopt(
    workspace: Workspace,
    name: str,
    path: Path,
    options: FetchOptions | None = None,
    progress: Progress | None = None,
) -> FetchReport:
    options, progress = options or FetchOptions(), progress or Progress()
    dataset = workspace.dataset(name, newest=True)
    require_usable(workspace, [dataset], "adopt")
    if has_articles(dataset, options):
        return fetch(workspace, [dataset.ref], replace(options, saved=expanded(path)), progress)
    with workspace.exclusive(dataset, progress), workspace.logged_on_failure(events.Adopted(), dataset):
        options = with_default_part(dataset, options)
        pipeline = Pipeline(Request(workspace, workspace.dataset(dataset.ref), options, progress, "adopt"))
        pipeline.plan_in_place(path)
        pipeline.run()
        result = pipeline.result()
    return _with_traces(workspace, [result], progress)
