"""What a run made: recorded where it lies, as a dataset whose parents are what was read."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, get_args

import tomli_w

from datamgr.catalog.base import Result, check_name
from datamgr.catalog.catalog import matching
from datamgr.catalog.origins import OFFICIAL
from datamgr.catalog.reading import validate
from datamgr.catalog.recipe import Recipe
from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError, UsageError, require_text
from datamgr.progress import Progress
from datamgr.store import events, folders
from datamgr.store.files import FileRecord
from datamgr.store.hashing import digest_all
from datamgr.store.holdings import Bystanders, Check, Holding, Made
from datamgr.store.home import Area
from datamgr.store.locking import locked
from datamgr.store.log import now, timestamp
from datamgr.store.private_files import write_private
from datamgr.terms import binding
from datamgr.words import first_few
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import compare_size_and_time, printable
from datamgr.workspace.listing import listing_digest

# What a framework copies from the base model, or writes the same whatever the data.
_STOCK_FILE = re.compile(
    r"(.*/)?((tokenizer|spiece|sentencepiece(\.bpe)?)\.(json|model(\.v\d+)?)|vocab\.(txt|json|bpe)|merges\.txt"
    r"|(\w+_)?config\.json|special_tokens_map\.json|added_tokens\.json|chat_template\.(jinja|json)|tekken\.json"
    r"|[\w.]+\.index\.json|modules\.json|[\w.]+\.tiktoken|(modeling|configuration|tokenization)_\w+\.py"
    r"|training_args\.bin|scheduler\.pt|scaler\.pt|rng_state(_\d+)?\.pth|zero_to_fp32\.py|README\.md)"
)


class Recorded(Result):
    dataset: str  # NAME@VERSION
    path: str
    files: int
    bytes: int
    parents: list[str]
    restricted: bool
    superseded: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Output:
    workspace: Workspace
    path: Path
    name: str
    before: dict[str, tuple[int, int]]  # the size and time of each file that was there

    @classmethod
    def checked(cls, workspace: Workspace, path: Path | None, name: str | None) -> Self | None:
        """Before the run, so that a mistake does not come to light after days of training."""
        if path is None and name is None:
            return None
        if path is None or name is None:
            raise UsageError("Give --output PATH and --as NAME together. Nothing was run.")
        workspace.home.require_writable("`run --output`")
        try:
            check_name(name)
        except ValueError as error:
            raise UsageError(f"--as takes a name with no version: {error}. Nothing was run.") from None
        made = {entry.dataset for entry in workspace.store.log.events(action=events.RunMade.action)}
        same = _versions(workspace, name)
        if same and made.isdisjoint(same):
            raise UsageError(f"{name} is a dataset that no run made. Choose another name. Nothing was run.")
        path = Path(os.path.abspath(os.path.expanduser(path)))
        require_text(str(path))
        real = Path(os.path.realpath(path))
        if Path.cwd().is_relative_to(real):
            raise UsageError(f"--output {path} would take in the folder that you work in. Nothing was run.")
        home = workspace.home
        taken = {"datamgr's home": home.root}
        taken |= {f"datamgr's {area} folder": home.folder(area, "") for area in get_args(Area)}
        for dataset in workspace.held():
            if dataset.made:
                continue
            place, others = dataset.folder, workspace.store.bystanders.get(dataset.ref)
            if others and others.everything and (only := workspace.store.files.page(dataset.ref, limit=1)):
                place = Path(dataset.locate(only[0]))  # a single file was recorded
            taken[f"the files of {dataset.name}"] = place
        for what, place in taken.items():
            if real.is_relative_to(place.resolve()) or place.resolve().is_relative_to(real):
                raise UsageError(
                    f"--output {path} overlaps {what}. Choose a place of its own. Nothing was run."
                )
        return cls(workspace, path, same[-1].partition("@")[0] if same else name, _sizes_and_times(path))

    def record(self, run: str, read: list[Dataset], status: int, progress: Progress) -> Recorded | None:
        """Even after a failure, since a checkpoint of half a run is as restricted as the last."""
        workspace, present = self.workspace, _sizes_and_times(self.path)
        if status and present in ({}, self.before):
            return None
        event = events.RunMade(run=run)
        with workspace.logged_on_failure(event, None):
            if not present:
                raise CheckFailedError(
                    f"The program left no file at {self.path}, so {self.name} was not recorded."
                )
            folder = self.path if self.path.is_dir() else self.path.parent
            files = self._hashed(folder, present, progress)
            with locked(workspace.home.lock_file(f"{self.name.lower()}.made"), progress):
                workspace.reread_catalog()
                kept = self._left_over(folder, files, present, read)
                read = [*read, *kept]
                parents = self._parents(read)
                recipe = self._write_recipe(parents)
                superseded = self._overwritten()
                event.files, event.bytes = len(files), sum(file.bytes for file in files)
                event.listing_sha256 = listing_digest((file.path, file.sha256) for file in files)
                event.superseded = [dataset.ref for dataset in superseded]
                holding = Holding(
                    dataset=recipe.ref,
                    recipe=recipe,
                    recipe_sha256=recipe.sha256,
                    lineage=binding.of_output(workspace.dataset(recipe.ref), read),
                    source=OFFICIAL,
                    origin="local",
                    folder=str(folder),
                    complete=True,
                    files=event.files,
                    bytes=event.bytes,
                    obtained_at=now(),
                    checked=Check(at=now(), by="run"),
                    made=Made(run=run, stock=self._stock(files)),
                )
                dataset = self._store(holding, files, superseded, event)
        return Recorded(
            dataset=dataset.ref,
            path=str(self.path),
            files=holding.files,
            bytes=holding.bytes,
            parents=parents,
            restricted=dataset.restricted,
            superseded=list(event.superseded),
            warnings=_warnings(dataset, status, kept),
        )

    def _hashed(
        self, folder: Path, present: dict[str, tuple[int, int]], progress: Progress
    ) -> list[FileRecord]:
        task, at, files = f"Hashing {self.name}", timestamp(), []
        with progress.task(task, sum(size for size, _ in present.values())):
            sized = ((path, str(folder / path), size) for path, (size, _) in present.items())
            for path, digest in digest_all(sized, progress, task):
                if problem := digest.problem or (printable(path) != path and "its name is not valid text"):
                    raise CheckFailedError(
                        f"{self.name} was not recorded, because of a file in {self.path}: {problem}. Mend "
                        "that, and record it with `datamgr run --reads NAME --output PATH --as NAME -- true`."
                    )
                about = (digest.bytes, digest.sha256, digest.mtime_ns, at)
                files.append(FileRecord(path, "data", *about, "first-seen", location=path))
        return files

    def _left_over(
        self, folder: Path, files: list[FileRecord], present: dict[str, tuple[int, int]], read: list[Dataset]
    ) -> list[Dataset]:
        """Earlier outputs that this one takes in, as when an old checkpoint lies beside the new."""
        untouched = {
            (file.sha256, os.path.realpath(folder / file.path))
            for file in files
            if file.bytes and present[file.path] == self.before.get(file.path)
        }
        if not untouched:
            return []
        hashes, known, found = {sha256 for sha256, _ in untouched}, {one.ref for one in read}, []
        for dataset in self.workspace.held():
            if dataset.made and dataset.ref not in known:
                own = (f for f in self.workspace.store.files.of(dataset.ref) if f.sha256 in hashes)
                own = (file for file in own if file.path not in dataset.made.stock)
                if any((file.sha256, os.path.realpath(dataset.locate(file))) in untouched for file in own):
                    found.append(dataset)
        return found

    def _parents(self, read: list[Dataset]) -> list[str]:
        """A job that resumes a hundred times would otherwise have a hundred generations."""
        refs = ([p.ref for p in one.recipe.parents] if one.name == self.name else [one.ref] for one in read)
        return list(dict.fromkeys(ref for some in refs for ref in some))

    def _write_recipe(self, parents: list[str]) -> Recipe:
        workspace = self.workspace
        numbers = [ref.partition("@")[2] for ref in _versions(workspace, self.name)]
        version = str(1 + max((int(number) for number in numbers if number.isdecimal()), default=0))
        document: dict[str, Any] = {"format_version": 1, "name": self.name, "version": version}
        # Unknown is never fine: with no parent, nothing says that it may go anywhere.
        document["terms"] = "derived" if parents else "unstated"
        # A parent whose recipe is gone binds it through the recorded lineage alone.
        named = (ref.partition("@") for ref in parents if _is_in_catalog(workspace, ref))
        document["parents"] = [{"name": name, "version": its_version} for name, _, its_version in named]
        document["sources"] = [{"kind": "local", "folder": str(self.path)}]
        recipe = validate(Recipe, document, "The recipe")
        write_private(
            workspace.home.catalog / "recipes" / f"{recipe.ref}.toml", tomli_w.dumps(document).encode()
        )
        workspace.reread_catalog()
        return recipe

    def _overwritten(self) -> list[Dataset]:
        real, found = os.path.realpath(self.path), []
        for dataset in self.workspace.held():
            if dataset.made and not dataset.superseded:
                files = self.workspace.store.files.of(dataset.ref)
                ours = [f for f in files if Path(os.path.realpath(dataset.locate(f))).is_relative_to(real)]
                if ours and (dataset.name == self.name or compare_size_and_time(dataset, ours).damaged):
                    found.append(dataset)
        return found

    def _stock(self, files: list[FileRecord]) -> list[str]:
        """Files that restrict no other copy: by name, or because the same bytes are held as open data."""
        hashes, store = {file.sha256 for file in files}, self.workspace.store
        held = (dataset for dataset in self.workspace.held() if not dataset.restricted)
        known = {
            file.sha256 for dataset in held for file in store.files.of(dataset.ref) if file.sha256 in hashes
        }
        return sorted(file.path for file in files if file.sha256 in known or _STOCK_FILE.fullmatch(file.path))

    def _store(
        self, holding: Holding, files: list[FileRecord], superseded: list[Dataset], event: events.RunMade
    ) -> Dataset:
        store, ref = self.workspace.store, holding.dataset
        with store.db.transaction():
            store.files.put(ref, files)
            store.holdings.put(ref, holding)
            if holding.folder != str(self.path):
                store.bystanders.put(ref, Bystanders(digests=[], everything=True))
            for old in superseded:
                assert old.holding and old.made
                made = old.made.model_copy(update={"superseded_by": ref})
                store.holdings.put(old.ref, old.holding.model_copy(update={"made": made}))
            dataset = self.workspace.dataset(ref)
            event.ancestors = dataset.ancestors
            self.workspace.log(event, dataset)
        return dataset


def _versions(workspace: Workspace, name: str) -> list[str]:
    """Those that were removed too, so that a number is never used twice."""
    store = workspace.store
    return matching(name, {*workspace.catalog.recipes, *store.holdings.datasets(), *store.log.datasets()})


def _is_in_catalog(workspace: Workspace, ref: str) -> bool:
    with suppress(UsageError):
        return bool(binding.lineage_of(workspace.catalog, workspace.catalog.recipe(ref)))
    return False


def _sizes_and_times(path: Path) -> dict[str, tuple[int, int]]:
    files = {path.name: path} if path.is_file() else {name: path / name for name in folders.walk(path)}
    statuses = ((name, file.stat()) for name, file in sorted(files.items()) if file.exists())
    return {name: (status.st_size, status.st_mtime_ns) for name, status in statuses}


def _warnings(dataset: Dataset, status: int, kept: list[Dataset]) -> list[str]:
    warnings = [f"{dataset.ref} is what a program left that ended with status {status}."] if status else []
    if kept:
        earlier = first_few([one.ref for one in kept], 5)
        warnings.append(
            f"{dataset.ref} holds files that were left from {earlier}, and so "
            "inherits those terms too. To start afresh, give --output an empty folder."
        )
    if not dataset.ancestors:
        warnings.append(
            f"No dataset was seen to be read, so the terms of {dataset.ref} are unstated, and it cannot be "
            "passed on. Native code opens files unseen: name what it reads with --reads."
        )
    if dataset.restricted and (exposed := folders.exposure(dataset.folder)):
        warnings.append(
            f"{dataset.ref} is restricted, and it lies in {exposed}. Take care that it is not passed on."
        )
    return warnings
