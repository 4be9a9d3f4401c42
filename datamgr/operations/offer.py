"""What a fetch would take from a source, found with small requests only."""

import glob
from collections import defaultdict
from collections.abc import Collection, Sequence

from datamgr.catalog.base import Result
from datamgr.dataset import Dataset
from datamgr.errors import AccessDeniedError, LoginNeededError
from datamgr.fetching.options import FetchOptions, Selection, require_obtainable, with_needed_parents
from datamgr.network import connect, open_client
from datamgr.progress import Progress
from datamgr.sources.interface import RemoteFile, with_sizes
from datamgr.store import events
from datamgr.terms.gate import require_usable
from datamgr.transfer import Client
from datamgr.workspace import Workspace

MOST_PARTS = 200


class OfferedPart(Result):
    """A file or, where there are too many to choose among, a folder."""

    label: str
    pattern: str  # for `FetchOptions.include`
    files: int
    bytes: int | None  # None where the source does not say
    held: bool
    wanted: bool = True  # False for what the held part leaves out


class Offer(Result):
    dataset: str
    source: str
    parts: list[OfferedPart]  # none for a local folder
    parents: list[OfferedPart]  # what it needs of other datasets, and is not held
    notes: list[str]
    whole: list[str] = []  # what to include, to get all of it

    def options(self, patterns: Collection[str]) -> FetchOptions:
        include = [part.pattern for part in self.parts if part.pattern in patterns]
        is_all = len(include) == len(self.parts)
        return FetchOptions(source=self.source, include=self.whole if is_all else include)

    def to_download(self, patterns: Collection[str]) -> list[OfferedPart]:
        return [part for part in self.parts if part.pattern in patterns and not part.held] + self.parents


def offer(
    workspace: Workspace, name: str, source_id: str | None = None, progress: Progress | None = None
) -> Offer:
    """Raises `LoginNeededError` where a login is wanted, and otherwise refuses as the fetch itself would."""
    dataset = workspace.dataset(name, newest=True)
    source, holding = dataset.source(source_id), dataset.holding
    group = with_needed_parents(workspace, dataset, FetchOptions(source=source.id))
    require_obtainable(group)
    require_usable(workspace, [one for one, _ in group], "fetch")

    notes, parents = [], []
    with open_client(workspace, progress or Progress()) as client:
        for parent, options in group[:-1]:
            held = _held(workspace, parent, options)
            if not Selection(options.include).is_met_by(list(held)):
                files = _listed(workspace, parent, options, client)
                parents += [_part(f"{parent.name}: {f.path}", [f], held) for f in files]
        options = FetchOptions(source=source.id)  # a default part is ticked, and the rest is on offer too
        files = _listed(workspace, dataset, options, client)

    if not source.downloads:
        notes.append("This is a local folder: it is recorded where it lies, and nothing is downloaded.")
    if holding and holding.source != source.id:
        notes.append(f"This replaces the copy from {holding.source}, once all of it has arrived.")
    held = _held(workspace, dataset, options)
    earlier = holding.include if holding and holding.source == source.id else None
    part = Selection(earlier or group[-1][1].include)
    return Offer(
        dataset=dataset.ref,
        source=source.id,
        parts=[
            _part(label, members, held, any(part.takes(f.path, f.url) for f in members))
            for label, members in _grouped(files).items()
        ],
        parents=[one for one in parents if not one.held],
        notes=notes,
        whole=["*"] if dataset.recipe.default_include else [],
    )


def _listed(
    workspace: Workspace, dataset: Dataset, options: FetchOptions, client: Client
) -> list[RemoteFile]:
    spec = dataset.source(options.source)
    if not spec.downloads:
        return []
    try:
        source = connect(workspace, spec, client)
        chosen = Selection(options.include).of(source.listing().files)
        pinned = {path: pin.bytes for path, pin in dataset.pins.files_at(spec.id).items()}
        return source.sizes(with_sizes([file for file in chosen if file.role == "data"], pinned))
    except LoginNeededError:
        raise  # a step on the way, and not yet a refusal
    except AccessDeniedError as error:
        workspace.log_failure(events.Fetched(), dataset, error)
        raise


def _held(workspace: Workspace, dataset: Dataset, options: FetchOptions) -> set[str]:
    if dataset.holding is None or dataset.holding.source != dataset.source(options.source).id:
        return set()
    return {file.path for file in workspace.store.files.of(dataset.ref)}


def _grouped(files: Sequence[RemoteFile]) -> dict[str, list[RemoteFile]]:
    """By the deepest folders that still make a list short enough to read. A folder ends with a slash."""
    groups = {"*": list(files)} if files else {}
    for depth in range(1, max((file.path.count("/") for file in files), default=0) + 2):
        deeper = defaultdict(list)
        for file in files:
            names = file.path.split("/", depth)
            deeper["/".join(names[:depth]) + "/" if len(names) > depth else file.path].append(file)
        if len(deeper) > MOST_PARTS:
            break
        groups = deeper
    return groups


def _part(label: str, files: Sequence[RemoteFile], held: set[str], wanted: bool = True) -> OfferedPart:
    sizes = [file.bytes for file in files if file.bytes is not None]
    return OfferedPart(
        label=label,
        pattern=label if label == "*" else glob.escape(label),
        files=len(files),
        bytes=sum(sizes) if len(sizes) == len(files) else None,
        held=all(file.path in held for file in files),
        wanted=wanted,
    )
