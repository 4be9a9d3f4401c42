"""What every operation works in: a home, its config, the catalog and the store."""

import os
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self, TypeVar

from datamgr.cached import cached_property
from datamgr.catalog.catalog import Catalog, load_catalog, matching, unordered
from datamgr.catalog.config import read_config
from datamgr.catalog.policies import Policy, policy_files, read_policy
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.terms import Link
from datamgr.dataset import Dataset
from datamgr.errors import CancelledError, DatamgrError, UsageError, disk_failure
from datamgr.migrations import deletions, unexamined_copies
from datamgr.progress import Progress
from datamgr.store.events import KINDS, Event
from datamgr.store.holdings import Deletion, Holding, Trace, Upstream
from datamgr.store.home import Home
from datamgr.store.locking import locked
from datamgr.store.log import now
from datamgr.store.store import Store
from datamgr.store.vault import Vault
from datamgr.terms import binding
from datamgr.terms.twins import Twins
from datamgr.workspace import storage

_Event = TypeVar("_Event", bound=Event)


class Workspace:
    """Any thread may use it."""

    def __init__(
        self,
        root: Path | None = None,
        *,
        ask_passphrase: Callable[[], str] | None = None,
        notify: Callable[[str], None] = lambda text: None,
    ) -> None:
        home = Home.locate(root)
        self.config = read_config(home.config)
        self.home = replace(home, storage=Path(data)) if (data := self.config.storage.data) else home
        self.vault = Vault(
            self.home, lambda: self.policy.tightened_in("allow_key_file"), None, ask_passphrase, notify
        )
        self.store = Store(self.vault)
        self._upgraded = False
        self._warned: set[str] = set()  # each warning is given once
        self._twins: tuple[object, Twins] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.store.db.close()
        if vars(self).pop("temporary", None):
            self._temporary.cleanup()

    @cached_property
    def temporary(self) -> Path:
        """For what a read-only home cannot take. It goes when the workspace does."""
        self._temporary = TemporaryDirectory(prefix="datamgr-", ignore_cleanup_errors=True)
        return Path(self._temporary.name)

    @property
    def today(self) -> date:
        return now().date()

    @cached_property
    def catalog(self) -> Catalog:
        return load_catalog(self._catalog_folders())

    @cached_property
    def policy_files(self) -> list[Path]:
        """Whether or not they exist."""
        return policy_files(self._catalog_folders())

    @cached_property
    def policy(self) -> Policy:
        return read_policy(self.policy_files, self.home.config, self.config.policy)

    def _catalog_folders(self) -> list[Path]:
        named = [self.home.root / os.path.expanduser(folder) for folder in self.config.catalogs]
        for folder in named:
            # Skipping it would lose whatever terms or policy it tightens.
            if not os.path.isdir(folder):
                raise UsageError(f"{self.home.config}: `catalogs` names {folder}, which is not a folder.")
        return [*named, self.home.catalog]

    def reread_catalog(self) -> None:
        for name in ("catalog", "policy_files", "policy"):
            self.__dict__.pop(name, None)
        self._twins = None

    def dataset(self, name: str, *, newest: bool = False) -> Dataset:
        """With no version in `name`: the highest that is held, unless none is or `newest` is asked for."""
        self._upgrade_once()
        refs = self.store.holdings.datasets()
        held, known = self.versions(name, refs)
        candidates = held if held and not (newest and known) else known
        if (warning := unordered(candidates)) and warning not in self._warned:
            self._warned.add(warning)
            self.vault.notify(f"Warning: {warning}")
        if held and candidates is held:
            name = held[-1]
        elif known and self.catalog.shadowed:
            self.catalog.raise_problem(name)
            name = known[-1]
        holding = self.store.holdings.get(name) if held else None
        if holding and name not in self.catalog.recipes:
            self.catalog.raise_problem(holding.dataset, ("recipes",))
            return self._as_recorded(holding)
        try:
            recipe = self.catalog.recipe(name)
            return self._from_catalog(recipe, self.store.holdings.get, self._versioned(refs))
        except UsageError:
            if holding and holding.made:  # a model outlives the recipes of its data
                return self._as_recorded(holding)
            raise

    def versions(self, name: str, held_refs: Iterable[str]) -> tuple[list[str], list[str]]:
        """The refs that `name` can mean: those held, and those in the catalog."""
        held, known = matching(name, held_refs), matching(name, self.catalog.recipes)
        shadowed = self.catalog.shadowed
        if shadowed.isdisjoint(known) or shadowed.issuperset(known):
            return held, known
        # A shipped dataset and the user's own share the name. It keeps the meaning that it had here first.
        holdings = filter(None, map(self.store.holdings.get, held))
        first = min(holdings, key=lambda holding: holding.obtained_at, default=None)
        shipped = first is not None and first.dataset in shadowed
        held = [ref for ref in held if (ref in shadowed) == shipped]
        return held, [ref for ref in known if (ref in shadowed) == shipped]

    def held(self) -> list[Dataset]:
        """Everything of which something is held, even if its recipe is now broken or gone."""
        self._upgrade_once()
        return self._held()

    def _held(self) -> list[Dataset]:
        catalog = self.catalog  # first, so that reading a holding reuses the validators that it builds
        holdings = {holding.dataset: holding for holding in self.store.holdings.all()}
        datasets, versioned = [], self._versioned(holdings)
        for ref, holding in sorted(holdings.items()):
            try:
                datasets.append(self._from_catalog(catalog.recipe(ref), holdings.get, versioned))
            except UsageError:
                datasets.append(self._as_recorded(holding))
        return datasets

    def removed(self) -> list[Dataset]:
        """Those that are no longer held, and whose index was kept since copies of them remain."""
        datasets, store = [], self.store
        for ref in store.kept_indexes.datasets():
            from datamgr.leaks.index.file import Index

            kept = store.kept_indexes.get(ref)
            gone = next((one for one in reversed(store.deletions.all(ref)) if one.followed), None)
            if kept and gone and gone.recipe and not store.holdings.get(ref):
                file = self.home.folder("index", ref) / kept.file
                if Index.current(file, store.key_for("index"), kept.stamp):
                    lineage = [binding.with_current_terms(self.catalog, link) for link in gone.lineage]
                    pins, folder = self.catalog.pins_for(gone.recipe), self.home.folder("data", ref)
                    datasets.append(Dataset(gone.recipe, pins, lineage, None, folder, lambda _: []))
        return datasets

    def everything(self) -> tuple[list[Dataset], list[str]]:
        """The held datasets and then the rest of the catalog, with a message for each broken file."""
        datasets = self.held()
        holdings = {dataset.ref: dataset.holding for dataset in datasets}
        problems = [problem.message for problem in self.catalog.problems]
        versioned = self._versioned(holdings)
        for ref, recipe in sorted(self.catalog.recipes.items()):
            try:
                dataset = self._from_catalog(recipe, holdings.get, versioned)
                if ref not in holdings:
                    datasets.append(dataset)
            except UsageError as error:
                problems.append(str(error))
        return datasets, problems

    def derived_from(self, dataset: Dataset) -> list[str]:
        """What is held that was made from it, directly or not."""
        return [
            holding.dataset
            for holding in self.store.holdings.all()
            if any((link.dataset, link.via) == (dataset.ref, "parent") for link in holding.lineage)
        ]

    def twins_of(self, dataset: Dataset, more_hashes: Iterable[str] = ()) -> list[Link]:
        """`more_hashes` are those of files that lie with it, and are not on record."""
        revision, known = self.store.files.revision, self._twins
        if known is None or known[0] != revision:
            known = self._twins = revision, Twins(self.store, self.catalog, self._lineage_of)
        twins = known[1].of(dataset, more_hashes)
        links = binding.from_twins(dataset, twins, lambda ref: bool(self.store.acceptances.all(ref)))
        known_links = [*dataset.lineage, *links]
        return links + binding.from_traces(self.catalog, known_links, self.traces(dataset), self.is_allowed)

    def traces(self, dataset: Dataset) -> list[Trace]:
        """Those of the copy and of its ancestors, held or removed."""
        refs = [dataset.ref] if dataset.holding else []
        refs += [link.dataset for link in dataset.lineage if link.via == "parent"]
        return [trace for ref in refs for trace in self.store.traces.all(ref)]

    def is_allowed(self, sha256: str) -> bool:
        """As a false alarm."""
        return bool(self.store.false_alarms.get("", f"redistribute:{sha256}"))

    def deletions(self, ref: str | None = None) -> list[Deletion]:
        return [deletions.upgraded(one, self.catalog, self.dataset) for one in self.store.deletions.all(ref)]

    def upstream(self, dataset: Dataset) -> Upstream | None:
        """The last answer of `outdated`, unless the copy has changed since."""
        answer = self.store.upstream.get(dataset.ref)
        return answer if answer and answer.of == Upstream.mark(dataset.holding) else None

    @contextmanager
    def exclusive(self, dataset: Dataset, progress: Progress) -> Iterator[None]:
        """Hold it while changing or checking a dataset's files, and look the dataset up again inside."""
        waiting = f"{dataset.name}: waiting for another command that is working on it."
        with locked(self.home.lock_file(dataset.ref), progress, waiting):
            self.require_within_reach(dataset)
            try:
                yield
            finally:
                with suppress(DatamgrError):  # it only sharpens a later message
                    storage.remember(self.home, self.store)

    def require_within_reach(self, dataset: Dataset) -> None:
        if not (dataset.holding and dataset.holding.folder) or self.store.files.any_managed(dataset.ref):
            storage.require_within_reach(self.home, self.store, dataset)

    def log(self, event: Event, dataset: Dataset | None = None, *, needed: bool = False) -> None:
        # Asked only where it matters: after each write, the answer takes comparing all held files anew.
        names_files = event.detail(sensitive=True) != event.detail(sensitive=False)
        sensitive = bool(names_files and dataset and dataset.names_are_sensitive)
        needed = needed or bool(event.gives_data and dataset and dataset.restricted)
        self.store.log.record(event, dataset.ref if dataset else None, sensitive, needed=needed)

    @contextmanager
    def logged(self, event: _Event, dataset: Dataset | None = None) -> Iterator[_Event]:
        """Log the event however it ends, with whatever has been filled in by then."""
        with self.logged_on_failure(event, dataset):
            yield event
        self.log(event, dataset)

    @contextmanager
    def logged_on_failure(self, event: Event, dataset: Dataset | None) -> Iterator[None]:
        try:
            try:
                yield
            except OSError as error:
                raise disk_failure(error) from None
        except (DatamgrError, KeyboardInterrupt) as error:
            cause = error if isinstance(error, DatamgrError) else CancelledError()
            # If the log cannot be written either, the first failure is still the one to tell.
            with suppress(DatamgrError, OSError):
                self.log_failure(event, dataset, cause)
            raise

    def log_failure(self, event: Event | str, dataset: Dataset | None, error: DatamgrError) -> None:
        event = KINDS[event][0]() if isinstance(event, str) else event
        event.fail(error, bool(dataset and dataset.names_are_sensitive))
        self.log(event, dataset)

    def _upgrade_once(self) -> None:
        if not self._upgraded:
            unexamined_copies.upgrade(self.store, self.catalog, self._held)
            self._upgraded = True

    def _lineage_of(self, ref: str) -> list[Link]:
        """Even if its recipe is broken."""
        try:
            return self._from_catalog(self.catalog.recipe(ref), self.store.holdings.get).lineage
        except UsageError:
            holding = self.store.holdings.get(ref)
            return self._as_recorded(holding).lineage if holding else []

    def _versioned(self, held: Iterable[str]) -> set[str]:
        """The names of which more than one version is held or in the catalog."""
        names = Counter(ref.partition("@")[0] for ref in {*self.catalog.recipes, *held})
        return {name for name, versions in names.items() if versions > 1}

    def _from_catalog(
        self, recipe: Recipe, holding_of: Callable[[str], Holding | None], versioned: Container[str] = ()
    ) -> Dataset:
        lineage = self._in_force(binding.of_copy(self.catalog, recipe, holding_of, self.store.evidence.all))
        holding = holding_of(recipe.ref)
        folder = self.home.folder("data", recipe.ref)
        pins = self.catalog.pins_for(recipe)
        return Dataset(recipe, pins, lineage, holding, folder, self.twins_of, recipe.name in versioned)

    def _in_force(self, lineage: list[Link]) -> list[Link]:
        """An output has recorded the traces of what it was made from, which may since have been set aside."""
        return [link for link in lineage if not (link.trace and self.is_allowed(link.trace))]

    def _as_recorded(self, holding: Holding) -> Dataset:
        """For a copy whose recipe is gone or broken."""
        lineage = [binding.with_current_terms(self.catalog, link) for link in self._in_force(holding.lineage)]
        folder = self.home.folder("data", holding.dataset)
        pins = self.catalog.pins_for(holding.recipe)
        return Dataset(holding.recipe, pins, lineage, holding, folder, self.twins_of, has_other_versions=True)
