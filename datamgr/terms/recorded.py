"""What bound a copy when it came binds it still: no edit of a recipe or of terms frees held data."""

from collections.abc import Callable, Iterable

from datamgr.catalog.catalog import Catalog, shipped_catalog
from datamgr.catalog.lineage import Link, with_derived
from datamgr.catalog.names import is_reserved
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.tables import Table
from datamgr.catalog.terms import USES, VERDICTS, Clause, Permissions, Terms
from datamgr.store.holdings import Evidence, Holding

_AS_RECORDED = " So it read when this copy was obtained, and a later edit does not free the copy."


def still_bound(catalog: Catalog, lineage: list[Link], holdings: Iterable[Holding]) -> list[Link]:
    """`holdings` are those of the dataset and its ancestors."""
    links = list(lineage)
    for holding in holdings:
        for then in holding.lineage:
            if then.dataset == holding.dataset:
                then = _as_named_now(then, holding.recipe, catalog.recipes.get(holding.dataset))
                if holding.dataset != lineage[0].dataset:
                    child = next(link.child for link in lineage if link.dataset == holding.dataset)
                    then = then.model_copy(update={"via": "parent", "child": child})
            place = next((n for n, link in enumerate(links) if _same(link, then)), None)
            if place is not None:
                links[place] = _no_looser(links[place], then)
            else:
                then = with_current_terms(catalog, then)
                links.append(then.model_copy(update={"via": "recorded"}) if then.via == "own" else then)
    return links


def with_evidence(catalog: Catalog, lineage: list[Link], of: Callable[[str], list[Evidence]]) -> list[Link]:
    """What was found out about a dataset or an ancestor before any copy came."""
    links = list(lineage)
    for link in (link for link in lineage if link.via in ("own", "parent")):
        recipe = catalog.recipes.get(link.dataset)
        for found in of(link.dataset):
            new = with_current_terms(catalog, found.link)
            if link.via == "parent":
                new = new.model_copy(update={"via": "parent", "child": link.child})
            if recipe and recipe.official.address == found.address and not any(_same(k, new) for k in links):
                links.append(new)
    return links


def without_new_acceptances(links: list[Link], holding: Holding, recipe: Recipe) -> list[Link]:
    """A recipe that was shipped after a copy came lends it its verdicts, and asks nobody to accept again."""
    asked = {link.dataset for link in holding.lineage if link.terms.needs_acceptance}
    since: set[str | None] = set()

    def as_it_binds(link: Link) -> Link:
        recognised = link.via in ("source", "content") and not is_reserved(link.dataset)
        if not ((recognised and link.dataset in shipped_catalog().recipes) or link.child in since):
            return link
        since.add(link.dataset if link.dataset != recipe.ref else "")
        # An edited recipe may name other data than the copy that came.
        if not link.terms.needs_acceptance or link.dataset in asked or holding.recipe_sha256 != recipe.sha256:
            return link
        return link.model_copy(update={"terms": link.terms.model_copy(update={"needs_acceptance": False})})

    return list(map(as_it_binds, links))


def with_current_terms(catalog: Catalog, link: Link) -> Link:
    now = catalog.terms.get(link.terms.id.lower(), link.terms)
    shipped = shipped_catalog().terms.get(now.id.lower())
    if shipped and shipped.needs_acceptance and not link.terms.needs_acceptance:
        now = now.model_copy(update={"needs_acceptance": False})  # they were found after the copy came
    return link.model_copy(update={"terms": _stricter(now, link.terms)})


def _same(now: Link, then: Link) -> bool:
    # An ancestor that is now known only by its source or bytes must stay a parent, to lapse with.
    return (now.dataset, now.terms.id) == (then.dataset, then.terms.id) and (
        then.via != "parent" or now.via == "parent"
    )


def _no_looser(now: Link, then: Link) -> Link:
    if now == then:
        return now
    changes = {
        "terms": _stricter(now.terms, then.terms),
        "evaluation_only": now.evaluation_only or then.evaluation_only,
    }
    # A parent's tables go by its own names, and those of any other link by the child's.
    if (now.via == "parent") == (then.via == "parent"):
        for marks in ("evaluation_tables", "evaluation_files"):
            changes[marks] = _both(getattr(now, marks), getattr(then, marks))
    return now.model_copy(update=changes)


def _stricter(now: Terms, then: Terms) -> Terms:
    """The version stays today's, so that an edit which frees nothing voids no acceptance either."""
    if now == then:
        return now
    # A shipped condition may be reworded, and would then be given twice.
    shipped = now.id.lower() in shipped_catalog().terms
    clauses = {use: _stricter_clause(now.clause(use), then.clause(use), shipped) for use in USES}
    flags = ("needs_acceptance", "needs_reference", "unchanged_only")
    changes = {flag: getattr(now, flag) or getattr(then, flag) for flag in flags}
    return now.model_copy(update={**changes, "permissions": Permissions.model_validate(clauses)})


def _stricter_clause(now: Clause, then: Clause, shipped: bool) -> Clause:
    if VERDICTS.index(then.verdict) > VERDICTS.index(now.verdict):
        return then.model_copy(update={"reason": then.reason.removesuffix(_AS_RECORDED) + _AS_RECORDED})
    return now if shipped else now.model_copy(update={"conditions": _both(now.conditions, then.conditions)})


def _as_named_now(link: Link, then: Recipe, now: Recipe | None) -> Link:
    """A test split is its rows, whatever its table is called today."""
    if now is None or not link.evaluation_tables or now.all_tables == then.all_tables:
        return link
    tables, files = list(link.evaluation_tables), list(link.evaluation_files)
    known = {(table.name, _rows_of(table)) for table in then.tables}
    for tested in (table for table in then.tables if table.name in link.evaluation_tables):
        same_file = [table for table in now.tables if table.file == tested.file]
        tables += [table.name for table in same_file if (table.name, _rows_of(table)) not in known]
        files += [] if same_file else [tested.file]
    return link.model_copy(
        update={"evaluation_tables": with_derived(now, _both(tables)), "evaluation_files": _both(files)}
    )


def _rows_of(table: Table) -> tuple[object, ...]:
    return table.file, table.member, table.sheet, table.rows_at, repr(table.where), repr(table.aligned)


def _both(*lists: list[str]) -> list[str]:
    return list(dict.fromkeys(item for one in lists for item in one))
