"""The verdicts that ship, written out a second time, so that none changes by accident."""

from datetime import date

import pytest

from datamgr.catalog.catalog import shipped_catalog
from datamgr.catalog.terms import USES, Link, strictest
from datamgr.terms import policy
from datamgr.terms.binding import lineage_of

TODAY = date(2026, 1, 1)
EVERY_TABLE = "every table"
PHYSIONET = "forbidden unclear conditional unclear"
UNSTATED = "unclear unclear unclear unclear"
OPEN = "conditional allowed allowed allowed"
NON_COMMERCIAL = "conditional forbidden conditional conditional"
N2C2 = "forbidden unclear unclear forbidden"
MEDQA_TESTS = "test us5-test mainland-test mainland4-test taiwan-test"
DISCHARGE_ME = "discharge discharge_target radiology diagnosis edstays triage"
CHALLENGES = "2006-deid 2006-smoking 2010 2010-reference 2014 2018-cohort 2018-drugs"


def with_mcq(tables):
    return " ".join(f"{name} {name}-mcq" for name in tables.split())


# name: needs acceptance; the terms' verdicts in the order of USES; the tables that are for testing only
RECIPES = {
    "ehrnoteqa": (True, PHYSIONET, EVERY_TABLE),
    "archehr-qa": (True, PHYSIONET, EVERY_TABLE),
    "mimic-iv-note": (True, PHYSIONET, ""),
    "mimiciii": (True, PHYSIONET, ""),
    "jama-clinical-challenge": (True, "forbidden unclear forbidden unclear", EVERY_TABLE),
    "cmexam": (True, "unclear forbidden conditional conditional", "test test-mcq"),
    "cmb": (False, "conditional unclear allowed allowed", "test-questions test-answers test test-mcq"),
    "healthsearchqa": (False, UNSTATED, EVERY_TABLE),
    "medbullets": (False, UNSTATED, EVERY_TABLE),
    "medicationqa": (False, UNSTATED, ""),
    "liveqa": (False, UNSTATED, EVERY_TABLE),
    "pubmedqa": (False, OPEN, "test test-questions test-mcq"),
    "k-qa": (False, OPEN, ""),
    "mts-dialog": (False, OPEN, "test1 test2"),
    "aci-bench": (False, OPEN, "test1 test2 test3"),
    "meqsum": (False, OPEN, ""),
    "medec": (False, OPEN, "test"),
    "medqa": (False, "unclear unclear allowed allowed", with_mcq(MEDQA_TESTS)),
    "medmcqa": (False, OPEN, with_mcq("dev test")),
    "head-qa": (False, OPEN, with_mcq("es-test en-test")),
    "afrimed-qa": (False, NON_COMMERCIAL, with_mcq("test")),
    **dict.fromkeys(("mmlu-medical", "mmlu-pro", "medxpertqa", "equitymedqa"), (False, OPEN, EVERY_TABLE)),
    **dict.fromkeys(("healthbench", "healthbench-professional"), (False, OPEN, EVERY_TABLE)),
    "medcalc-bench": (False, "conditional unclear allowed allowed", "test"),
    "medcalc-bench-verified": (False, "conditional unclear allowed allowed", "test"),
    **dict.fromkeys(("medquad", "bioasq", "mimic-iv-demo", "ptb-xl"), (False, OPEN, "")),
    "medhallu": (False, "conditional allowed conditional allowed", "labelled"),
    "meddialog": (False, UNSTATED, "en-test zh-test"),
    "med-halt": (False, UNSTATED, ""),
    "medsafetybench": (True, "unclear unclear conditional conditional", "test"),
    "mediqa-2019": (False, UNSTATED, "qa-train1 qa-test rqe-test"),
    "cochrane-simplification": (False, OPEN, "test"),
    "pmc-patients": (False, NON_COMMERCIAL, ""),
    "vqa-rad": (False, "allowed allowed allowed allowed", "test"),
    "slake": (False, OPEN, "test test-en"),
    "pathvqa": (False, "unclear unclear allowed allowed", "test"),
    "medmnist": (False, "conditional conditional conditional conditional", ""),
    **dict.fromkeys(("mimiciv", "mimic-iv-ed", "mimic-cxr", "eicu-crd"), (True, PHYSIONET, "")),
    "labelled-notes-hospital-course": (True, PHYSIONET, ""),
    "mimic-cxr-jpg": (True, PHYSIONET, "test-labels"),
    "mednli": (True, PHYSIONET, "test"),
    "mimic-iii-clinical-action": (True, PHYSIONET, "test-ids"),
    "discharge-me": (True, PHYSIONET, " ".join(f"test1-{name}" for name in DISCHARGE_ME.split())),
    "n2c2": (True, N2C2, " ".join(f"{name}-test" for name in CHALLENGES.split())),
    "emrqa": (True, N2C2, ""),
    "ehrshot": (True, "unclear unclear conditional unclear", ""),
    "medalign": (True, "forbidden unclear forbidden unclear", EVERY_TABLE),
    **dict.fromkeys(("chexpert", "umls"), (True, "forbidden unclear unclear unclear", "")),
}
OTHER_TIERS = ["physionet-restricted-1.5.0", "physionet-contributor-review-1.5.0"]
GENERAL_TERMS = {
    "CC0-1.0": "allowed allowed allowed allowed",
    "MIT": OPEN,
    "BSD-3-Clause": OPEN,
    "GPL-3.0": OPEN,
    "Apache-2.0": OPEN,
    "CC-BY-4.0": OPEN,
    "ODC-By-1.0": OPEN,
    "CC-BY-SA-4.0": OPEN,
    "ODbL-1.0": OPEN,
    "CC-BY-NC-4.0": NON_COMMERCIAL,
    "CC-BY-NC-SA-4.0": NON_COMMERCIAL,
    "CC-BY-ND-4.0": "conditional allowed unclear allowed",
    "CC-BY-NC-ND-4.0": "conditional forbidden unclear conditional",
    "unstated": UNSTATED,
    "confidential": "forbidden allowed allowed forbidden",
    "derived": "allowed allowed allowed allowed",
}


