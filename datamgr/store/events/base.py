"""An event: its action, outcome, sentence and detail, and what an audit may show of it.

Its annotated fields are its detail, and those that were given a value are stored. Any path or error text
could hold a patient's name, so an audit shows only numbers and the fields that are marked for it.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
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


class FieldRule(NamedTuple):
    """What the log and an audit get of a field. `for_log` is also told whether file names are sensitive."""

    for_audit: Callable[[Any], Any] = lambda value: value if isinstance(value, int | float) else None
    for_log: Callable[[Any, bool], Any] | None = lambda value, sensitive: value
    is_user_text: bool = False


def kinds_of(findings: Sequence[Any]) -> dict[str, int]:
    """Findings counted by kind. An audit's entry has them counted already."""
    return findings if isinstance(findings, dict) else dict(Counter(dict(one)["kind"] for one in findings))


def count(items: Sequence[object] | int) -> int:
    return items if isinstance(items, int) else len(items)


def _logged_findings(findings: Sequence[Any], sensitive: bool) -> list[dict[str, Any]]:
    keys = ["kind"] if sensitive else ["kind", "path"]
    return [{key: dict(one)[key] for key in keys} for one in findings[:MOST_LOGGED]]


_T = TypeVar("_T")
AuditVisible = Annotated[_T, FieldRule(lambda value: value)]
UserText = Annotated[_T, FieldRule(lambda value: value, is_user_text=True)]
NotStored = Annotated[_T, FieldRule(for_log=None)]  # only the sentence and the outcome are made from it
Counted = Annotated[Sequence[str | int], FieldRule(len)]
Paths = Annotated[
    Sequence[str] | int, FieldRule(count, lambda paths, hide: len(paths) if hide else paths[:MOST_LOGGED])
]
Findings = Annotated[Sequence[Any], FieldRule(lambda found: kinds_of(found) or None, _logged_findings)]


@dataclass(frozen=True, slots=True)  # a third of the memory of a pydantic model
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

    @property
    def day(self) -> date:
        return date.fromisoformat(self.at[:10])

    def event(self) -> "Event":
        kind = next((kind for kind in reversed(KINDS.get(self.action, ())) if kind.claims(self)), Event)
        event = kind(**{name: value for name, value in self.detail.items() if name in kind.fields})
        event.outcome, event.sentence = self.outcome, self.summary
        return event


@dataclass_transform(kw_only_default=True, eq_default=False)
class _Fields:
    fields: ClassVar[dict[str, FieldRule]] = {}

    def __init__(self, **given: Any) -> None:
        vars(self).update(given)

    def __init_subclass__(cls) -> None:
        hints = {name: hint for name, hint in cls.__annotations__.items() if "ClassVar" not in str(hint)}
        own = {name: getattr(hint, "__metadata__", [FieldRule()])[0] for name, hint in hints.items()}
        cls.fields = cls.fields | own


class Event(_Fields):
    action: ClassVar[str] = ""
    title: ClassVar[str] = ""  # the action, for a reader who has never used datamgr
    unfinished: ClassVar[str] = ""  # a sentence for the audit: what it means that this failed
    gives_data: ClassVar[bool] = False  # so restricted data is withheld where it cannot be logged
    if_refused: ClassVar[str | None] = "use-refused"  # the kind of audit finding that a refusal gives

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
        """Whether an entry is of this class. Where classes share an action, the last is asked first."""
        return True

    @cached_property
    def outcome(self) -> Outcome:
        return self.judge()

    @cached_property
    def sentence(self) -> str:
        return self.tell()

    def judge(self) -> Outcome:
        """The outcome of an event that ran to its end."""
        return "ok"

    def tell(self) -> str:
        """One plain sentence, which names no file."""
        return self.summary

    def tell_auditor(self) -> str:
        """The sentence of a stored event that ran to its end, for a reader who does not know datamgr."""
        return self.sentence

    def fail(self, error: DatamgrError, sensitive: bool) -> None:
        self.exit_status = error.exit_status
        self.outcome, self.sentence = _BY_EXIT_STATUS.get(error.exit_status, ("failed", "Did not finish."))
        if self.outcome == "refused" or not sensitive:
            self.error = str(error)
        if isinstance(reasons := error.describe().get("reasons"), list) and reasons:
            self.reasons = reasons

    def detail(self, sensitive: bool = False) -> dict[str, Any]:
        """What the log stores."""
        return {name: rule.for_log(value, sensitive) for name, value, rule in self._given() if rule.for_log}

    def audit_detail(self) -> dict[str, Any]:
        visible = {name: rule.for_audit(value) for name, value, rule in self._given()}
        visible["reasons"] = self.refusal_reasons() or None
        return {name: value for name, value in visible.items() if value is not None}

    def _given(self) -> list[tuple[str, Any, FieldRule]]:
        return [(name, value, self.fields[name]) for name, value in vars(self).items() if name in self.fields]

    def refusal_reasons(self) -> list[str]:
        """Only the parts of a refusal's message that are known to name no file or folder."""
        if self.outcome != "refused":
            return []
        return list(self.reasons) or [text.capitalize() for text in _NOT_ACCEPTED.findall(self.error)]

    def audit_sentence(self) -> str:
        if self.outcome == "refused" and self.exit_status:
            return " ".join(self.refusal_reasons()) or self.sentence
        return f"{self.sentence} {self.unfinished}".strip() if self.exit_status else self.tell_auditor()

    def user_text(self) -> str:
        typed = ((name, getattr(self, name)) for name, rule in self.fields.items() if rule.is_user_text)
        return " ".join(f"{name.capitalize()}: “{text}”." for name, text in typed if text)

    def finding_kind(self) -> str | None:
        """The kind of audit finding that it gives its dataset."""
        return self.if_refused if self.outcome == "refused" else None
