"""Bringing a copy's tables into line with its recipe: those that are counted, and those that are built."""

from pathlib import Path

from datamgr.builders.interface import Input, Job
from datamgr.builders.registry import get_builder
from datamgr.builders.writing import write
from datamgr.catalog.tables import Build, Layout
from datamgr.formats import FormatError
from datamgr.operations.fetch.judge import admit
from datamgr.operations.fetch.plan import Candidate, Request
from datamgr.operations.fetch.record import Recorder
from datamgr.sources.interface import RemoteFile
from datamgr.store.holdings import BuildRecord, TableRecord
from datamgr.workspace.gate import acceptance_problem
from datamgr.workspace.integrity import read_every_byte
from datamgr.workspace.staleness import HeldTable, held_inputs, lacking, why_stale
from datamgr.workspace.tables import TablePlan, miscount, warned


def recount_tables(request: Request, recorder: Recorder) -> None:
    """A recipe's tables can change while its files do not."""
    recipe, earlier, dataset = request.dataset.recipe, recorder.holding.recipe, recorder.dataset
    source = next((source for source in earlier.sources if source.id == request.source.id), request.source)
    if earlier.tables_at(source) != recipe.tables_at(request.source):
        files = {p: f for p, f in recorder.records.items() if f.role == "data" and p not in recorder.damaged}
        plan = TablePlan(recipe, request.source, list(files))
        request.notes.warnings += plan.warnings
        tables = [t for p, f in files.items() for t in plan.measure(p, Path(dataset.locate(f)), f.sha256)]
        recorder.set_tables(files, tables)


def build_tables(request: Request, recorder: Recorder) -> None:
    """Whatever is not built, stale or damaged, in the recipe's order."""
    for build in request.dataset.recipe.builds:
        dataset = recorder.dataset
        inputs = held_inputs(request.workspace, dataset, build)
        if absent := lacking(build, inputs):
            request.notes.warn(f"table {build.name} was not built: it needs {', '.join(absent)}.")
        elif build.path in recorder.damaged or why_stale(request.workspace, dataset, build, inputs):
            if problem := _unfit_input(request, inputs):
                request.notes.find("not-built", problem, build.path)
            else:
                _build(request, recorder, build, inputs)


def _unfit_input(request: Request, inputs: dict[str, HeldTable]) -> str | None:
    """The record names each input by its hash, so the bytes that are read must have that hash."""
    for owner, table in inputs.values():
        file = request.workspace.store.files.get(owner.ref, table.file)
        if problem := acceptance_problem(request.workspace, owner):
            return f"was not built from {owner.name}: {problem}."
        if file is None or read_every_byte(owner, [file], request.progress, total=file.bytes).damaged:
            return f"was not built, because {table.file} of {owner.name} is missing or has changed."
    return None


def _build(request: Request, recorder: Recorder, build: Build, inputs: dict[str, HeldTable]) -> None:
    dataset, store = request.dataset, request.workspace.store
    builder = get_builder(build.builder)
    files = {role: store.files.get(owner.ref, table.file) for role, (owner, table) in inputs.items()}
    given = {
        r: Input(Path(inputs[r].dataset.locate(f)), inputs[r].table.layout) for r, f in files.items() if f
    }
    job = Job(given, build.at(request.source.id).settings, request.progress)
    with recorder.folder.scratch() as output:
        try:
            written = write(builder, job, output, task=f"Building {dataset.name} {build.name}")
        except FormatError as error:
            request.notes.find("not-built", f"was not built: {error}", build.path)
            return
        table = TableRecord(
            name=build.name,
            file=build.path,
            file_sha256=written.sha256,
            layout=Layout(format="jsonl"),
            rows=written.rows,
            build=BuildRecord(
                builder=builder.name,
                version=builder.version,
                settings=dict(job.settings),
                inputs={role: held.table.file_sha256 for role, held in inputs.items()},
                layouts={role: held.table.layout for role, held in inputs.items()},
                oddities=job.oddities,
            ),
        )
        if not any(file and file.evidence == "repinned" for file in files.values()):
            table = warned(table, miscount(dataset, table))
        listed = RemoteFile(build.path, "", role="built")
        admit(request, recorder, [Candidate(listed, output, written.sha256, written.bytes, tables=[table])])
