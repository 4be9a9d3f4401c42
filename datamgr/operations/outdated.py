"""`outdated`: ask each source for a newer version, and whether the files are still there."""

from collections.abc import Sequence

from datamgr.catalog.base import DatasetResult, WithExitStatus
from datamgr.catalog.catalog import matching
from datamgr.catalog.origins import SourceSpec
from datamgr.dataset import Dataset
from datamgr.errors import AccessDeniedError, GoneError, TransferError, UsageError
from datamgr.network import connect, open_client
from datamgr.progress import Progress
from datamgr.sources.answers import one_line
from datamgr.sources.interface import News
from datamgr.store import events
from datamgr.store.holdings import Upstream, UpstreamStatus
from datamgr.store.log import now
from datamgr.transfer import Client
from datamgr.words import counted, first_few
from datamgr.workspace import Workspace

MOST_NAMED = 3
_NEWS = ("newer", "changed", "gone")


class Answer(DatasetResult):
    latest: str | None
    status: UpstreamStatus
    source: str
    held: bool
    detail: str = ""
    unchecked: list[str]
    failure: int = 0  # the exit status of what kept the source from answering


class OutdatedReport(WithExitStatus):
    datasets: list[Answer]
    problems: list[str]  # catalog files that could not be read

    @property
    def exit_status(self) -> int:
        if any(answer.status in _NEWS for answer in self.datasets):
            return 1
        return max([2 if self.problems else 0, *(answer.failure for answer in self.datasets)])


def outdated(
    workspace: Workspace, names: Sequence[str], *, everything: bool, progress: Progress
) -> OutdatedReport:
    """With no names, what is held. Of a dataset that is not held, its official source is asked."""
    named = [workspace.dataset(name) for name in names]
    others, problems = workspace.everything() if everything else ([] if names else workspace.held(), [])
    answers = []
    with open_client(workspace, progress) as client:
        for dataset in {dataset.ref: dataset for dataset in [*named, *others]}.values():
            with progress.waiting(f"Asking about {dataset.name}"):
                answers.append(answer := _answer(workspace, dataset, client))
            if answer.status != "unknown" or answer.failure:
                _record(workspace, dataset, answer)
    return OutdatedReport(datasets=answers, problems=problems)


def _answer(workspace: Workspace, dataset: Dataset, client: Client) -> Answer:
    holding = dataset.holding
    sources = {source.id: source for source in dataset.recipe.sources}
    spec = (holding and sources.get(holding.source)) or dataset.recipe.official
    status: UpstreamStatus = "unknown"
    refused = False
    news, detail, failure = News(None), "It is supplied by hand, so there is no source to ask.", 0
    try:
        if spec.downloads:
            same = holding and spec.without_secrets() in holding.recipe.sources
            news = connect(workspace, spec, client).news(holding.revision if holding and same else None)
            status, detail = _compare(workspace, dataset, spec, news)
    except GoneError as error:
        status, detail, refused = "gone", str(error), True
    except (TransferError, AccessDeniedError, UsageError) as error:
        detail, failure, refused = str(error), error.exit_status, True
    names_no_file = news.gone or (refused and spec.grants_access)  # Drive's refusals name a masked id alone
    if dataset.names_are_sensitive and (failure or status in ("changed", "gone")) and not names_no_file:
        detail = (
            f"Its files are not named here. `datamgr fetch {dataset.unambiguous_name} --refresh` says more."
        )
    latest = one_line(news.latest, 100) if news.latest else None
    # A plain address has no versions, so only the catalog can know of a later one.
    shadowed = workspace.catalog.shadowed  # shipped datasets that share only a name with the user's own
    versions = [ref for ref in workspace.catalog.recipes if (ref in shadowed) == (dataset.ref in shadowed)]
    last = matching(dataset.name, versions)[-1:]
    if last and matching(dataset.name, [dataset.ref, *last])[-1] != dataset.ref:
        if holding and status in ("current", "unknown") and not failure:
            status, latest, detail = "newer", last[0].partition("@")[2], f"The catalog has {last[0]}."
        elif not holding and status == "newer":
            status, detail = "current", f"Its files are there, and the catalog also has {last[0]}."
    if dataset.recipe.journal:
        news.unchecked.append("the journal was not asked")
    return Answer(
        **dataset.names,
        latest=latest or (dataset.recipe.version if status == "current" else None),
        status=status,
        source=spec.id,
        held=holding is not None,
        detail=detail,
        unchecked=news.unchecked,
        failure=failure,
    )


def _compare(
    workspace: Workspace, dataset: Dataset, spec: SourceSpec, news: News
) -> tuple[UpstreamStatus, str]:
    """Adds to `news.unchecked` whatever could not be compared."""
    if news.gone:
        return "gone", news.gone
    known = {path: (pin.sha256, pin.bytes) for path, pin in dataset.pins.files_at(spec.id).items()}
    if dataset.holding and dataset.holding.source == spec.id:
        files = workspace.store.files.of(dataset.ref)
        known |= {file.path: (file.sha256, file.bytes) for file in files if file.role == "data"}
        repins = workspace.store.repins.all(dataset.ref)
        for acknowledged in (r.path for r in repins if r.source == spec.id and r.sha256 is None):
            known.pop(acknowledged, None)
    changed, by_size, unseen = set(news.changed), 0, 0
    for file in news.files or ():
        sha256, size = known.get(file.path, (None, None))
        if sha256 and file.sha256:
            if sha256 != file.sha256:
                changed.add(file.path)
        elif size is not None and file.bytes is not None:
            if size != file.bytes:
                changed.add(file.path)
            by_size += 1
        elif file.role == "data":
            unseen += 1
    if news.files is not None and (gone := sorted(known.keys() - {file.path for file in news.files})):
        return "gone", f"Its source no longer has {first_few(gone, MOST_NAMED)}."
    if changed:
        return "changed", f"Its source now has other bytes for {first_few(sorted(changed), MOST_NAMED)}."
    if by_size:
        news.unchecked.append(f"{counted(by_size, 'file')} compared by size alone")
    if unseen:
        news.unchecked.append(f"{counted(unseen, 'file')} there, with nothing to compare")
    return ("newer", "") if news.newer else ("current", "")


def _record(workspace: Workspace, dataset: Dataset, answer: Answer) -> None:
    """A sweep of the catalog leaves no entries in the log for data that was never here."""
    latest = Upstream(at=now(), status=answer.status, latest=answer.latest, of=Upstream.mark(dataset.holding))
    with workspace.store.db.transaction():
        workspace.store.upstream.put(dataset.ref, latest)
        if dataset.holding:
            workspace.log(events.AskedSource(status=answer.status, latest=answer.latest), dataset)
