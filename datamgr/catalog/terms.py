"""Terms: our summary of a licence or agreement, as a verdict for each use, and their link to a dataset."""

import hashlib
import json
from collections.abc import Iterable
from datetime import date
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, SerializerFunctionWrapHandler, ValidationInfo, field_validator, model_serializer

from datamgr.catalog.base import AnyCase, Name, Result, Strict

Use = Literal["redistribute", "commercial", "train", "online-service"]
Verdict = Literal["allowed", "conditional", "unclear", "forbidden"]
Via = Literal["own", "parent", "source", "content", "recorded", "rows", "folder"]
CREDENTIALED = "physionet-credentialed-1.5.0"
PHYSIONET_TIERS = {
    "credentialed": CREDENTIALED,
    "restricted": "physionet-restricted-1.5.0",
    "contributor review": "physionet-contributor-review-1.5.0",
}
USES: tuple[Use, ...] = get_args(Use)
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # from the loosest to the strictest
# Stored acceptances hold a hash of these four. It must not follow USES: a new use would void them all.
_FINGERPRINTED: tuple[Use, ...] = ("redistribute", "commercial", "train", "online-service")
_AGREEMENT_KEYS = ("expires", "protocol", "personnel")


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=VERDICTS.index)


def is_stricter(verdict: Verdict, than: Verdict) -> bool:
    return VERDICTS.index(verdict) > VERDICTS.index(than)


def refuses(verdict: Verdict) -> bool:
    return verdict in ("unclear", "forbidden")


class Clause(Strict):
    verdict: Annotated[Verdict, AnyCase]
    reason: str
    conditions: list[str] = []
    read_at: str | None = None  # where the reason was read, if not at the terms' own address


class Permissions(Strict):
    redistribute: Clause
    commercial: Clause
    train: Clause
    online_service: Clause = Field(alias="online-service")


class Terms(Strict):
    format_version: Literal[1] = 1
    id: Name
    version: str = "1"  # raise it when the meaning changes: everyone then accepts again
    title: str
    url: str | None = None  # the real text
    declared: str | None = None  # the licence that the publisher declares, as against our conclusion
    summary: str
    duties: list[str] = []
    expires: date | None = Field(None, strict=False)  # its last day, which a lock file has as text
    protocol: str | None = None
    personnel: list[str] | None = None  # the only accounts that it covers
    needs_acceptance: bool = Field(False, validate_default=True)
    needs_reference: bool = False
    affirmation: str | None = None  # what a person affirms by accepting, unless for adoption only
    unchanged_only: bool = False  # only unchanged copies may be passed on, so no built tables
    duo: list[Annotated[str, Field(pattern=r"^DUO:\d{7}$")]] = []
    permissions: Permissions

    @field_validator("needs_acceptance")
    @classmethod
    def _an_agreement_needs_acceptance(cls, stated: bool, info: ValidationInfo) -> bool:
        return stated or any(info.data.get(key) is not None for key in ("expires", "personnel"))

    @model_serializer(mode="wrap")
    def _without_absent_keys(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Audits know a wording by the hash of its JSON, which must be the same in every release."""
        return {k: value for k, value in write(self).items() if value is not None or k not in _AGREEMENT_KEYS}

    def has_ended(self, today: date) -> bool:
        return self.expires is not None and self.expires < today

    def leaves_out(self, account: str) -> bool:
        return self.personnel is not None and account not in self.personnel

    def clause(self, use: Use) -> Clause:
        clause: Clause = getattr(self.permissions, use.replace("-", "_"))
        return clause

    def tightened_by(self, other: "Terms", *, note: str = "", add_conditions: bool = True) -> Self:
        """With the stricter verdict of the two for each use. `note` follows a reason taken from `other`."""
        clauses = {}
        for use in USES:
            ours, theirs = self.clause(use), other.clause(use)
            clause = ours
            if is_stricter(theirs.verdict, ours.verdict):
                clause = theirs.model_copy(update={"reason": theirs.reason.removesuffix(note) + note})
            if add_conditions:
                conditions = list(dict.fromkeys(ours.conditions + theirs.conditions))
                clause = clause.model_copy(update={"conditions": conditions})
            clauses[use] = clause
        flags = ("needs_acceptance", "needs_reference", "unchanged_only")
        changes = {key: getattr(self, key) or getattr(other, key) for key in (*flags, "protocol")}
        changes["expires"] = min(filter(None, [self.expires, other.expires]), default=None)
        changes["personnel"] = other.personnel
        if self.personnel is not None:
            changes["personnel"] = [account for account in self.personnel if not other.leaves_out(account)]
        return self.model_copy(update={**changes, "permissions": Permissions.model_validate(clauses)})

    @property
    def fingerprint(self) -> str:
        """What an acceptance binds to: the version and verdicts, so that mending a typo voids nothing."""
        meaning = [self.id, self.version, {use: self.clause(use).verdict for use in _FINGERPRINTED}]
        return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()


class Link(Result):
    """One set of terms that binds a dataset, and why it does. `terms/binding.py` decides which it has."""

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
