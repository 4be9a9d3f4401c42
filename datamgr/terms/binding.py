"""Which terms bind a copy of a dataset. Callers gather the facts: nothing here touches disk, DB or network.

The answer is a list of links, the dataset's own first. `policy.py` gives the strictest verdict among them,
so a rule can only add a link or tighten one. A copy is bound by:

1. Its recipe's terms, and those of every ancestor.
2. The terms of shipped data that it is made of, known by the same source or the same bytes.
3. Whatever bound it, or an ancestor, when it was obtained. Editing a recipe or terms frees nothing.
4. Terms that its source or its licence files show to apply, where they ask more than the rest.
5. The terms of its twins: restricted datasets that share a file with it, or with an ancestor.
6. If a run made it, all that bound the data which the run read.
7. If it was rebuilt from a lock file that carries its recipe, the terms that the lock names.
8. The terms and evaluation-only marks of datasets whose rows were found in it, or in an ancestor.
   A file that a run wrote after reading restricted data counts as its rows.
9. A PhysioNet licence above its folder, or an unknown project's around it, until its source states its tier.

Shipped terms that are recognised only after a copy came tighten its verdicts, but ask for no new acceptance.
The links of rules 5, 8 and 9 are worked out afresh each time. All others are the copy's lineage, and are
recorded. Rules 8 and 9 rest on signs that can mislead, so the user may set one aside with a logged reason.

For example, a user adds a folder as `mine`, under MIT, with the parent `notes`, which is confidential. The
folder's LICENSE says CC BY-NC, and one of its files is also in `trial`, which is confidential too. Later
the user deletes `parents` from the recipe. The links are:

    mine   MIT           via own       rule 1
    notes  confidential  via parent    rule 3, since rule 1 no longer gives it
    mine   CC-BY-NC-4.0  via recorded  rule 4
    trial  confidential  via content   rule 5, for as long as `trial` is restricted

To add a rule, write a function from facts to links, and list it above. Call it from `of_copy` if it always
applies, or pass its links through `extended` where the lineage is recorded.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from datamgr.catalog.catalog import Catalog, is_reserved, shipped_catalog
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.tables import Table
from datamgr.catalog.terms import CREDENTIALED, PHYSIONET_TIERS, USES, Link, Terms, Via, is_stricter, refuses
from datamgr.catalog.verdicts import by_terms_alone, is_restricted
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.store.holdings import Evidence, Holding, Trace
from datamgr.terms.shipped import Match, matches_by_hash, matches_by_place, with_test_split

MOST_GENERATIONS = 50
_AS_RECORDED = " So it read when this copy was obtained, and a later edit does not free the copy."


class Twin(NamedTuple):
    of: str  # NAME@VERSION of the dataset or ancestor that it shares content with
    lineage: list[Link]


def of_copy(
    catalog: Catalog,
    recipe: Recipe,
    holding_of: Callable[[str], Holding | None],
    evidence_of: Callable[[str], list[Evidence]],
) -> list[Link]:
    """The lineage of a dataset, held or not. The two functions give what is on record for a NAME@VERSION."""
    links = lineage_of(catalog, recipe)
    holding = holding_of(recipe.ref)
    ancestors = [holding_of(link.dataset) for link in links if link.via == "parent"]
    links = _with_recorded(catalog, links, filter(None, [holding, *ancestors]))
    if holding and len(links) > 1:
        links = _without_new_acceptances(links, holding, recipe)
    return _with_evidence(catalog, links, evidence_of)


def extended(lineage: Sequence[Link], more: Iterable[Link]) -> list[Link]:
    """`lineage`, followed by those of `more` that it lacks."""
    links = list(lineage)
    for link in more:
        if all(_key(link) != _key(known) for known in links):
            links.append(_not_own(link))
    return links


def _key(link: Link) -> tuple[str, str, str | None]:
    return link.dataset, link.terms.id, link.trace


def _not_own(link: Link) -> Link:
    """Only the first link is the dataset's own. An earlier label stays as a recorded one."""
    return link.model_copy(update={"via": "recorded"}) if link.via == "own" else link


def _as_parent(link: Link, child: str | None) -> Link:
    return link.model_copy(update={"via": "parent", "child": child})


