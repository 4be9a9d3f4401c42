"""Making the tables that a recipe derives from others."""

from pathlib import Path

from datamgr.builders.interface import Input, Job
from datamgr.builders.registry import get_builder
from datamgr.builders.writing import write
from datamgr.catalog.tables import Build, Layout
from datamgr.formats import FormatError
from datamgr.operations.fetch.intake import Intake
from datamgr.store.files import FileRecord
from datamgr.store.holdings import BuildRecord, TableRecord
from datamgr.store.log import timestamp
from datamgr.workspace.findings import Finding
from datamgr.workspace.gate import acceptance_problem
from datamgr.workspace.integrity import read_every_byte
from datamgr.workspace.staleness import HeldTable, held_inputs, lacking, why_stale
from datamgr.workspace.tables import miscount, warned


def build_tables(intake: Intake) -> None:
    """Whatever is not built, stale or damaged, in the recipe's order."""
    for build in intake.dataset.recipe.builds:
        dataset = intake.current()
        inputs = held_inputs(intake.workspace, dataset, build)
        if absent := lacking(build, inputs):
            intake.warnings.append(f"table {build.name} was not built: it needs {', '.join(absent)}.")
        elif build.path in intake.damaged or why_stale(intake.workspace, dataset, build, inputs):
            if problem := _unfit_input(intake, inputs):
                intake.findings.append(Finding.about(dataset, "not-built", problem, build.path))
            else:
                _build(intake, build, inputs)


def _unfit_input(intake: Intake, inputs: dict[str, HeldTable]) -> str | None:
    """The record names each input by its hash, so the bytes that are read must have that hash."""
    for owner, table in inputs.values():
        file = intake.workspace.store.files.get(owner.ref, table.file)
        if problem := acceptance_problem(intake.workspace, owner):
            return f"was not built from {owner.name}: {problem}."
        if file is None or read_every_byte(owner, [file], intake.progress, total=file.bytes).damaged:
            return f"was not built, because {table.file} of {owner.name} is missing or has changed."
    return None


def _build(intake: Intake, build: Build, inputs: dict[str, HeldTable]) -> None:
    dataset, store = intake.dataset, intake.workspace.store
    builder = get_builder(build.builder)
    files = {role: store.files.get(owner.ref, table.file) for role, (owner, table) in inputs.items()}
    given = {
        r: Input(Path(inputs[r].dataset.locate(f)), inputs[r].table.layout) for r, f in files.items() if f
    }
    job = Job(given, build.settings, intake.progress)
    with intake.scratch() as folder:
        output = folder / "built"
        try:
            written = write(builder, job, output, task=f"Building {dataset.name} {build.name}")
        except FormatError as error:
            intake.findings.append(Finding.about(dataset, "not-built", f"was not built: {error}", build.path))
            return
        mtime_ns = intake.move_in(output, build.path, written.sha256)
    hashes = {role: held.table.file_sha256 for role, held in inputs.items()}
    table = TableRecord(
        name=build.name,
        file=build.path,
        file_sha256=written.sha256,
        layout=Layout(format="jsonl"),
        rows=written.rows,
        build=BuildRecord(
            builder=builder.name,
            version=builder.version,
            settings=build.settings,
            inputs=hashes,
            layouts={role: held.table.layout for role, held in inputs.items()},
            oddities=job.oddities,
        ),
    )
    if not any(file and file.evidence == "repinned" for file in files.values()):
        table = warned(table, miscount(dataset, table))
    intake.record(
        FileRecord(build.path, "built", written.bytes, written.sha256, mtime_ns, timestamp(), "built"),
        [table],
    )
    intake.flush()
    intake.built.append(build.name)
