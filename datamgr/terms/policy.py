"""May I? Pure decisions from terms, lineage, acceptances, use and date. Only the gate asks here."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any, Literal

from datamgr.catalog.attestations import ANY_HOST, Acceptance, Basis
from datamgr.catalog.globs import is_glob
from datamgr.catalog.policies import Policy
from datamgr.catalog.tables import find_path
from datamgr.catalog.terms import VERDICTS, Link, Use, Verdict, refuses, strictest
from datamgr.catalog.verdicts import AcceptanceState, Decision, Entitlement, Ground, Part, is_restricted

_Kind = Literal["terms", "intent", "organisation", "acceptance"]
_INTENT = "This is the authors' intent, not law: training on a test set spoils every later score."


def decide(
    lineage: Sequence[Link],
    use: Use,
    *,
    today: date,
    part: Part | None = None,
    bases: Sequence[Basis] = (),
    rules: Policy | None = None,
    account: str | None = None,
    lapsed: Acceptance | None = None,
    host: str | None = None,
    parents: Sequence[Decision] = (),
) -> Decision:
    """Across a lineage the strictest verdict wins. `lapsed` is an expired acceptance that a copy rests on.

    `parents` are the answers to the same question for each parent, whose written bases cover this too.
    `account` is who asks, where the terms list their personnel.
    """
    grounds = [ground for link in lineage for ground in _grounds(link, use, part)]

    own = lineage[0]
    current = [b for b in bases if (b.dataset, b.use) == (own.dataset, use) and not b.expired(today)]
    if rules and use == "online-service":
        current = list(_within_policy(current, rules))
    basis = next((b for b in reversed(current) if b.covers(host)), None)
    if basis:
        grounds = [_settled(ground, basis) for ground in grounds]
    grounds = [_as_for_parents(ground, parents) for ground in grounds]
    basis = basis or next(filter(None, (parent.basis for parent in parents)), None)

    if rules and use == "online-service" and strictest(g.verdict for g in grounds) == "unclear":
        grounds += _closed_by_policy(own, rules, host)
    if rules and use == "redistribute" and (file := rules.tightened_in("allow_exports")):
        grounds.append(_ground(own, "forbidden", "organisation", f"No dataset may be exported, by {file}."))
    if rules and use != "commercial" and (file := rules.tightened_in("commercial")):
        commercial = decide(lineage, "commercial", today=today, bases=bases)
        if commercial.refused:
            clause = (
                f"By {file} every use is commercial, which is {commercial.verdict}: {commercial.reasons[0]}"
            )
            grounds.append(_ground(own, commercial.verdict, "organisation", clause))

    if why := outside_agreement(lineage, today, account):
        grounds.append(_ground(own, "forbidden", "acceptance", f"{why[0].upper()}{why[1:]}."))
    elif lapsed:
        clause = (
            f"The acceptance of {lapsed.dataset} {lapsed.ending}, and nothing is permitted until "
            f"it is renewed with `datamgr accept {lapsed.dataset}`."
        )
        grounds.append(_ground(own, "forbidden", "acceptance", clause))

    grounds.sort(key=lambda ground: -VERDICTS.index(ground.verdict))
    verdict = strictest(ground.verdict for ground in grounds)
    # A parent under the same terms would only say the same thing again.
    deciding = {g.clause: g for g in reversed(grounds) if g.verdict == verdict}
    return Decision(
        use=use,
        verdict=verdict,
        reasons=[ground.sentence for ground in grounds if deciding.get(ground.clause) is ground],
        conditions=[] if refuses(verdict) else list(dict.fromkeys(c for g in grounds for c in g.conditions)),
        grounds=grounds,
        basis=basis if any(ground.kind == "basis" for ground in grounds) else None,
    )


def outside_agreement(lineage: Sequence[Link], today: date, account: str | None) -> str | None:
    """Why no acceptance by this account can hold."""
    for terms in (link.terms for link in lineage):
        if terms.has_ended(today):
            return f"the agreement {terms.id} ended on {terms.expires}"
        if account and terms.leaves_out(account):
            return f"the account {account} is not among the personnel of {terms.id}"
    return None


def _within_policy(bases: Sequence[Basis], rules: Policy) -> Iterator[Basis]:
    """Each for just the hosts that the policy permits, even if it was recorded before the policy came."""
    for basis in bases:
        hosts = [host for host in basis.hosts if not rules.objection("permission", host)]
        if hosts or not rules.objection("permission", None):
            yield basis.model_copy(update={"hosts": hosts})


def _closed_by_policy(own: Link, rules: Policy, host: str | None) -> Iterator[Ground]:
    """Where the terms are unclear. The empty host asks about the data itself, so no list bears on it."""
    named = None if host == ANY_HOST else host
    if host != "" and (why := rules.objection("permission", named)):
        clause = f"No written permission can open {named or 'every host'}: {why}"
        yield _ground(own, "forbidden" if named else "unclear", "organisation", clause)


def _ground(link: Link, verdict: Verdict, kind: _Kind, clause: str, **more: Any) -> Ground:
    """`more` are its `conditions` and `url`, where it has any."""
    more.update(dataset=link.dataset, via=link.via, terms=link.terms.id, trace=link.trace)
    return Ground(verdict=verdict, kind=kind, clause=clause, **more)


def _grounds(link: Link, use: Use, part: Part | None) -> Iterator[Ground]:
    clause = link.terms.clause(use)
    url = clause.read_at or link.terms.url
    yield _ground(link, clause.verdict, "terms", clause.reason, conditions=clause.conditions, url=url)

    derived = link.via == "parent" or (part and part.built)
    if use == "redistribute" and link.terms.unchanged_only and derived:
        text = "Only unchanged copies may be passed on, and this is derived from the original."
        yield _ground(link, "forbidden", "terms", text, url=url)

    if use != "train":
        return
    tested = link.evaluation_tables or link.evaluation_files
    if link.evaluation_only:
        yield _ground(link, "forbidden", "intent", f"The dataset is meant for testing only. {_INTENT}")
    elif part and link.via != "parent":
        name = part.table or "This file"
        if part.table in link.evaluation_tables or any(
            find_path(file, [part.file]) or (is_glob(part.file) and find_path(part.file, [file]))
            for file in link.evaluation_files
        ):
            yield _ground(link, "forbidden", "intent", f"{name} is meant for testing only. {_INTENT}")
        elif clean := link.partly_evaluation.get(part.table) or link.partly_evaluation.get(part.file):
            text = f"{name} includes rows that are meant for testing only. {_INTENT}"
            condition = f"leave out the test rows, as the table {clean} of {link.dataset} does"
            yield _ground(link, "conditional", "intent", text, conditions=[condition])
    elif tested:
        names = ", ".join(tested)
        text = f"Meant for testing only: {names}. {_INTENT}"
        yield _ground(link, "conditional", "intent", text, conditions=[f"do not train on {names}"])


def _settled(ground: Ground, basis: Basis) -> Ground:
    if ground.verdict != "unclear" or ground.terms not in basis.terms:
        return ground
    where = f" for {', '.join(basis.hosts)}" if basis.hosts else ""
    clause = (
        f"Unclear in the terms, and settled{where} by a written basis from {basis.grantor} "
        f"until {basis.expires}."
    )
    condition = f"keep within the written basis from {basis.grantor} ({basis.document})"
    return ground.model_copy(
        update={"verdict": "conditional", "kind": "basis", "clause": clause, "conditions": [condition]}
    )


def _as_for_parents(ground: Ground, parents: Sequence[Decision]) -> Ground:
    """Inherited terms are settled only if they are for every parent that brings them."""
    theirs = [
        one
        for parent in parents
        for one in parent.grounds
        if (one.dataset, one.terms) == (ground.dataset, ground.terms) and one.kind in ("terms", "basis")
    ]
    if ground.verdict != "unclear" or not theirs or any(one.kind != "basis" for one in theirs):
        return ground
    return theirs[0].model_copy(update={"via": ground.via})


def acceptance_state(
    lineage: Sequence[Link], acceptances: Sequence[Acceptance], today: date, twins: Sequence[Link] = ()
) -> tuple[AcceptanceState, Acceptance | None]:
    """The dataset's latest acceptance covers its whole lineage.

    Without one, inherited terms may have been accepted for the ancestor instead. So may a twin's, since a
    twin can turn up long after the acceptance. Derived data lapses when an ancestor's acceptance does.
    """
    required = [link for link in [*lineage, *twins] if link.terms.needs_acceptance]
    state, given = _relied_on(lineage, twins, required, acceptances, today)
    return state, next((one for one in reversed(given) if one.adopt_only), given[0] if given else None)


def entitlement(
    lineage: Sequence[Link], acceptances: Sequence[Acceptance], today: date, twins: Sequence[Link] = ()
) -> Entitlement:
    """From one colleague's acceptances. Restricted data needs one, even if its terms ask for none."""
    required = [k for k in [*lineage, *twins] if k.terms.needs_acceptance or is_restricted([k])]
    state, given = _relied_on(lineage, twins, required, acceptances, today)
    given.sort(key=lambda one: one.expires or date.max)
    refusal = None
    if not given:
        refusal = "it has no acceptance of its own that covers the whole lineage"
    elif state == "terms changed":
        refusal = "the terms have changed since it accepted them"
    elif state != "accepted":
        refusal = f"its acceptance of {given[0].dataset} {given[0].ending}"
    elif unsigned := next((one for one in given if not one.reference), None):
        refusal = f"its acceptance of {unsigned.dataset} has no reference to a signed agreement"
    return Entitlement(state, given, refusal)


