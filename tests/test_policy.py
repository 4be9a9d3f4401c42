"""Properties of the policy, over made-up terms and lineages."""

from datetime import UTC, date, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from datamgr.catalog.attestations import Acceptance, Basis
from datamgr.catalog.config import Rules
from datamgr.catalog.policies import Policy
from datamgr.catalog.terms import USES, VERDICTS, Link, Terms
from datamgr.catalog.verdicts import Part, by_terms_alone, is_restricted
from datamgr.terms.policy import acceptance_state, decide

TODAY = date(2030, 6, 15)
THEN = datetime(2030, 1, 1, tzinfo=UTC)
OWN = "own@1"
TERMS_IDS = ["own", "p0", "p1", "p2", "further"]


def terms(name, verdicts=("allowed",) * 4, **more):
    clauses = {
        use: {"verdict": verdict, "reason": f"{name} on {use}.", "conditions": [f"heed {name}"]}
        for use, verdict in zip(USES, verdicts, strict=True)
    }
    return Terms.model_validate({"id": name, "title": name, "summary": "", "permissions": clauses, **more})


def basis(use, expires=TODAY, dataset=OWN, terms=TERMS_IDS):
    paper = {"grantor": "Publisher", "by": "Lab manager", "document": "a.pdf", "document_sha256": "0" * 64}
    return Basis(dataset=dataset, use=use, at=THEN, expires=expires, terms=terms, **paper)


def acceptance(lineage, expires=None):
    fingerprints = {link.terms.id: link.terms.fingerprint for link in lineage}
    words = {"by": "Lab manager", "purpose": "Testing", "terms": []}
    return Acceptance(
        dataset=lineage[0].dataset, at=THEN, expires=expires, fingerprints=fingerprints, **words
    )


def links(name):
    verdicts = st.tuples(*[st.sampled_from(VERDICTS)] * 4)
    flags = {"unchanged_only": st.booleans(), "needs_acceptance": st.booleans()}
    return st.builds(
        Link,
        dataset=st.just(f"{name}@1"),
        terms=st.builds(terms, st.just(name), verdicts, **flags),
        via=st.just("own") if name == "own" else st.sampled_from(["parent", "source", "content", "recorded"]),
        evaluation_only=st.sampled_from([False, False, True]),
        evaluation_tables=st.sampled_from([[], ["test"]]),
    )


lineages = st.integers(1, 4).flatmap(lambda size: st.tuples(*map(links, TERMS_IDS[:size])).map(list))
uses = st.sampled_from(USES)
parts = st.sampled_from([None, Part("train"), Part("test"), Part("view", built=True)])


def policy_of(**rules):
    return Policy({"policy.toml": Rules(**rules)})


rules = st.builds(policy_of, allow_exports=st.booleans(), commercial=st.booleans())
days = st.integers(-1, 1).map(lambda offset: TODAY + timedelta(days=offset))
bases = st.lists(st.builds(basis, uses, days), max_size=3)


def strictness(lineage, use, **more):
    return VERDICTS.index(decide(lineage, use, today=TODAY, **more).verdict)


@given(lineages, links("further"), parts, rules, bases)
def test_adding_a_parent_never_loosens_a_verdict(lineage, parent, part, rules, bases):
    known = {"part": part, "rules": rules, "bases": bases}
    for use in USES:
        assert strictness([*lineage, parent], use, **known) >= strictness(lineage, use, **known)
    assert is_restricted([*lineage, parent]) >= is_restricted(lineage)


@given(lineages, uses, parts, rules, bases)
def test_the_order_of_parents_does_not_matter(lineage, use, part, rules, bases):
    known = {"part": part, "rules": rules, "bases": bases}
    assert strictness([lineage[0], *lineage[:0:-1]], use, **known) == strictness(lineage, use, **known)


@given(lineages, parts, rules, bases)
def test_a_config_only_tightens(lineage, part, rules, bases):
    known = {"part": part, "bases": bases}
    for use in USES:
        assert strictness(lineage, use, rules=rules, **known) >= strictness(lineage, use, **known)
        assert strictness(lineage, use, rules=policy_of(), **known) == strictness(lineage, use, **known)


@given(lineages, uses, parts)
def test_an_organisations_rules_refuse_what_they_name(lineage, use, part):
    assert decide(lineage, "redistribute", today=TODAY, rules=policy_of(allow_exports=False)).refused
    if decide(lineage, "commercial", today=TODAY).refused:
        assert decide(lineage, use, today=TODAY, part=part, rules=policy_of(commercial=True)).refused


@given(lineages, parts)
def test_a_basis_makes_unclear_conditional_and_changes_nothing_else(lineage, part):
    for use in USES:
        without = decide(lineage, use, today=TODAY, part=part).verdict
        settled = decide(lineage, use, today=TODAY, part=part, bases=[basis(use)]).verdict
        assert settled == {"unclear": "conditional"}.get(without, without)


@given(lineages)
def test_a_basis_is_for_one_dataset_use_period_and_set_of_terms(lineage):
    for use in USES:
        others = [basis(other) for other in USES if other != use]
        others += [basis(use, TODAY - timedelta(days=1)), basis(use, dataset="p0@1"), basis(use, terms=["x"])]
        assert decide(lineage, use, today=TODAY, bases=others) == decide(lineage, use, today=TODAY)


@given(lineages, uses, parts, rules)
def test_a_verdict_is_no_looser_than_any_terms_and_gives_its_reasons(lineage, use, part, rules):
    decision = decide(lineage, use, today=TODAY, part=part, rules=rules)
    assert VERDICTS.index(decision.verdict) >= VERDICTS.index(by_terms_alone(lineage, use))
    assert decision.reasons
    if not decision.refused:
        assert {f"heed {link.terms.id}" for link in lineage} <= set(decision.conditions)


def test_a_test_split_forbids_training_on_itself_and_warns_on_the_whole():
    lineage = [Link(dataset=OWN, terms=terms("own"), evaluation_tables=["test"])]
    verdicts = [
        decide(lineage, "train", today=TODAY, part=p).verdict for p in (Part("a"), None, Part("test"))
    ]
    assert verdicts == ["allowed", "conditional", "forbidden"]


def test_no_derivatives_forbids_passing_on_a_built_table_or_a_child():
    original = Link(dataset=OWN, terms=terms("own", unchanged_only=True))
    child = [Link(dataset="child@1", terms=terms("open")), original.model_copy(update={"via": "parent"})]
    assert not decide([original], "redistribute", today=TODAY, part=Part("raw")).refused
    assert decide([original], "redistribute", today=TODAY, part=Part("view", built=True)).refused
    assert decide(child, "redistribute", today=TODAY).refused


@given(lineages, days)
def test_an_acceptance_holds_until_its_last_day(lineage, expires):
    needed = any(link.terms.needs_acceptance for link in lineage)
    assert acceptance_state(lineage, [], TODAY)[0] == ("missing" if needed else "not needed")
    state, _ = acceptance_state(lineage, [acceptance(lineage, expires)], TODAY)
    assert state == ("expired" if expires < TODAY else "accepted")


@given(lineages)
def test_an_acceptance_does_not_cover_terms_that_join_later(lineage):
    parent = Link(dataset="further@1", terms=terms("further", needs_acceptance=True), via="parent")
    assert acceptance_state([*lineage, parent], [acceptance(lineage)], TODAY)[0] == "terms changed"
