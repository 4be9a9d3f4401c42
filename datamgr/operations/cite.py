"""`cite`: what to cite, parents included, and a statement of exactly which data was used."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pydantic import Field

from datamgr.catalog.base import Result
from datamgr.catalog.catalog import matching, shipped_catalog
from datamgr.catalog.lineage import Link
from datamgr.catalog.lockfile import Lock, LockedDataset
from datamgr.catalog.recipe import Citation, Parent, Recipe, as_bibtex, as_text
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.operations.run_statement import run_statement, with_earlier_steps
from datamgr.paths import expanded
from datamgr.store.runs import recorded_runs
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.listing import listing_digest
from datamgr.workspace.versions import choose, departs, lock_at

_MOST_NAMED = 12
_DEVIATES = "This copy deviates from the reference hashes or counts."


class Citations(Result):
    citations: list[Citation]
    bibtex: str
    text: str
    statement: str  # a paragraph for each dataset, and for each parent's copy
    warnings: list[str] = Field(default_factory=list)


def cite(workspace: Workspace, names: Sequence[str], lock_file: Path | None = None) -> Citations:
    """With `lock_file` and no names, everything that it locks."""
    lock_file = lock_file and expanded(lock_file)
    if lock_file and not names:
        names = [entry.ref for entry in lock_at(lock_file).datasets]
    bibliography = _Bibliography(workspace)
    choices = [choose(workspace, name, lock_file) for name in names]
    for name, choice in zip(names, choices, strict=True):
        if lock_file and choice.entry is None:
            raise UsageError(f"{lock_file} does not name {name}.")
        bibliography.warnings += choice.warnings
        bibliography.add(choice.name, choice.lock, used=True)
    return _citations(bibliography, bibliography.statements.values())


def cite_run(workspace: Workspace, run_id: str) -> Citations:
    """What a run read, with a paragraph for it and for each earlier run that made some of that."""
    steps = with_earlier_steps(recorded_runs(workspace.store.log), run_id)
    bibliography, known = _Bibliography(workspace), {}
    for ref in dict.fromkeys(ref for step in steps for ref in step.datasets):
        try:
            known[ref] = workspace.dataset(ref)
        except UsageError:
            bibliography.warnings.append(f"{ref}: its recipe is gone, and with it its terms and citations.")
        else:
            bibliography.add(ref, None, used=True)
    return _citations(bibliography, [run_statement(workspace, step, known) for step in steps])


def _citations(bibliography: "_Bibliography", paragraphs: Iterable[str]) -> Citations:
    works = _with_distinct_keys(bibliography.works)
    return Citations(
        citations=works,
        bibtex="\n\n".join(map(as_bibtex, works)),
        text="\n".join(map(as_text, works)),
        statement="\n\n".join(paragraphs),
        warnings=list(dict.fromkeys(bibliography.warnings)),
    )


class _Bibliography:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._cited: set[str] = set()
        self.works: list[Citation] = []
        self.statements: dict[str, str] = {}
        self.warnings: list[str] = []

    def add(self, name: str, lock: Lock | None, used: bool) -> None:
        """A parent that is not `used` may only pass on its terms, and is stated if it is held or locked."""
        entries = {entry.ref.lower(): entry for entry in lock.datasets} if lock else {}
        recipe, dataset = self._look_up(name, lock)
        entry = entries.get(recipe.ref.lower())
        if recipe.ref not in self.statements and (used or entry or (dataset and dataset.holding)):
            self.statements[recipe.ref] = self._statement(recipe, dataset, entry)
        if recipe.ref in self._cited:
            return
        self._cited.add(recipe.ref)
        links = dataset.lineage[1:] if dataset else []
        self._cite(recipe, links)
        for parent in recipe.parents:
            ref = _version_of(parent, dataset, entries)
            if matching(ref, [*self._known(), *(one.ref for one in (lock.recipes if lock else ()))]):
                self.add(ref, lock, used=bool(parent.needs))

    def _known(self) -> list[str]:
        return [*self._workspace.catalog.recipes, *self._workspace.store.holdings.datasets()]

    def _look_up(self, name: str, lock: Lock | None) -> tuple[Recipe, Dataset | None]:
        in_lock = {recipe.ref: recipe for recipe in lock.recipes} if lock else {}
        if (refs := matching(name, in_lock)) and not matching(name, self._known()):
            return in_lock[refs[-1]], None
        dataset = self._workspace.dataset(name)
        return dataset.recipe, dataset

    def _cite(self, recipe: Recipe, links: list[Link]) -> None:
        """Its own works, and those of shipped data that it is made of. Its parents cite their own."""
        recipes = self._workspace.catalog.recipes
        parents = {parent.name.lower() for parent in recipe.parents}
        sources, reached = [recipe], {recipe.ref}
        for link in links:
            declared = link.via == "parent" and link.dataset.partition("@")[0].lower() in parents
            if link.child in reached and not declared and (original := recipes.get(link.dataset)):
                sources.append(original)
                reached.add(original.ref)
        others = _other_versions(recipe, links)
        for work in (work for source in sources for work in source.citations):
            if work.version and (work.version, work.doi) in others:
                self.warnings.append(
                    f"{recipe.ref}: the citation of version {work.version} is left out. Take this version's "
                    "from its publisher, and put it under `citations` in the recipe."
                )
            else:
                self.works.append(work)

    def _statement(self, recipe: Recipe, dataset: Dataset | None, entry: LockedDataset | None) -> str:
        subject = f"{recipe.title or recipe.name}, version {recipe.version}"
        if entry and not (dataset and dataset.holding and not departs(self._workspace, entry)):
            why = "the copy that is held is not the locked one" if dataset and dataset.holding else "not held"
            self.warnings.append(f"{recipe.ref}: {why}, so its statement is the lock file's, with no date.")
            return _locked_statement(subject, entry)
        assert dataset is not None
        return _held_statement(self._workspace, subject, dataset)


def _version_of(parent: Parent, child: Dataset | None, locked: Iterable[str]) -> str:
    """Where the recipe leaves it open: the one that the child was obtained with, and not today's newest."""
    links = child.holding.lineage if child and child.holding else []
    recorded = [link.dataset for link in links if link.via == "parent"]
    in_catalog = [link.dataset for link in (child.lineage if child else ()) if link.via == "parent"]
    for refs in (locked, recorded, in_catalog):
        if found := matching(parent.ref, refs):
            return found[-1]
    return parent.ref


