"""The part of a recipe that says how a journal's pages are read."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import rtoml
from pydantic import AfterValidator, Field, model_validator

from datamgr.catalog.addresses import Address
from datamgr.catalog.base import Name, Strict

CASES = "cases"  # the table that the articles become
CASES_FILE = "built/cases.jsonl"


@cache
def _shipped() -> dict[str, Any]:
    recipe = Path(import_module("datamgr.recipes").__path__[0], "jama-clinical-challenge.toml")
    journal: dict[str, Any] = rtoml.loads(recipe.read_text(encoding="utf-8"))["journal"]
    return journal


def _check_selector(text: str) -> str:
    # Every command reads the shipped recipe, and none should load an HTML parser to do so.
    if text not in _shipped()["selectors"].values():
        import soupsieve

        try:
            soupsieve.compile(text)
        except (soupsieve.SelectorSyntaxError, NotImplementedError, ValueError):
            raise ValueError("is not a CSS selector") from None
    return text


Selector = Annotated[str, Field(max_length=1000), AfterValidator(_check_selector)]
Phrase = Annotated[str, Field(min_length=1)]
Phrases = Annotated[list[Phrase], Field(min_length=1)]


class Selectors(Strict):
    quiz: Selector
    question: Selector  # within the quiz
    option: Selector  # within the quiz
    body: Selector
    paragraph: Selector  # within the body
    image: Selector  # within the body
    article_type: Selector
    abstract_only: Selector
    sign_in: Selector
    challenge: Selector


class Headings(Strict):
    """Each lists the spellings of a paragraph that is nothing but a heading."""

    case: Phrases
    diagnosis: Phrases
    next_step: Phrases
    discussion: Phrases


class Journal(Strict):
    links: Name  # the table that lists the articles
    site: Address  # every link must be on it
    body_ends_at: Phrase
    fewest_spaces: Annotated[int, Field(ge=0)]  # a paragraph with fewer is a label or a caption
    challenge_titles: list[Phrase]
    selectors: Selectors
    headings: Headings

    @model_validator(mode="before")
    @classmethod
    def _fill_from_shipped_recipe(cls, given: Any) -> Any:
        """A user's recipe states only what differs, and so gains from later repairs to the rest."""
        if not isinstance(given, dict):
            return given
        merged = {**_shipped(), **given}
        for table in ("selectors", "headings"):
            if isinstance(merged[table], dict):
                merged[table] = {**_shipped()[table], **merged[table]}
        return merged