# Rules 1 and 2: what the catalog says.


def lineage_of(catalog: Catalog, recipe: Recipe) -> list[Link]:
    """The dataset's own link first, then each ancestor once."""
    links: dict[tuple[str, Via], Link] = {}

    def visit(current: Recipe, child: str | None, trail: tuple[str, ...]) -> None:
        via: Via = "parent" if child else "own"
        if current.ref in trail or len(trail) > MOST_GENERATIONS:
            raise UsageError(
                f"`parents` go round in a circle or past {MOST_GENERATIONS} generations, at {current.ref}."
            )
        if (current.ref, via) in links:
            return
        tables = [*current.all_tables, *(table for source in current.sources for table in source.tables)]
        links[current.ref, via] = Link(
            dataset=current.ref,
            terms=catalog.terms_for(current.terms),
            via=via,
            child=child,
            evaluation_only=current.evaluation_only,
            evaluation_tables=current.with_derived(table.name for table in tables if table.evaluation_only),
            partly_evaluation=current.partly_evaluation,
        )
        for link in _carried_by_recipe(catalog, current):
            links.setdefault((link.dataset, link.via), link)
        for parent in current.parents:
            visit(catalog.recipe(parent.ref), current.ref, (*trail, current.ref))

    try:
        visit(recipe, None, ())
    except UsageError as error:
        raise UsageError(
            f"{catalog.files.get(recipe.ref, recipe.ref)}: `terms` or `parents`: {error}"
        ) from None
    return list(links.values())


def carried_by_content(catalog: Catalog, recipe: Recipe, files: Iterable[tuple[str, str]]) -> list[Link]:
    """The shipped terms that these (path, SHA-256) pairs bring with them."""
    return list(_carried(catalog, recipe, matches_by_hash(files), "content"))


def _carried_by_recipe(catalog: Catalog, recipe: Recipe) -> Iterator[Link]:
    if shipped_catalog().recipes.get(recipe.ref) == recipe:
        return
    yield from _carried(catalog, recipe, matches_by_place(recipe), "source")
    pinned = [(pin.path, pin.sha256) for pin in catalog.pins_for(recipe).files]
    pinned += [("", sha256) for source in recipe.sources for sha256 in source.stated_hashes]
    yield from carried_by_content(catalog, recipe, pinned)


def _carried(catalog: Catalog, recipe: Recipe, matches: Iterable[Match], via: Via) -> Iterator[Link]:
    by_original = defaultdict(list)
    for match in matches:
        if match.original != recipe:
            by_original[match.original.ref].append(match)
    for ref, found in by_original.items():
        original = found[0].original
        link = Link(dataset=ref, terms=catalog.terms_for(original.terms), via=via, child=recipe.ref)
        yield with_test_split(link, recipe, found)
        yield from lineage_of(shipped_catalog(), original)[1:]


# Rule 3: what was recorded with the copy.


def with_current_terms(catalog: Catalog, link: Link) -> Link:
    """A recorded link, under the stricter of its terms then and the same terms today."""
    now = catalog.terms.get(link.terms.id.lower(), link.terms)
    shipped = shipped_catalog().terms.get(now.id.lower())
    if shipped and shipped.needs_acceptance and not link.terms.needs_acceptance:
        now = without_acceptance(now)  # they were recognised after the copy came
    return link.model_copy(update={"terms": _stricter_terms(now, link.terms)})


def _with_recorded(catalog: Catalog, lineage: list[Link], holdings: Iterable[Holding]) -> list[Link]:
    """`holdings` are those of the dataset and its ancestors."""
    links = list(lineage)
    for holding in holdings:
        for then in holding.lineage:
            if then.dataset == holding.dataset:
                then = _with_current_names(then, holding.recipe, catalog.recipes.get(holding.dataset))
                if holding.dataset != lineage[0].dataset:
                    then = _as_parent(then, next(k.child for k in lineage if k.dataset == holding.dataset))
            position = next((n for n, link in enumerate(links) if _stands_for(link, then)), None)
            if position is None:
                links.append(_not_own(with_current_terms(catalog, then)))
            else:
                links[position] = _stricter_link(links[position], then)
    return links


