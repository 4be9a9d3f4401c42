"""Which shipped names are reserved, and which a user's own dataset may shadow."""

from collections.abc import Iterable

from datamgr.catalog.recipe import Recipe

# The names in the first release. Never add one: a user may already have a dataset called that.
_RESERVED = frozenset({
    "aci-bench", "archehr-qa", "cmb", "cmexam", "ehrnoteqa", "healthsearchqa", "jama-clinical-challenge",
    "k-qa", "liveqa", "medbullets", "medec", "medicationqa", "meqsum", "mimic-iv-note", "mimiciii",
    "mts-dialog", "pubmedqa",
})  # fmt: skip


def is_reserved(name: str) -> bool:
    """`name` may be NAME@VERSION."""
    return name.partition("@")[0].lower() in _RESERVED


def shadowed_by(recipe: Recipe, shipped: Iterable[Recipe]) -> list[str]:
    """The shipped refs that share only their name with this recipe. An edited copy keeps its description."""
    name = recipe.name.lower()
    namesakes = [] if is_reserved(name) else [one for one in shipped if one.name == name]
    is_copy = any(one.description == recipe.description for one in namesakes)
    return [] if is_copy else [one.ref for one in namesakes]
