"""`show`: one dataset in full."""

from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from datamgr.catalog.attestations import Acceptance, Basis
from datamgr.catalog.base import Result
from datamgr.catalog.origins import Role
from datamgr.catalog.pins import Evidence, FilePin
from datamgr.catalog.recipe import Citation, Stated
from datamgr.catalog.terms import USES, Link, Use
from datamgr.catalog.verdicts import Decision, evaluation_parts
from datamgr.dataset import Dataset
from datamgr.jama.summary import JournalSummary, summarise
from datamgr.operations.overview import DatasetSummary, summary_of
from datamgr.store.files import FileRole, HashEvidence
from datamgr.store.holdings import AccountStanding, BuildRecord, Document, Made, Repin, Schema, TableRecord
from datamgr.store.runs import Reach, Run, reach, recorded_runs
from datamgr.tables.files import declared_types
from datamgr.tables.staleness import stale_builds
from datamgr.terms.gate import decision
from datamgr.workspace import Workspace

_MOST_RUNS = 20


# These two are far smaller than models, and there can be hundreds of thousands of each.
@dataclass(frozen=True, slots=True)
class FileView:
    path: str
    role: FileRole
    bytes: int
    sha256: str
    evidence: HashEvidence
    url: str | None
    requested_url: str | None
    accessed_at: str


@dataclass(frozen=True, slots=True)
class TableView:
    name: str
    file: str
    rows: int | None = None
    blank_rows: int = 0
    sha256: str | None = None  # of its file
    expected_rows: int | None = None
    expected_evidence: Evidence | None = None
    evaluation_only: bool = False
    build: BuildRecord | None = None
    stale: str | None = None
    warnings: list[str] = field(default_factory=list)
    columns: list[dict[str, str]] | None = None  # each one's name and type; None where they are not on record
    columns_omitted: int = 0
    types_from_rows: int | None = None  # where only the first rows were looked at


class SourceView(Result):
    id: str
    kind: str
    role: Role
    address: str
    held: bool
    compared: str | None = None  # what the latest `diff` found, and when


class Details(DatasetSummary):
    description: str
    homepage: str | None
    notes: list[str]
    folder: str | None
    origin: str | None  # fetched, or supplied by the user: adopted or local
    obtained_at: datetime | None
    revision: str | None
    include: list[str] | None
    default_include: list[str] = []
    recipe_sha256: str
    stated: Stated | None = None  # by the source, when it was added
    drawn_from: list[str] = []  # the recipe's `origin`
    declared_licence: str | None  # by the source that it came from
    licence_conflict: bool
    file_count: int
    files: list[FileView]
    expected_files: list[FilePin]
    table_count: int = 0
    tables: list[TableView]  # those held; for a dataset that is not held, those expected
    sources: list[SourceView]
    lineage: list[Link]
    permissions: dict[Use, Decision]
    acceptances: list[Acceptance]  # the owner's
    account_acceptances: list[Acceptance] = []  # colleagues'
    account_standing: AccountStanding | None = None  # as PhysioNet last showed it
    bases: list[Basis]
    repins: list[Repin]
    documents: list[Document]
    citations: list[Citation]
    journal: JournalSummary | None = None
    made: Made | None = None
    derived: list[str] = []  # held, and made from it
    reached: Reach | None = None
    runs: list[Run] = []  # the latest that concern it


