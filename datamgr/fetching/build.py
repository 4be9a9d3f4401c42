"""Bringing a copy's tables into line with its recipe: those that are counted, and those that are built."""

from datamgr.builders.interface import BuildContext, Input
from datamgr.builders.registry import get_builder
from datamgr.builders.writing import write
from datamgr.catalog.tables import Build, Layout
from datamgr.fetching.judge import admit
from datamgr.fetching.plan import Candidate, Request
from datamgr.fetching.record import Recorder
from datamgr.formats import FormatError
from datamgr.sources.interface import RemoteFile
from datamgr.store.holdings import READER, BuildRecord, TableRecord
from datamgr.tables.files import place_of, table_files
from datamgr.tables.reconcile import reconcile_tables
from datamgr.tables.records import miscount, with_warning
from datamgr.tables.staleness import HeldTable, held_inputs, missing_inputs, why_stale
from datamgr.terms.gate import acceptance_problem
from datamgr.workspace.findings import Finding
from datamgr.workspace.integrity import read_every_byte


def count_tables(request: Request, recorder: Recorder, is_part: bool) -> list[Finding]:
    """Gives the recipe's names that match nothing, which keep no other table from being built."""
    records, notes = recorder.records, request.notes
    settled = reconcile_tables(
        request.workspace,
        recorder.dataset,
        recorder.table_plan or recorder.plan_tables([p for p, f in records.items() if f.role == "data"]),
        records,
        request.progress,
        damaged=recorder.damaged,
        afresh=recorder.tables_changed,
        any_count=bool(request.options.repin),
        is_part=is_part,
    )
    recorder.replace_tables(settled.dropped, settled.new)
    notes.warnings += settled.warnings
    notes.findings += settled.miscounts
    if request.options.locked:  # then it is the lock file that says what must be there
        notes.warnings += [finding.message for finding in settled.unmatched]
        return []
    return settled.unmatched


def build_tables(request: Request, recorder: Recorder) -> None:
    """Whatever is not built, stale or damaged, in the recipe's order."""
    for build in request.dataset.recipe.builds:
        dataset = recorder.dataset
        inputs = held_inputs(request.workspace, dataset, build)
        built = request.workspace.store.tables.get(dataset.ref, build.name)
        is_wrong = build.path in recorder.damaged or (built and built.state == "misread")
        if absent := missing_inputs(build, inputs):
            request.notes.warn(f"table {build.name} was not built: it needs {', '.join(absent)}.")
        elif is_wrong or why_stale(request.workspace, dataset, build, inputs):
            if problem := _unfit_input(request, inputs):
                request.notes.find("not-built", problem, build.path)
            else:
                _build(request, recorder, build, inputs)


def _unfit_input(request: Request, inputs: dict[str, HeldTable]) -> str | None:
    """The record names each input by its hash, so the bytes that are read must have that hash."""
    for owner, table in inputs.values():
        files = table_files(request.workspace, owner, table)
        if problem := acceptance_problem(request.workspace, owner):
            return f"was not built from {owner.name}: {problem}."
        if table.state == "part":
            return f"was not built, because only some files of the table {table.name} are held."
        total = sum(file.bytes for file in files)
        if not files or read_every_byte(owner, files, request.progress, total=total).damaged:
            return f"was not built, because {table.file} of {owner.name} is missing or has changed."
    return None


def _build(request: Request, recorder: Recorder, build: Build, inputs: dict[str, HeldTable]) -> None:
    dataset = request.dataset
    builder = get_builder(build.builder)
    files = {role: table_files(request.workspace, owner, table) for role, (owner, table) in inputs.items()}
    given = {r: Input(place_of(inputs[r].dataset, f), inputs[r].table.layout) for r, f in files.items() if f}
    job = BuildContext(given, build.at(request.source.id).settings, request.progress)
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
            reader=READER,
            build=BuildRecord(
                builder=builder.name,
                version=builder.version,
                settings=dict(job.settings),
                inputs={role: held.table.file_sha256 for role, held in inputs.items()},
                layouts={role: held.table.layout for role, held in inputs.items()},
                oddities=job.oddities,
            ),
        )
        if not any(file.evidence == "repinned" for some in files.values() for file in some):
            table = with_warning(table, miscount(dataset, table))
        listed = RemoteFile(build.path, "", role="built")
        admit(request, recorder, [Candidate(listed, output, written.sha256, written.bytes, tables=[table])])
