"""`basis`: recording a document that settles an unclear verdict."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from datamgr.catalog.attestations import Basis, stated
from datamgr.catalog.base import Result
from datamgr.catalog.verdicts import Decision
from datamgr.errors import RefusedError, UsageError
from datamgr.store import events
from datamgr.store.hashing import digest_file
from datamgr.store.log import account, now
from datamgr.terms.gate import ONLINE, decision, parse_host, parse_use, unsettled
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import printable


class BasisRecorded(Result):
    name: str
    version: str
    basis: Basis
    decision: Decision  # as it now stands


def record_basis(
    workspace: Workspace,
    name: str,
    *,
    use: str,
    document: Path,
    grantor: str,
    expires: date,
    by: str | None = None,
    note: str | None = None,
    hosts: Sequence[str] = (),
) -> BasisRecorded:
    dataset, asked = workspace.dataset(name), parse_use(use)
    if hosts and asked != ONLINE:
        raise UsageError(f"--host goes only with --use {ONLINE}. Nothing was recorded.")
    digest = digest_file(document)
    if digest.problem or not digest.bytes:
        raise UsageError(f"The document {document} is {digest.problem or 'empty'}. Nothing was recorded.")
    if expires < workspace.today:
        raise UsageError(f"{expires} is in the past. Nothing was recorded.")
    basis = Basis(
        dataset=dataset.ref,
        use=asked,
        grantor=stated(grantor, "--grantor"),
        by=stated(by or account(), "--by"),
        at=now(),
        expires=expires,
        document=printable(document.name),
        document_sha256=digest.sha256,
        note=stated(note, "--note") if note else None,
        terms=[terms.id for terms in dataset.terms],
        hosts=list(dict.fromkeys(map(parse_host, hosts))),
    )
    detail = basis.model_dump(
        include={"use", "grantor", "expires", "document_sha256", "hosts"}, exclude_defaults=True
    )
    with workspace.logged(events.BasisRecorded(**detail), dataset):
        alone = unsettled(workspace, dataset, asked)
        if alone.verdict == "forbidden":
            raise RefusedError(
                f"{dataset.name}: {asked} is forbidden, and a written basis settles only what is unclear. "
                f"{' '.join(alone.reasons)} Nothing was recorded."
            )
        if alone.verdict != "unclear":
            raise UsageError(f"{dataset.name}: {asked} is {alone.verdict} already. Nothing was recorded.")
        workspace.store.bases.append(dataset.ref, basis)
    settled = decision(workspace, dataset, asked, host=next(iter(basis.hosts), None))
    return BasisRecorded(name=dataset.name, version=dataset.recipe.version, basis=basis, decision=settled)
