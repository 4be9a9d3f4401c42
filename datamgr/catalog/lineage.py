"""A link of a lineage, as it is stored and shown. `terms/binding.py` decides which links a dataset has."""

from typing import Literal

from datamgr.catalog.base import Result
from datamgr.catalog.terms import Terms

Via = Literal["own", "parent", "source", "content", "recorded", "rows", "folder"]


class Link(Result):
    """One set of terms that binds a dataset, and why it does."""

    dataset: str
    terms: Terms
    via: Via = "own"
    child: str | None = None  # the dataset that it is an ancestor of
    trace: str | None = None  # the id of the sign that it rests on, which the user may set aside
    evaluation_only: bool = False
    # These two are the child's own names, except on a parent, whose tables the child does not have.
    evaluation_tables: list[str] = []
    evaluation_files: list[str] = []
    # A table or file that has test rows among its others = the table of `dataset` that is without them.
    partly_evaluation: dict[str, str] = {}
