"""What a fetch or an adoption is asked for: its options, the part, and the parents that it needs."""

import fnmatch
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import unquote, urlsplit

from datamgr.catalog.attestations import stated
from datamgr.catalog.suggestions import suggest
from datamgr.dataset import Dataset
from datamgr.errors import AccessDeniedError, Requirement, UsageError, require_text
from datamgr.jama.options import JournalOptions
from datamgr.sources.interface import RemoteFile
from datamgr.sources.physionet.refusals import ORIGIN
from datamgr.store.files import FileRecord
from datamgr.terms.gate import to_accept
from datamgr.workspace import Workspace


@dataclass(frozen=True)
class Locked:
    """What a lock file says that one dataset must be."""

    files: Mapping[str, str] = field(default_factory=dict)  # SHA-256 by path
    repins: Mapping[str, str] = field(default_factory=dict)  # reasons by path
    withdrawn: Mapping[str, str] = field(default_factory=dict)  # reasons by article id
    revision: str | None = None


@dataclass(frozen=True)
class FetchOptions(JournalOptions):
    source: str | None = None
    include: Sequence[str] = ()
    repin: str | None = None  # the reason
    connections: int | None = None
    jobs: int | None = None
    refresh: bool = False  # ask the source again, even about what is held and intact
    repair: bool = False  # keep to the source and the part that are held
    locked: Locked | None = None

    def __post_init__(self) -> None:
        if self.repin is not None:
            object.__setattr__(self, "repin", stated(self.repin, "--repin"))


class Selection:
    """A pattern matches a path, the end of one, or a folder in one. No pattern means everything."""

    def __init__(self, patterns: Sequence[str]) -> None:
        require_text("".join(patterns))
        self.patterns = list(dict.fromkeys(patterns))
        self._tests = {pattern: _compiled(pattern) for pattern in self.patterns}

    def takes(self, path: str, url: str | None = None) -> bool:
        return not self._tests or any(_matches(*test, path, url) for test in self._tests.items())

    def includes(self, file: RemoteFile | FileRecord) -> bool:
        """The licence and the checksums come with any part."""
        return file.role != "data" or self.takes(file.path, file.url)

    def of(self, files: Sequence[RemoteFile]) -> list[RemoteFile]:
        for pattern, test in self._tests.items():
            if not any(_matches(pattern, test, file.path, file.url) for file in files):
                hint = suggest(pattern, (file.path for file in files[:1000]))
                raise UsageError(f"{pattern!r} matches none of its files.{hint} Nothing was changed.")
        return list(filter(self.includes, files))

    def is_met_by(self, paths: Sequence[str]) -> bool:
        """Known without the source's listing only where every pattern is the whole path of a file."""
        return bool(self.patterns) and set(self.patterns) <= set(paths)


def _compiled(pattern: str) -> re.Pattern[str]:
    tidy = pattern.replace("\\", "/").removeprefix("./").strip("/")
    either = "|".join(map(fnmatch.translate, (tidy, f"*/{tidy}", f"{tidy}/*", f"*/{tidy}/*")))
    return re.compile(either, re.IGNORECASE)


def _matches(pattern: str, test: re.Pattern[str], path: str, url: str | None) -> bool:
    # A file that is stored under its base name can still be chosen by the folder that it has at the source.
    # PhysioNet's paths are kept whole, and the `files/` in its addresses is not a project's own `files/`.
    if url and "/" in pattern and "/" not in path and not url.startswith(f"{ORIGIN}/files/"):
        return bool(test.match(path) or test.match(unquote(urlsplit(url).path)))
    return bool(test.match(path))


def awaits_adoption(dataset: Dataset, source_id: str | None) -> bool:
    """Whether the source is hashes alone, as a lock file gives it, and no copy has been named yet."""
    source, held = dataset.source(source_id), dataset.holding
    return not (source.downloads or source.local_folder or (held and held.source == source.id))


def has_articles(dataset: Dataset, options: FetchOptions) -> bool:
    """Whether a journal's articles are to be gathered. A link list that awaits adoption comes first."""
    return dataset.recipe.journal is not None and not awaits_adoption(dataset, options.source)


def with_default_part(dataset: Dataset, options: FetchOptions) -> FetchOptions:
    """A huge project comes as its recipe's `default_include`, unless the whole is held or locked."""
    held, source, default = dataset.holding, dataset.source(options.source), dataset.recipe.default_include
    whole = held is not None and held.source == source.id and held.complete and not held.include
    if not default or options.include or options.locked or whole or source.role != "official":
        return options
    return replace(options, include=default)


def with_needed_parents(
    workspace: Workspace, dataset: Dataset, options: FetchOptions
) -> list[tuple[Dataset, FetchOptions]]:
    """The parents whose files it needs, each with the options to fetch just those, and then itself."""
    held = dataset.holding
    if options.repair and held:
        options = replace(options, source=held.source, include=held.include or ())
    options = with_default_part(dataset, options)
    group: dict[str, tuple[Dataset, FetchOptions]] = {}
    for parent in dataset.recipe.parents:
        if not parent.needs:
            continue
        ancestor = workspace.dataset(parent.ref)
        theirs = FetchOptions(
            source=ancestor.holding.source if ancestor.holding else None,
            include=parent.needs,
            repin=options.repin,
            connections=options.connections,
            jobs=options.jobs,
        )
        group |= {wanted[0].ref: wanted for wanted in with_needed_parents(workspace, ancestor, theirs)}
    return [*group.values(), (dataset, options)]


def require_obtainable(wanted: Iterable[tuple[Dataset, FetchOptions]]) -> None:
    """Before any acceptance is asked for, since the agreement is made where the person applies."""
    for dataset, options in wanted:
        if _awaits_application(dataset, options.source):
            source = dataset.source(options.source)
            raise AccessDeniedError(
                f"{dataset.name} is given only to people who apply for it. Nothing was fetched.\n"
                f"{source.by_hand}\nThen run: datamgr adopt {dataset.unambiguous_name} PATH",
                [Requirement("apply", "Apply for it, and download it yourself", source.address)],
            )


def _awaits_application(dataset: Dataset, source_id: str | None) -> bool:
    return bool(dataset.source(source_id).by_hand) and awaits_adoption(dataset, source_id)


def awaiting_acceptance(workspace: Workspace, names: Sequence[str]) -> list[Dataset]:
    """So that a face can ask before it fetches."""
    named = [workspace.dataset(name, newest=True) for name in names]
    groups = (with_needed_parents(workspace, one, FetchOptions()) for one in named)
    needed = {dataset.ref: dataset for group in groups for dataset, _ in reversed(group)}
    return to_accept(workspace, [one for one in needed.values() if not _awaits_application(one, None)])
