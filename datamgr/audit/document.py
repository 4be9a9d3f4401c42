"""audit.json, from which every other file of a bundle is made."""

from typing import Any, Literal

from pydantic import AwareDatetime, Field

from datamgr.audit import model
from datamgr.audit.custody import Custody
from datamgr.audit.model import AuditModel, Digest, fact
from datamgr.reports.text import Text

FORMAT_VERSION = 1


class AuditState(AuditModel):
    """How things stood: all of an audit but its history."""

    format: Literal["datamgr-audit"] = "datamgr-audit"
    format_version: Literal[1] = 1
    generated_at: AwareDatetime
    generator: Text
    account: Text = fact("measured", "The computer account that made it.")
    prepared_by: Text | None = fact("attested", "The name given with --by.")
    signer: Digest = Field(description="The id of the key that signed the bundle.")
    scope: model.Scope
    outside: model.Outside | None = Field(default=None, description="Null where the scope is everything.")
    log: model.LogEntry
    rules: list[Text] = fact("stated", "The organisation's own rules in force.")
    findings: list[model.AuditFinding] = Field(description="The gravest first.")
    datasets: list[model.DatasetEntry]
    terms: list[model.TermsEntry]
    runs: list[model.RunEntry] = Field(default_factory=list, description="Oldest first.")
    custody: list[Custody] | None = Field(None, description="Whatever the period. Null up to 0.2.0.")
    policies: list[Digest] | None = fact("measured", "Of each policy.toml's rules.", default=None)
    not_observed: list[Text] = Field(description="What datamgr cannot know.")


class Audit(AuditState):
    """A datamgr audit. `x-known` says how a fact is known: measured by datamgr, stated by the catalog, or
    attested by a person. Fields may be added within a version, so ignore those that you do not know."""

    events: list[model.EventEntry] = Field(description="Oldest first.")

    @property
    def events_besides_runs(self) -> list[model.EventEntry]:
        """Without the starts, reads and ends that a table of `runs` already gives."""
        listed = {run.id for run in self.runs}
        routine = (one for one in self.events if one.action in ("run", "run-read") and one.outcome == "ok")
        given = {one.seq for one in routine if one.detail.get("run") in listed}
        return [one for one in self.events if one.seq not in given]


def audit_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": f"urn:datamgr:audit-json:v{FORMAT_VERSION}",
        **Audit.model_json_schema(mode="serialization"),
    }