def _stands_for(now: Link, then: Link) -> bool:
    # An ancestor that is now known only by its source or bytes must stay a parent, or it would never lapse.
    return _key(now) == _key(then) and (then.via != "parent" or now.via == "parent")


def _stricter_link(now: Link, then: Link) -> Link:
    if now == then:
        return now
    changes = {
        "terms": _stricter_terms(now.terms, then.terms),
        "evaluation_only": now.evaluation_only or then.evaluation_only,
    }
    # A parent's tables go by its own names, and those of any other link by the child's.
    if (now.via == "parent") == (then.via == "parent"):
        for marks in ("evaluation_tables", "evaluation_files"):
            changes[marks] = list(dict.fromkeys(getattr(now, marks) + getattr(then, marks)))
    return now.model_copy(update=changes)


def _stricter_terms(now: Terms, then: Terms) -> Terms:
    """The version stays today's, so that an edit which frees nothing voids no acceptance either."""
    if now == then:
        return now
    # A shipped condition may have been reworded, and would then be given twice.
    shipped = now.id.lower() in shipped_catalog().terms
    terms = now.tightened_by(then, note=_AS_RECORDED, add_conditions=not shipped)
    if now.version != then.version:  # a renewal, which everyone accepts again
        return terms.model_copy(update={"expires": now.expires, "personnel": now.personnel})
    # People join without one.
    return terms if now.personnel is None else terms.model_copy(update={"personnel": now.personnel})


def _with_current_names(link: Link, then: Recipe, now: Recipe | None) -> Link:
    """A test split is its rows, whatever its table is called today."""
    if now is None or not link.evaluation_tables or now.all_tables == then.all_tables:
        return link
    tables, files = list(link.evaluation_tables), list(link.evaluation_files)
    known = {(table.name, _rows_of(table)) for table in then.tables}
    for tested in (table for table in then.tables if table.name in link.evaluation_tables):
        same_file = [table for table in now.tables if table.file == tested.file]
        tables += [table.name for table in same_file if (table.name, _rows_of(table)) not in known]
        if not same_file:
            files.append(tested.file)
    return link.model_copy(
        update={"evaluation_tables": now.with_derived(tables), "evaluation_files": list(dict.fromkeys(files))}
    )


def _rows_of(table: Table) -> tuple[object, ...]:
    return table.file, table.member, table.sheet, table.rows_at, repr(table.where), repr(table.aligned)


# Rule 4: what a source or a licence file shows.


def from_evidence(dataset: Dataset, shown: Iterable[Terms]) -> list[Link]:
    """A new link for each of these terms that asks more than the lineage does."""
    new: list[Link] = []
    for terms in shown:
        if _asks_more(terms, [*dataset.lineage, *new], dataset.shipped):
            new.append(Link(dataset=dataset.ref, terms=terms, via="recorded"))
    return new


def _asks_more(terms: Terms, lineage: list[Link], shipped: bool) -> bool:
    known = {name.lower() for link in lineage for name in (link.terms.id, link.terms.declared or "")}
    if terms.id.lower() in known:
        return False
    if terms.needs_acceptance or terms.id in PHYSIONET_TIERS.values():
        # The credentialed agreement holds all that the other tiers' do.
        return CREDENTIALED not in known
    for use in USES:
        ours, theirs = by_terms_alone(lineage, use), terms.clause(use)
        kept = {condition for link in lineage for condition in link.terms.clause(use).conditions}
        if is_stricter(theirs.verdict, ours):
            return True
        adds_conditions = terms.unchanged_only or not kept.issuperset(theirs.conditions)
        if adds_conditions and not shipped and not refuses(ours):
            return True
    return False


def _with_evidence(
    catalog: Catalog, lineage: list[Link], evidence_of: Callable[[str], list[Evidence]]
) -> list[Link]:
    """Evidence is kept apart from the holding, since a source can show it before any file comes."""
    links = list(lineage)
    for link in lineage:
        recipe = catalog.recipes.get(link.dataset)
        if link.via not in ("own", "parent") or recipe is None:
            continue
        for found in evidence_of(link.dataset):
            new = with_current_terms(catalog, found.link)
            if link.via == "parent":
                new = _as_parent(new, link.child)
            if recipe.official.is_at(found.address) and not any(_stands_for(k, new) for k in links):
                links.append(new)
    return links