def show(workspace: Workspace, name: str, *, most: int | None = None) -> Details:
    """With `most`, at most that many files and tables are read. Built tables are always included."""
    dataset = workspace.dataset(name)
    store, recipe, holding = workspace.store, dataset.recipe, dataset.holding
    source_id = holding.source if holding else recipe.official.id
    files = store.files.of(dataset.ref) if most is None else store.files.page(dataset.ref, limit=most)
    compared = {
        event.detail.get("source"): f"{event.at[:10]}: {event.summary}"
        for event in store.log.events(datasets=[dataset.ref], action="diff")
        if event.outcome in ("ok", "finding")
    }
    runs = [run for run in recorded_runs(store.log) if dataset.ref in run.lineage]
    tables = _tables(workspace, dataset, most)
    return Details(
        **dict(summary_of(workspace, dataset)),
        description=recipe.description,
        homepage=recipe.homepage,
        notes=recipe.notes,
        default_include=recipe.default_include,
        stated=recipe.stated,
        account_standing=next(reversed(store.standings.all(dataset.ref)), None),
        drawn_from=recipe.origin,
        folder=str(dataset.folder) if holding else None,
        **dataset.held_facts("origin", "obtained_at", "revision", "include", "declared_licence"),
        recipe_sha256=holding.recipe_sha256 if holding else recipe.sha256,
        licence_conflict=bool(holding and holding.licence_conflict),
        file_count=holding.files if holding else 0,
        files=[
            FileView(f.path, f.role, f.bytes, f.sha256, f.evidence, f.url, f.requested_url, f.accessed_at)
            for f in files
        ],
        expected_files=list(islice(dataset.pins.files_at(source_id).values(), most)),
        table_count=store.tables.count(dataset.ref) if holding else len(tables),
        tables=tables,
        sources=[
            SourceView(
                id=s.id,
                kind=s.kind,
                role=s.role,
                address=(dataset.links_are_public and s.link) or s.address,
                held=bool(holding) and s.id == source_id,
                compared=compared.get(s.id),
            )
            for s in recipe.sources
        ],
        lineage=dataset.binding,
        permissions={use: decision(workspace, dataset, use) for use in USES},
        acceptances=store.acceptances.all(dataset.ref),
        account_acceptances=store.colleagues.all(dataset.ref),
        bases=[one.within(dataset.terms) for one in store.bases.all(dataset.ref)],
        repins=[repin for repin in store.repins.all(dataset.ref) if repin.source == source_id],
        documents=store.documents.all(dataset.ref),
        citations=recipe.citations,
        journal=summarise(workspace, dataset),
        made=dataset.made,
        derived=workspace.derived_from(dataset),
        reached=reach(runs, [dataset.ref]),
        runs=runs[-_MOST_RUNS:],
    )


def _tables(workspace: Workspace, dataset: Dataset, most: int | None) -> list[TableView]:
    recipe, stale = dataset.recipe, stale_builds(workspace, dataset)
    all_tested = any(link.evaluation_only for link in dataset.binding)
    tested = set(evaluation_parts(dataset.binding))

    def view(name: str, file: str, held: TableRecord | None) -> TableView:
        pin, schema = dataset.pins.table(name), held.schema if held else None
        return TableView(
            name=name,
            file=file,
            rows=held.rows if held else None,
            blank_rows=held.blank_rows if held else 0,
            sha256=held.file_sha256 if held else None,
            build=held.build if held else None,
            warnings=held.warnings if held else [],
            expected_rows=pin.rows if pin else None,
            expected_evidence=pin.evidence if pin else None,
            evaluation_only=all_tested or name in tested or file in tested,
            stale=stale.get(name),
            columns=_columns(schema, declared_types(dataset, held)) if held and schema else None,
            columns_omitted=schema.omitted if schema else 0,
            types_from_rows=schema.first_rows if schema else None,
        )

    if dataset.holding:
        records = workspace.store.tables
        built = filter(None, (records.get(dataset.ref, build.name) for build in recipe.builds))
        held = {table.name: table for table in (*records.all(dataset.ref, limit=most), *built)}
        return [view(table.name, table.file, table) for table in dataset.in_recipe_order([*held.values()])]
    expected = [(t.name, t.file) for t in recipe.tables] + [(b.name, b.path) for b in recipe.builds]
    return [view(name, file, None) for name, file in expected]


def _columns(schema: Schema, declared: dict[str, str]) -> list[dict[str, str]]:
    """A recipe's types are not on record, since they can change while the table does not."""
    types = schema.types
    if declared:
        from datamgr.formats.rows import fold  # which loads the readers

        stated = {fold(name): kind for name, kind in declared.items()}
        types = {name: stated.get(fold(name), kind) for name, kind in types.items()}
    return [{"name": name, "type": kind} for name, kind in types.items()]
