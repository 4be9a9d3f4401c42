"""`cite`: what to cite, parents included, and a statement of exactly which data was used."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path

from datamgr.catalog.attestations import Basis
from datamgr.catalog.base import Result
from datamgr.catalog.catalog import matching, shipped_catalog
from datamgr.catalog.lockfile import Lock, LockedDataset
from datamgr.catalog.recipe import Citation, Parent, Recipe, as_bibtex, as_text
from datamgr.catalog.terms import Link
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.lockfiles.held import departs
from datamgr.paths import expanded
from datamgr.store.files import listing_digest
from datamgr.store.runs import Read, Run, Sent, TableRead, recorded_runs
from datamgr.terms.gate import ONLINE
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.versions import choose, lock_at

_MOST_NAMED = 12
_DEVIATES = "This copy deviates from the reference hashes or counts."


class Citations(Result):
    citations: list[Citation]
    bibtex: str
    text: str
    statement: str  # a paragraph for each dataset, and for each parent's copy
    warnings: list[str] = []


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
    return bibliography.result(bibliography.statements.values())


def cite_run(workspace: Workspace, run_id: str) -> Citations:
    """What a run read, with a paragraph for it and for each earlier run that made some of that."""
    runs = recorded_runs(workspace.store.log)
    if not (steps := [run for run in runs if run.id == run_id.lower()]):
        raise UsageError(f"No run has the id {run_id!r}. `datamgr runs` lists them.")
    makers = {ref: run for run in runs for ref in run.outputs}
    for step in steps:  # which grows
        steps += [makers[ref] for ref in step.datasets if ref in makers and makers[ref] not in steps]
    bibliography, known = _Bibliography(workspace), {}
    for ref in dict.fromkeys(ref for step in steps for ref in step.datasets):
        try:
            known[ref] = workspace.dataset(ref)
        except UsageError:
            bibliography.warnings.append(f"{ref}: its recipe is gone, and with it its terms and citations.")
        else:
            bibliography.add(ref, None, used=True)
    return bibliography.result(_run_statement(workspace, step, known) for step in steps)


class _Bibliography:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._cited: set[str] = set()
        self._works: dict[str, Citation] = {}  # by key
        self.statements: dict[str, str] = {}
        self.warnings: list[str] = []

    def add(self, name: str, lock: Lock | None, used: bool) -> None:
        """A parent that is not `used` may only pass on its terms, and is stated if it is held or locked."""
        entries = {entry.ref.lower(): entry for entry in lock.datasets} if lock else {}
        carried = {recipe.ref: recipe for recipe in lock.recipes} if lock else {}
        known = [*self._workspace.catalog.recipes, *self._workspace.store.holdings.datasets()]
        only_in_lock = matching(name, carried) and not matching(name, known)
        dataset = None if only_in_lock else self._workspace.dataset(name)
        recipe = dataset.recipe if dataset else carried[matching(name, carried)[-1]]
        entry = entries.get(recipe.ref.lower())
        if recipe.ref not in self.statements and (used or entry or (dataset and dataset.holding)):
            self.statements[recipe.ref] = self._statement(recipe, dataset, entry)
        if recipe.ref in self._cited:
            return
        self._cited.add(recipe.ref)
        self._cite(recipe, dataset.lineage[1:] if dataset else [])
        for parent in recipe.parents:
            ref = _version_of(parent, dataset, entries)
            if matching(ref, [*known, *carried]):
                self.add(ref, lock, used=bool(parent.needs))

    def result(self, paragraphs: Iterable[str]) -> Citations:
        works = list(self._works.values())
        return Citations(
            citations=works,
            bibtex="\n\n".join(map(as_bibtex, works)),
            text="\n".join(map(as_text, works)),
            statement="\n\n".join(paragraphs),
            warnings=list(dict.fromkeys(self.warnings)),
        )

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
            elif self._works.setdefault(work.key, work).version != work.version:
                # Two versions of one dataset may be cited under one key.
                key = f"{work.key}-{''.join(filter(str.isalnum, work.version or ''))}"
                self._works.setdefault(key, work.model_copy(update={"key": key}))

    def _statement(self, recipe: Recipe, dataset: Dataset | None, entry: LockedDataset | None) -> str:
        subject = f"{recipe.title or recipe.name}, version {recipe.version}"
        if entry and not (dataset and dataset.holding and not departs(self._workspace, dataset, entry)):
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


# The statement of a run comes from its record, so it holds even after the data has been removed.


def _run_statement(workspace: Workspace, run: Run, known: Mapping[str, Dataset]) -> str:
    commit = f" at commit {run.commit[:12]}" if run.commit else ""
    made = f" to make {', '.join(map(_in_words, run.outputs))}" if run.outputs else ""
    sentences = [f"On {run.started_at.date()} we ran {run.command}{commit}{made}."]
    if run.base_models:
        sentences.append(f"Base model: {', '.join(m.replace('@', ', revision ') for m in run.base_models)}.")
    for read in run.reads:
        sentences += _data(workspace, run, read, known.get(read.dataset))
    if not run.reads:
        sentences.append("It was not seen to read any dataset.")
    sentences += _services(workspace, run)
    if not run.watched:
        sentences.append("The run was not watched, so what native code read or sent is not known.")
    if not run.finished:
        sentences.append("Its record is unfinished, so it may have read and sent more.")
    return " ".join(sentences)


def _data(workspace: Workspace, run: Run, read: Read, dataset: Dataset | None) -> Iterator[str]:
    subject = _in_words(read.dataset, dataset.recipe.title if dataset else None)
    if read.tables:
        yield f"It read from {subject}: {'; '.join(map(_table, read.tables))}."
        if not read.only_tables:
            yield "It may have read other parts of it too."
    else:
        yield (
            f"It used {subject}, but which tables is not known. The sorted sha256sum listing of the files "
            f"held has SHA-256 {read.listing_sha256}."
        )
    if dataset and dataset.holding and dataset.holding.repins:
        yield _DEVIATES
    yield f"Terms: {'; '.join(t.title for t in dataset.terms) if dataset else 'no longer in the catalog'}."
    for ref in (read.dataset, *read.ancestors):
        # The one in force then, and not a renewal.
        given = [one for one in workspace.store.acceptances.all(ref) if one.at <= (run.ended_at or one.at)]
        if given and given[-1].reference:
            yield f"Agreement reference for {ref.partition('@')[0]}: {given[-1].reference}."


def _table(table: TableRead) -> str:
    facts = [
        "rows not counted" if table.rows is None else counted(table.rows, "row"),
        table.builder and f"made by datamgr's {table.builder}",
        f"SHA-256 {table.sha256}",
    ]
    return f"{table.name or 'a table'} ({', '.join(filter(None, facts))})"


def _services(workspace: Workspace, run: Run) -> Iterator[str]:
    sent = [one for one in run.sent if one.passage != "refused"]
    for one in sent:
        yield f"{one.host} received data of {_in_words(one.dataset)}, {_permission(workspace, one)}."
    called = [host for host in run.hosts if host.passed]
    if inside := [host.host for host in called if host.internal]:
        yield f"It called {', '.join(inside)}, taken as internal and not checked."
    # Open data is not looked for, so nothing is claimed of it.
    if outside := [h.host for h in called if not h.internal and h.host not in {one.host for one in sent}]:
        yield f"It called {', '.join(outside)}, which may have received data that is not guarded."
    if unchecked := [host for host in outside if host in run.unchecked]:
        yield f"Requests to {', '.join(unchecked)} could not all be checked."
    if run.finished and not called and not sent:
        yield "No request to a service was seen to pass."


def _permission(workspace: Workspace, sent: Sent) -> str:
    if sent.passage == "public":
        return "as public data, with no written permission"
    permissions = dict.fromkeys(
        f"{basis.grantor} (recorded on {basis.at.date()})"
        for ref in (sent.dataset, *sent.ancestors)
        for basis in workspace.store.bases.all(ref)
        if basis.use == ONLINE and basis.covers(sent.host) and _was_in_force(basis, sent.at)
    )
    return " from ".join(filter(None, ["under a written permission", " and ".join(permissions)]))


def _was_in_force(basis: Basis, moment: datetime) -> bool:
    if ended := basis.withdrawn:
        return basis.at <= moment <= ended.at and moment.date() <= (ended.was_until or date.max)
    return basis.at <= moment and not basis.expired(moment.date())


def _in_words(ref: str, title: str | None = None) -> str:
    name, _, version = ref.partition("@")
    return f"{title or name}, version {version}"
