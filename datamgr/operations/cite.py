"""`cite`: what to cite, parents included, and a statement of exactly which data was used."""

from collections.abc import Sequence

from datamgr.catalog.base import Result
from datamgr.catalog.citing import as_bibtex, as_text
from datamgr.catalog.recipe import Citation
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.dataset import Dataset
from datamgr.workspace.listing import listing_digest

_MOST_NAMED = 12


class Citations(Result):
    citations: list[Citation]
    bibtex: str
    text: str
    statement: str  # a paragraph for each dataset


def cite(workspace: Workspace, names: Sequence[str]) -> Citations:
    datasets = list({dataset.ref: dataset for dataset in map(workspace.dataset, names)}.values())
    works: dict[str, Citation] = {}
    for dataset in datasets:
        ancestors = (workspace.catalog.recipes.get(link.dataset) for link in dataset.lineage[1:])
        for recipe in filter(None, [dataset.recipe, *ancestors]):
            for work in recipe.citations:
                works.setdefault(work.key, work)
    return Citations(
        citations=list(works.values()),
        bibtex="\n\n".join(map(as_bibtex, works.values())),
        text="\n".join(map(as_text, works.values())),
        statement="\n\n".join(_statement(workspace, dataset) for dataset in datasets),
    )


def _statement(workspace: Workspace, dataset: Dataset) -> str:
    recipe, holding = dataset.recipe, dataset.holding
    subject = f"{recipe.title or recipe.name}, version {recipe.version}"
    files = list(workspace.store.files.of(dataset.ref))
    data = [file for file in files if file.role == "data"]
    if holding is None or not data:
        return f"{subject}, is not held here, so its access date, rows and hash cannot be stated."

    days = sorted({file.accessed_at[:10] for file in files if file.role in ("data", "page")})
    when = f"on {days[0]}" if len(days) == 1 else f"between {days[0]} and {days[-1]}"
    source = next(source for source in holding.recipe.sources if source.id == holding.source)
    mirror = "" if source.role == "official" else f" from a mirror, {source.address}"
    how = "accessed" if holding.origin == "fetched" else "recorded from a copy already held"
    revision = f" (revision {holding.revision})" if holding.revision else ""
    sentences = [f"We used {subject}, {how}{mirror}{revision} {when}."]
    if holding.extent:
        sentences.append(f"We held {holding.extent}.")

    tables = dataset.in_recipe_order(workspace.store.tables.all(dataset.ref))
    tables = [table for table in tables if table.rows is not None]
    if 0 < len(tables) <= _MOST_NAMED and not dataset.names_are_sensitive:
        sentences.append(f"Rows: {'; '.join(f'{table.name} {table.rows:,}' for table in tables)}.")
    elif tables:
        sentences.append(f"It has {counted(holding.rows or 0, 'row')} in {counted(len(tables), 'table')}.")
    if len(data) <= _MOST_NAMED and not dataset.names_are_sensitive:
        sentences.append(f"SHA-256: {'; '.join(f'{file.path} {file.sha256}' for file in data)}.")
    else:
        digest = listing_digest((file.path, file.sha256) for file in data)
        sentences.append(
            f"The sorted sha256sum listing of its {counted(len(data), 'file')} has SHA-256 {digest}."
        )
    if holding.repins:
        sentences.append("This copy deviates from the reference hashes or counts.")
    return " ".join(sentences)