# Rules 5 to 7: twins, outputs and lock files.


def from_twins(dataset: Dataset, twins: Iterable[Twin], was_accepted: Callable[[str], bool]) -> list[Link]:
    """The links that its restricted twins add. `was_accepted` says if a NAME@VERSION has any acceptance."""
    known, links = {link.dataset for link in dataset.lineage}, []
    for of, theirs in twins:
        if theirs and theirs[0].dataset not in known and is_restricted(theirs):
            links.append(Link(dataset=theirs[0].dataset, terms=theirs[0].terms, via="content", child=of))
            links += [link for link in theirs[1:] if link.dataset not in known]
            known |= {link.dataset for link in theirs}
    if dataset.holding and not any(was_accepted(link.dataset) for link in links):
        return _without_new_acceptances(links, dataset.holding, dataset.recipe)
    return links


def of_output(output: Dataset, read: Iterable[Dataset]) -> list[Link]:
    """The lineage to record with what a run made. It keeps the twins of what was read, too."""
    links = list({_key(link): link for link in output.lineage}.values())
    for parent in read:
        own, *inherited = parent.binding
        # A job that resumes from its own checkpoint would otherwise gain a link each time.
        resumed = parent.name == output.name and parent.recipe.parents
        links = extended(links, inherited if resumed else [_as_parent(own, output.ref), *inherited])
    return links


def from_lock(catalog: Catalog, dataset: Dataset, terms_ids: Iterable[str]) -> list[Link]:
    """A new link for each of these terms that bound the lock's author, and does not bind the copy yet."""
    bound = {link.terms.id.lower() for link in dataset.lineage}
    missing = [key for key in map(str.lower, terms_ids) if key in catalog.terms and key not in bound]
    if dataset.shipped:
        return []
    return [Link(dataset=dataset.ref, terms=catalog.terms[key], via="recorded") for key in missing]


# Rules 8 and 9: rows and folders.


def from_traces(
    catalog: Catalog, known: Sequence[Link], traces: Iterable[Trace], is_allowed: Callable[[str], bool]
) -> list[Link]:
    """The links that they add to `known`. `is_allowed` says if a SHA-256 was allowed as a false alarm."""
    links: list[Link] = []
    for trace in traces:
        if is_set_aside(trace, is_allowed):
            continue
        bound = {(link.dataset, link.terms.id) for link in [*known, *links]}
        for link in trace.lineage:
            has_marks = link.evaluation_only or link.evaluation_tables or link.evaluation_files
            new = with_current_terms(catalog, link).model_copy(update={"trace": trace.id})
            if (has_marks or (link.dataset, link.terms.id) not in bound) and new not in [*known, *links]:
                links.append(new)
    return links


def is_set_aside(trace: Trace, is_allowed: Callable[[str], bool]) -> bool:
    return is_allowed(trace.id) or (bool(trace.small_finds) and all(map(is_allowed, trace.small_finds)))


# The exception: no new acceptance for a copy that is already held.


def without_acceptance(terms: Terms) -> Terms:
    return terms.model_copy(update={"needs_acceptance": False})


def _without_new_acceptances(links: list[Link], holding: Holding, recipe: Recipe) -> list[Link]:
    """For the links that come from a recipe which was shipped after the copy came."""
    # A recipe that the user edited may name other data than the copy that came.
    if holding.recipe_sha256 != recipe.sha256 and shipped_catalog().recipes.get(recipe.ref) != recipe:
        return links
    accepted_then = {link.dataset for link in holding.lineage if link.terms.needs_acceptance}
    shipped_later: set[str] = set()  # with their ancestors
    result = []
    for link in links:
        recognised = link.via in ("source", "content") and link.dataset in shipped_catalog().recipes
        if (recognised and not is_reserved(link.dataset)) or link.child in shipped_later:
            if link.dataset != recipe.ref:
                shipped_later.add(link.dataset)
            if link.dataset not in accepted_then:
                link = link.model_copy(update={"terms": without_acceptance(link.terms)})
        result.append(link)
    return result
