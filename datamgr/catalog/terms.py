"""Terms: our summary of a licence or agreement, as a verdict for each use."""

import hashlib
import json
from collections.abc import Iterable
from typing import Annotated, Literal, Self, get_args

from pydantic import Field

from datamgr.catalog.base import AnyCase, Name, Strict

Use = Literal["redistribute", "commercial", "train", "online-service"]
Verdict = Literal["allowed", "conditional", "unclear", "forbidden"]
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


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=VERDICTS.index)


def is_stricter(verdict: Verdict, than: Verdict) -> bool:
    return VERDICTS.index(verdict) > VERDICTS.index(than)


def refuses(verdict: Verdict) -> bool:
    return verdict in ("unclear", "forbidden")


class Clause(Strict):
    verdict: Annotated[Verdict, AnyCase]
    reason: str
    conditions: list[str] = Field(default_factory=list)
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
    duties: list[str] = Field(default_factory=list)
    needs_acceptance: bool = False
    needs_reference: bool = False
    affirmation: str | None = None  # what a person affirms by accepting, unless for adoption only
    unchanged_only: bool = False  # only unchanged copies may be passed on, so no built tables
    duo: list[Annotated[str, Field(pattern=r"^DUO:\d{7}$")]] = Field(default_factory=list)
    permissions: Permissions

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
        changes = {flag: getattr(self, flag) or getattr(other, flag) for flag in flags}
        return self.model_copy(update={**changes, "permissions": Permissions.model_validate(clauses)})

    @property
    def fingerprint(self) -> str:
        """What an acceptance binds to: the version and verdicts, so that mending a typo voids nothing."""
        meaning = [self.id, self.version, {use: self.clause(use).verdict for use in _FINGERPRINTED}]
        return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()
