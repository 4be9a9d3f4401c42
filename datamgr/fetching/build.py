"""Bringing a copy's tables into line with its recipe: those that are counted, and those that are built."""

from collections.abc import Iterator, Sequence

from datamgr.builders.interface import BuildContext, Input
from datamgr.builders.registry import get_builder
from datamgr.builders.writing import write
from datamgr.catalog.tables import Build, Layout
from datamgr.fetching.plan import Candidate, HeldCopy, Note, Request, Verified
from datamgr.fetching.record import Recorder
from datamgr.formats import FormatError
from datamgr.sources.interface import RemoteFile
from datamgr.store.files import FileRecord
from datamgr.store.holdings import READER, BuildRecord, TableRecord
from datamgr.tables.files import place_of, table_files, watch_for_edits
from datamgr.tables.plan import TablePlan, reconcile_tables
from datamgr.tables.records import miscount, with_warning
from datamgr.tables.staleness import HeldTable, held_inputs, missing_inputs, why_stale
from datamgr.terms.gate import acceptance_problem
from datamgr.workspace.findings import Finding
from datamgr.workspace.integrity import read_every_byte


def plan_tables(request: Request, held: HeldCopy, data_paths: Sequence[str]) -> TablePlan:
    """`data_paths` are those of the whole dataset, by which its tables are named."""
    afresh = held.replacing or _recipe_tables_changed(request, held)
    tables = [] if afresh else request.workspace.store.tables.all(request.dataset.ref)
    return TablePlan(request.dataset, request.source, data_paths, tables)


def count_tables(request: Request, held: HeldCopy, plan: TablePlan | None, is_part: bool) -> list[Note]:
    """`plan` is the one under which files were verified, if any were, so that none is read twice."""
    notes = reconcile_tables(
        request.workspace,
        held.dataset,
        plan or plan_tables(request, held, [p for p, file in held.records.items() if file.role == "data"]),
        held.records,
        request.progress,
        damaged=held.damaged,
        afresh=_recipe_tables_changed(request, held),
        any_count=bool(request.options.repin),
        is_part=is_part,
    )
    if request.options.locked:  # then it is the lock file that says what must be there
        return [one.message if isinstance(one, Finding) and one.kind == "unmatched" else one for one in notes]
    return [*notes]


def _recipe_tables_changed(request: Request, held: HeldCopy) -> bool:
    """A recipe's tables can change while its files do not."""
    earlier, source = held.holding.recipe, request.source
    earlier_source = next((one for one in earlier.sources if one.id == source.id), source)
    return earlier.tables_at(earlier_source) != request.dataset.recipe.tables_at(source)


def build_tables(request: Request, recorder: Recorder) -> Iterator[Note]:
    """Whatever is not built, stale or damaged, in the recipe's order."""
    for build in request.dataset.recipe.builds:
        dataset = recorder.dataset
        inputs = held_inputs(request.workspace, dataset, build)
        built = request.workspace.store.tables.get(dataset.ref, build.name)
        is_wrong = build.path in recorder.damaged or (built and built.state == "misread")
        if absent := missing_inputs(build, inputs):
            yield f"table {build.name} was not built: it needs {', '.join(absent)}."
        elif is_wrong or why_stale(request.workspace, dataset, build, inputs):
            yield from _build(request, recorder, build, inputs)


def _input_problem(request: Request, held: HeldTable, files: list[FileRecord]) -> str | None:
    """The record names each input by its hash, so the bytes that are read must have that hash."""
    owner, table = held
    if problem := acceptance_problem(request.workspace, owner):
        return f"was not built from {owner.name}: {problem}."
    if table.state == "part":
        return f"was not built, because only some files of the table {table.name} are held."
    if not files or read_every_byte(owner, files, request.progress).damaged:
        return f"was not built, because {table.file} of {owner.name} is missing or has changed."
    return None


def _build(request: Request, recorder: Recorder, build: Build, inputs: dict[str, HeldTable]) -> list[Finding]:
    dataset, given, checks, has_repin = request.dataset, {}, [], False
    for role, held in inputs.items():
        files = table_files(request.workspace, *held)
        checks.append(watch_for_edits(held.dataset, files))
        if problem := _input_problem(request, held, files):
            return [request.finding("not-built", problem, build.path)]
        given[role] = Input(place_of(held.dataset, files), held.table.layout)
        has_repin |= any(file.evidence == "repinned" for file in files)
    builder = get_builder(build.builder)
    context = BuildContext(given, build.at(request.source.id).settings, request.progress)
    with recorder.scratch_file() as output:
        try:
            written = write(builder, context, output, task=f"Building {dataset.name} {build.name}")
        except FormatError as error:
            return [request.finding("not-built", f"was not built: {error}", build.path)]
        for require_unedited in checks:
            require_unedited()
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
                settings=dict(context.settings),
                inputs={role: held.table.file_sha256 for role, held in inputs.items()},
                layouts={role: held.table.layout for role, held in inputs.items()},
                oddities=context.oddities,
            ),
        )
        if not has_repin:
            table = with_warning(table, miscount(dataset, table))
        made = Candidate(RemoteFile(build.path, "", role="built"), output, written.sha256, written.bytes)
        recorder.keep(Verified(made, "built", [table]))
    return []
