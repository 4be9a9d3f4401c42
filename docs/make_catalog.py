"""Writes the tables about the shipped catalog into the manual: python docs/make_catalog.py"""

import re
from collections import defaultdict
from pathlib import Path
from urllib.parse import urlsplit

from datamgr.catalog.catalog import shipped_catalog
from datamgr.catalog.suites import read_suite, suite_files
from datamgr.catalog.terms import USES

PAGES = [Path(__file__).parent / page for page in ("reference/datasets.md", "measurements/sources.md")]
CATALOG = shipped_catalog()
RECIPES = sorted(CATALOG.recipes.values(), key=lambda recipe: (recipe.name, recipe.version))
MOST_TABLES = 20
# What the tests serve as the official source, where that is more than made-up rows.
REAL = dict.fromkeys(
    ("aci-bench", "k-qa", "liveqa", "medbullets", "medicationqa", "meqsum", "mts-dialog", "pubmedqa"),
    "the real files",
) | {
    "cmb": "the real answers, and the real rows of `clin`; the rest made up",
    "cmexam": "the real rows of `val`; the rest made up",
    "cochrane-simplification": "the real `val` and `test`; `train` made up",
    "healthsearchqa": "the real rows of `all`, in a made-up workbook",
    "jama-clinical-challenge": "the real list of links; made-up pages",
    "medcalc-bench@1.0": "the real `test`; `train` made up",
    "medec": "the real `val` and `test`; `train` made up",
    "medquad": "4 of the 11,274 real files, in a made-up archive",
}
HOSTS = {
    "raw.githubusercontent.com": "GitHub",
    "github": "GitHub",
    "drive.usercontent.google.com": "Google Drive",
    "drive-folder": "Google Drive",
    "huggingface.co": "Hugging Face",
    "huggingface": "Hugging Face",
    "physionet": "PhysioNet",
    "zenodo": "Zenodo",
    "manual": "by hand",
}


def table(headings, rows):
    lines = [f"| {' | '.join(row)} |".replace("|  |", "| |") for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def code(names):
    return ", ".join(f"`{name}`" for name in names)


def spelled(recipe):
    return f"`{recipe.ref if sum(one.name == recipe.name for one in RECIPES) > 1 else recipe.name}`"


def datasets():
    def row(recipe):
        accept = "yes" * CATALOG.terms_for(recipe.terms).needs_acceptance
        return [f"`{recipe.name}`", recipe.version, recipe.description, f"`{recipe.terms}`", accept]

    return table(["Name", "Version", "What it is", "Terms", "Accept first"], map(row, RECIPES))


def tables():
    def listed(recipe, some):
        if len(some) > MOST_TABLES:
            return f"{len(some)} tables under PhysioNet's names"
        rows = {pin.name: f" {pin.rows:,}" for pin in CATALOG.pins_for(recipe).tables}
        return ", ".join(f"`{one.name}`{rows.get(one.name, '')}" for one in some)

    def row(recipe):
        tested = "all" if recipe.evaluation_only else code(t.name for t in recipe.tables if t.evaluation_only)
        return [spelled(recipe), listed(recipe, recipe.tables), listed(recipe, recipe.builds), tested]

    rows = (row(recipe) for recipe in RECIPES if recipe.tables)
    return table(["Name", "Published tables", "Built tables", "For testing only"], rows)


def suites():
    rows = (
        [f"`{suite.id}`", suite.title, code(suite.members), ", ".join(lack.name for lack in suite.lacks)]
        for suite in map(read_suite, suite_files())
    )
    return table(["Suite", "Benchmark", "Members", "Members with no recipe"], rows)


def terms():
    alike = defaultdict(list)
    for one in CATALOG.terms.values():
        first, *rest = (one.clause(use).verdict for use in USES)
        alike[first + ", and no built tables" * one.unchanged_only, *rest].append(one.id)
    return table(["Terms", *USES], ([code(ids), *verdicts] for verdicts, ids in sorted(alike.items())))


def mirrors():
    rows = (
        [spelled(recipe), f"`{s.id}`", s.repo, s.role, code(t.name for t in recipe.tables_at(s))]
        for recipe in RECIPES
        for s in recipe.sources
        if s.role != "official"
    )
    return table(["Dataset", "Source id", "Repository", "Role", "Tables"], rows)


def tried():
    def row(recipe, source):
        pins = CATALOG.pins_for(recipe)
        host = urlsplit(source.named_files[0].url).netloc if source.named_files else source.kind
        files = [pin for pin in pins.files_at(source.id).values() if pin.path not in recipe.licence_files]
        names = {table.name for table in recipe.tables_at(source)}
        counts = [pin for pin in pins.tables if pin.name in names]
        hashes, rows = (
            ", ".join(
                f"{[p.evidence for p in some].count(e)} {e}" for e in sorted({p.evidence for p in some})
            )
            for some in (files, counts)
        )
        official = source.role == "official"
        real = REAL.get(recipe.ref) or REAL.get(recipe.name)
        where = HOSTS.get(host, host) + ("" if official else f", mirror `{source.id}`")
        return [
            spelled(recipe),
            where,
            hashes or "none",
            rows or "none",
            real if real and official else "made up",
        ]

    rows = (row(recipe, source) for recipe in RECIPES for source in recipe.sources)
    return table(["Recipe", "Source", "SHA-256 pins", "Row counts", "Files in the tests"], rows)


def refreshed(text):
    makers = {maker.__name__: maker for maker in (datasets, tables, suites, terms, mirrors, tried)}
    marked = r"(<!-- make_catalog\.py: (\w+) -->\n)(?:\|.*\n)*"
    return re.sub(marked, lambda match: f"{match[1]}{makers[match[2]]()}\n", text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