def _other_versions(recipe: Recipe, links: list[Link]) -> set[tuple[str, str | None]]:
    """The version and DOI of each shipped citation of the same project in another version."""
    shipped = shipped_catalog().recipes
    refs = [link.dataset for link in links if link.via == "source" and link.child == recipe.ref]
    addresses = [source.address for source in recipe.sources]
    addresses += [url for source in recipe.sources for url, _ in source.addresses()]
    versions = {recipe.version, *(part for address in addresses for part in address.split("/"))}
    return {
        (work.version, work.doi)
        for ref in (*refs, *matching(recipe.name, shipped))
        for work in shipped[ref].citations
        if work.version and work.version == shipped[ref].version and work.version not in versions
    }


def _with_distinct_keys(works: list[Citation]) -> list[Citation]:
    """Two versions of one dataset may be cited under one key."""
    kept: dict[str, Citation] = {}
    for work in works:
        if kept.setdefault(work.key, work).version != work.version:
            key = f"{work.key}-{''.join(filter(str.isalnum, work.version or ''))}"
            kept.setdefault(key, work.model_copy(update={"key": key}))
    return list(kept.values())


def _held_statement(workspace: Workspace, subject: str, dataset: Dataset) -> str:
    holding = dataset.holding
    files = list(workspace.store.files.of(dataset.ref))
    data = [(file.path, file.sha256) for file in files if file.role == "data"]
    if holding is None or not data:
        return f"{subject}, is not held here, so its access date, rows and hash cannot be stated."

    days = sorted({file.accessed_at[:10] for file in files if file.role in ("data", "page")})
    when = f"on {days[0]}" if len(days) == 1 else f"between {days[0]} and {days[-1]}"
    source = next(source for source in holding.recipe.sources if source.id == holding.source)
    mirror = "" if source.role == "official" else f" from a mirror, {source.address}"
    how = "accessed" if holding.origin == "fetched" else "recorded from a copy already held"
    revision = f" (revision {holding.revision})" if holding.revision else ""
    sentences = [f"We used {subject}, {how}{mirror}{revision} {when}."]
    if holding.made:
        parents = ", ".join(f"{parent.name} (version {parent.version})" for parent in holding.recipe.parents)
        sentences = [f"We made {subject}, {when}{f', from {parents}' if parents else ''}."]
    if holding.extent:
        sentences.append(f"We held {holding.extent}.")
    tables = dataset.in_recipe_order(workspace.store.tables.all(dataset.ref))
    rows = {table.name: table.rows for table in tables if table.rows is not None}
    sentences += _contents(rows, holding.rows or 0, data, named=not dataset.names_are_sensitive)
    if holding.repins:
        sentences.append(_DEVIATES)
    return " ".join(sentences)


def _locked_statement(subject: str, entry: LockedDataset) -> str:
    mirror = "" if entry.source_role == "official" else f", from a mirror, {entry.address or entry.source}"
    revision = f" (revision {entry.revision})" if entry.revision else ""
    part = "part of " if entry.include or entry.unnamed_part else ""
    sentences = [f"We used {part}{subject}{mirror}{revision}."]
    rows = {table.name: table.rows for table in entry.tables if table.rows is not None}
    total = sum(table.rows or 0 for table in entry.tables if not table.builder)
    data = [(file.path, file.sha256) for file in entry.files if file.role == "data"]
    sentences += _contents(rows, total, data, named=True)
    if entry.listing:
        sentences.append(_listed(entry.listing.files, entry.listing.sha256))
    if entry.repins:
        sentences.append(_DEVIATES)
    return " ".join(sentences)


def _contents(rows: dict[str, int], total: int, data: list[tuple[str, str]], named: bool) -> Iterator[str]:
    if named and 0 < len(rows) <= _MOST_NAMED:
        yield f"Rows: {'; '.join(f'{name} {count:,}' for name, count in rows.items())}."
    elif rows:
        yield f"It has {counted(total, 'row')} in {counted(len(rows), 'table')}."
    if named and 0 < len(data) <= _MOST_NAMED:
        yield f"SHA-256: {'; '.join(map(' '.join, data))}."
    elif data:
        yield _listed(len(data), listing_digest(data))


def _listed(files: int, digest: str) -> str:
    return f"The sorted sha256sum listing of its {counted(files, 'file')} has SHA-256 {digest}."
