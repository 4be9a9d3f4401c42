"""An event: its action, outcome, sentence and detail, and what an audit may show of it.

Its annotated fields are its detail, and those that were given a value are stored. Any path or error text
could hold a patient's name, so an audit shows only numbers and the fields that are marked for it.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeVar, dataclass_transform

from datamgr.cached import cached_property
from datamgr.catalog.terms import Use
from datamgr.errors import DatamgrError

Outcome = Literal["ok", "finding", "refused", "failed", "cancelled"]
MOST_LOGGED = 20
USE_PHRASES: dict[Use, str] = {
    "redistribute": "passing it on",
    "commercial": "commercial use",
    "train": "training models",
    "online-service": "sending it to an online service",
}
KINDS: dict[str, list[type["Event"]]] = {}  # by action
_BY_EXIT_STATUS: dict[int, tuple[Outcome, str]] = {
    1: ("finding", "A check failed."),
    3: ("refused", "Refused by the terms."),
    130: ("cancelled", "Stopped by the user."),
}
_NOT_ACCEPTED = re.compile(
    r"(?:the acceptance of )?its terms (?:have [a-z ]+|(?:expired|was revoked) on [\d-]+)\."
)


class Kept(NamedTuple):
    """What an audit gets of a field, and what the log gets, given whether names are sensitive."""

    shown: Callable[[Any], Any] = lambda value: value if isinstance(value, int | float) else None
    stored: Callable[[Any, bool], Any] | None = lambda value, sensitive: value
    said: bool = False  # a person's own words


def kinds_of(findings: Sequence[Any]) -> dict[str, int]:
    """An audit's entry has them counted already."""
    return findings if isinstance(findings, dict) else dict(Counter(dict(one)["kind"] for one in findings))


def count(items: Sequence[object] | int) -> int:
    return items if isinstance(items, int) else len(items)


def _places(findings: Sequence[Any], sensitive: bool) -> list[dict[str, Any]]:
    keys = ["kind"] if sensitive else ["kind", "path"]
    return [{key: dict(one)[key] for key in keys} for one in findings[:MOST_LOGGED]]


_T = TypeVar("_T")
AuditVisible = Annotated[_T, Kept(lambda value: value)]
UserText = Annotated[_T, Kept(lambda value: value, said=True)]
NotStored = Annotated[_T, Kept(stored=None)]  # only the sentence and the outcome are made from it
Counted = Annotated[Sequence[str | int], Kept(len)]
Paths = Annotated[
    Sequence[str] | int, Kept(count, lambda paths, hide: len(paths) if hide else paths[:MOST_LOGGED])
]
Findings = Annotated[Sequence[Any], Kept(lambda found: kinds_of(found) or None, _places)]


@dataclass(frozen=True, slots=True)  # a third of a model's size
class Entry:
    """An event as the log holds it."""

    seq: int
    at: str
    actor: str  # the account that ran the command
    action: str
    dataset: str | None
    outcome: Outcome
    summary: str  # one plain sentence, which names no file
    detail: dict[str, Any]
    hash: str

    def event(self) -> "Event":
        kind = next((kind for kind in reversed(KINDS.get(self.action, ())) if kind.claims(self)), Event)
        event = kind(**{name: value for name, value in self.detail.items() if name in kind.fields})
        event.outcome, event.sentence = self.outcome, self.summary
        return event


@dataclass_transform(kw_only_default=True, eq_default=False)
class _Fields:
    fields: ClassVar[dict[str, Kept]] = {}

    def __init__(self, **given: Any) -> None:
        vars(self).update(given)

    def __init_subclass__(cls) -> None:
        hints = {name: hint for name, hint in cls.__annotations__.items() if "ClassVar" not in str(hint)}
        cls.fields = cls.fields | {name: getattr(h, "__metadata__", [Kept()])[0] for name, h in hints.items()}


class Event(_Fields):
    action: ClassVar[str] = ""
    title: ClassVar[str] = ""  # the action, for a reader who has never used datamgr
    unfinished: ClassVar[str] = ""  # what follows from its failing
    gives_data: ClassVar[bool] = False  # so restricted data is withheld where it cannot be logged
    if_refused: ClassVar[str | None] = "use-refused"  # the kind of audit finding

    summary: NotStored[str] = ""  # the sentence, where it is fixed or the operation's result has worded it
    datasets: Sequence[str] = ()  # those that it concerns, where it is filed under none
    exit_status: int | None = None  # this and the next two only where it failed
    error: str = ""
    reasons: Sequence[str] = ()

    def __init_subclass__(cls, action: str = "", title: str = "") -> None:
        super().__init_subclass__()
        cls.action, cls.title = action or cls.action, title or cls.title
        if action:
            KINDS.setdefault(action, []).append(cls)

    @classmethod
    def claims(cls, entry: Entry) -> bool:
        """Where two events share an action, the later one says which rows are its own."""
        return True

    @cached_property
    def outcome(self) -> Outcome:
        return self.judge()

    @cached_property
    def sentence(self) -> str:
        return self.tell()

    def judge(self) -> Outcome:
        return "ok"

    def tell(self) -> str:
        """One plain sentence, which names no file."""
        return self.summary

    def retell(self) -> str:
        """The sentence of a stored event that ran to its end, without our terms of art."""
        return self.sentence

    def fail(self, error: DatamgrError, sensitive: bool) -> None:
        self.exit_status = error.exit_status
        self.outcome, self.sentence = _BY_EXIT_STATUS.get(error.exit_status, ("failed", "Did not finish."))
        if self.outcome == "refused" or not sensitive:
            self.error = str(error)
        if isinstance(reasons := error.describe().get("reasons"), list) and reasons:
            self.reasons = reasons

    def detail(self, sensitive: bool = False) -> dict[str, Any]:
        given = ((name, self.fields[name].stored, v) for name, v in vars(self).items() if name in self.fields)
        return {name: stored(value, sensitive) for name, stored, value in given if stored}

    def shown(self) -> dict[str, Any]:
        given = {name: self.fields[name].shown(v) for name, v in vars(self).items() if name in self.fields}
        return {name: v for name, v in (given | {"reasons": self.grounds() or None}).items() if v is not None}

    def grounds(self) -> list[str]:
        """Only the parts of a refusal's message that are known to name no file or folder."""
        if self.outcome != "refused":
            return []
        return list(self.reasons) or [text.capitalize() for text in _NOT_ACCEPTED.findall(self.error)]

    def in_plain_words(self) -> str:
        if self.outcome == "refused" and self.exit_status:
            return " ".join(self.grounds()) or self.sentence
        return f"{self.sentence} {self.unfinished}".strip() if self.exit_status else self.retell()

    def own_words(self) -> str:
        said = ((name, getattr(self, name)) for name, kept in self.fields.items() if kept.said)
        return " ".join(f"{name.capitalize()}: “{words}”." for name, words in said if words)

    def concern(self) -> str | None:
        """The kind of audit finding that it gives its dataset."""
        return self.if_refused if self.outcome == "refused" else None