def lineage(name):
    return lineage_of(shipped_catalog(), shipped_catalog().recipe(name))


def under(terms_id):
    return [Link(dataset="mine@1", terms=shipped_catalog().terms_for(terms_id))]


def verdicts(links, part=None):
    return {use: policy.decide(links, use, today=TODAY, part=part).verdict for use in USES}


def by_use(text):
    return dict(zip(USES, text.split(), strict=True))


def test_the_tables_here_cover_everything_that_ships():
    catalog = shipped_catalog()
    assert {recipe.name for recipe in catalog.recipes.values()} == set(RECIPES)
    in_use = {recipe.terms for recipe in catalog.recipes.values()}
    assert {terms.id for terms in catalog.terms.values()} == in_use | {*GENERAL_TERMS, *OTHER_TIERS}


@pytest.mark.parametrize("name", RECIPES)
def test_a_whole_dataset_has_its_verdicts(name):
    _, terms, tested = RECIPES[name]
    expected = by_use(terms)
    if tested:
        expected["train"] = strictest(
            [expected["train"], "forbidden" if tested == EVERY_TABLE else "conditional"]
        )
    assert verdicts(lineage(name)) == expected


@pytest.mark.parametrize("name", RECIPES)
def test_training_is_forbidden_on_exactly_the_test_tables(name):
    _, terms, tested = RECIPES[name]
    recipe, links = shipped_catalog().recipe(name), lineage(name)
    parts = [
        policy.Part(table.name, table.file) for source in recipe.sources for table in recipe.tables_at(source)
    ]
    parts += [policy.Part(build.name, build.path, built=True) for build in recipe.builds]
    assert tested == EVERY_TABLE or set(tested.split()) <= {part.table for part in parts}
    for part in parts:
        expected = by_use(terms)
        if tested == EVERY_TABLE or part.table in tested.split():
            expected["train"] = "forbidden"
        elif (name, part.table) == ("pubmedqa", "labelled"):
            expected["train"] = "conditional"
        assert verdicts(links, part) == expected, part.table


@pytest.mark.parametrize("name", RECIPES)
def test_acceptance_is_needed_where_the_table_says(name):
    state, _ = policy.acceptance_state(lineage(name), [], TODAY)
    assert state == ("missing" if RECIPES[name][0] else "not needed")


@pytest.mark.parametrize("terms_id", GENERAL_TERMS)
def test_general_terms_have_their_verdicts_and_need_no_acceptance(terms_id):
    assert verdicts(under(terms_id)) == by_use(GENERAL_TERMS[terms_id])
    assert policy.acceptance_state(under(terms_id), [], TODAY)[0] == "not needed"


@pytest.mark.parametrize("terms_id", GENERAL_TERMS)
def test_only_no_derivatives_licences_hold_back_built_tables(terms_id):
    built = verdicts(under(terms_id), policy.Part("view", built=True))["redistribute"]
    assert built == ("forbidden" if "-ND-" in terms_id else GENERAL_TERMS[terms_id].split()[0])


@pytest.mark.parametrize("terms_id", OTHER_TIERS)
def test_every_protected_tier_of_physionet_has_the_same_verdicts_and_needs_acceptance(terms_id):
    assert verdicts(under(terms_id)) == by_use(PHYSIONET)
    assert policy.acceptance_state(under(terms_id), [], TODAY)[0] == "missing"


def test_every_conditional_verdict_names_its_conditions():
    for terms in shipped_catalog().terms.values():
        for use in USES:
            clause = terms.clause(use)
            assert bool(clause.conditions) == (clause.verdict == "conditional"), (terms.id, use)


def test_only_jama_asks_for_a_reference_and_an_affirmation():
    asking = [t for t in shipped_catalog().terms.values() if t.needs_reference or t.affirmation]
    assert [(terms.id, terms.needs_reference) for terms in asking] == [("jama-network", True)]
    assert "automated retrieval" in asking[0].affirmation


@pytest.mark.parametrize(
    ("name", "parents"),
    [
        ("ehrnoteqa", {"mimic-iv-note@2.2": ["note/discharge.csv.gz"]}),
        ("archehr-qa", {"mimiciii@1.4": [], "mimic-iv-note@2.2": []}),
    ],
)
def test_mimic_derivatives_inherit_and_download_only_what_they_need(name, parents):
    assert [link.dataset for link in lineage(name)[1:]] == list(parents)
    assert {parent.ref: parent.needs for parent in shipped_catalog().recipe(name).parents} == parents