def _relied_on(
    lineage: Sequence[Link],
    twins: Sequence[Link],
    required: Sequence[Link],
    acceptances: Sequence[Acceptance],
    today: date,
) -> tuple[AcceptanceState, list[Acceptance]]:
    """The acceptances that cover the `required` links, or else the one that is at fault."""
    latest = {acceptance.dataset: acceptance for acceptance in acceptances}
    own = latest.get(lineage[0].dataset)
    if own and own.expired(today):
        return _lapse(own)
    if lapsed := lapsed_ancestor([*lineage, *twins], acceptances, today):
        return _lapse(lapsed)
    if not required and not own:
        return "not needed", []
    relied_on = [own] if own else []
    for link in required:
        covered = own and (link in lineage or link.terms.id in own.fingerprints)
        acceptance = own if covered else latest.get(link.dataset)
        if acceptance is None:
            return "missing", []
        if acceptance.expired(today):
            return _lapse(acceptance)
        if acceptance.fingerprints.get(link.terms.id) != link.terms.fingerprint:
            return "terms changed", [acceptance]
        relied_on.append(acceptance)
    return "accepted", relied_on


def _lapse(acceptance: Acceptance) -> tuple[AcceptanceState, list[Acceptance]]:
    return "revoked" if acceptance.revoked else "expired", [acceptance]


def lapsed_ancestor(
    binding: Sequence[Link], acceptances: Sequence[Acceptance], today: date
) -> Acceptance | None:
    """An expired acceptance of an ancestor or, if the ancestor has none, of the data that it copies."""
    latest = {acceptance.dataset: acceptance for acceptance in acceptances}
    ancestors = {link.dataset for link in binding if link.via == "parent"}
    for link in binding:
        relied_on = link.terms.needs_acceptance and link.child in ancestors - latest.keys()
        given = latest.get(link.dataset) if link.via == "parent" or relied_on else None
        if given and given.expired(today):
            return given
    return None
