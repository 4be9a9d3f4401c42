"""`[storage] data`: telling data that was left behind, or is not mounted, from data that is gone."""

import os
import shlex
from pathlib import Path

from datamgr.catalog.config import Config
from datamgr.dataset import Dataset
from datamgr.errors import RefusedError, TransferError, UsageError
from datamgr.store.folders import synced_folder
from datamgr.store.holdings import StoragePlace
from datamgr.store.home import DATA_AREAS, Home
from datamgr.store.store import Store


def require_within_reach(home: Home, store: Store, dataset: Dataset) -> None:
    """Otherwise `fetch` would make a second copy, and `remove` would record a deletion that never was."""
    if os.path.isdir(dataset.managed):
        return
    places = store.places.all()
    for earlier in (home.root, *(Path(place.folder) for place in places)):
        left = Home(earlier).folder("data", dataset.ref)
        if dataset.holding and os.path.isdir(left) and os.listdir(left):
            now = home.storage or home.root
            areas = [str(earlier / area) for area in DATA_AREAS if (earlier / area).is_dir()]
            copy = f"mkdir -p {shlex.quote(str(now))} && {shlex.join(['cp', '-aH', *areas, f'{now}/'])}"
            raise UsageError(
                f"{dataset.name}: its files are still in {earlier}, but `[storage] data` in {home.config} "
                f"now puts data in {now}. Nothing was changed. Put the setting back, or run `{copy}`, then "
                "`datamgr verify`, and delete the old folders."
            )
    if home.storage and not os.path.isdir(home.folder("data", "")):
        known = next((place for place in places if place.folder == str(home.storage)), None)
        if known and not os.path.ismount(known.mount):
            cause = f"nothing is mounted at {known.mount}"
        elif not os.path.isdir(home.storage if known else home.storage.parent):
            cause = "it is not mounted here, or was moved or purged"
        else:
            return
        raise TransferError(
            f"The data folder {home.storage} is not there: {cause}. Nothing was changed. Mount it; or, if it "
            f"has moved, correct `[storage] data` in {home.config}; or, if it is gone for good, run "
            f"`mkdir -p {shlex.quote(str(home.folder('data', '')))}` and `datamgr fetch` each dataset again."
        )


def require_not_synced(home: Home, config: Config, dataset: Dataset) -> None:
    """Before a download: a warning afterwards would come when the upload has begun."""
    approved = [os.path.realpath(folder) for folder in config.storage.approved_sync]
    for area in ("data", "partial"):
        folder = Path(os.path.realpath(home.folder(area, dataset.ref)))
        synced = synced_folder(folder)
        if synced and dataset.restricted and not any(map(folder.is_relative_to, approved)):
            raise RefusedError(
                f"it is restricted, and would be downloaded into the cloud-synced folder {synced}. Nothing "
                f"was downloaded. In {home.config}, set `[storage] data` to another folder; or, if your "
                f"organisation has approved that service for such data, add `approved_sync = ['{synced}']` "
                "under `[storage]`."
            )


def remember(home: Home, store: Store) -> None:
    """Once the folder has been used, its absence is a fault and no longer a first run."""
    if home.storage and os.path.isdir(home.storage) and store.db.exists:
        real = home.storage.resolve()
        mount = next(folder for folder in (real, *real.parents) if os.path.ismount(folder))
        place = StoragePlace(folder=str(home.storage), mount=str(mount))
        if store.places.get("", place.folder) != place:
            store.places.put("", place, place.folder)
