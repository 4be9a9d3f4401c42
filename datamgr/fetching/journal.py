"""Where `fetch` and `adopt` meet JAMA. For any other dataset, each of these does the plain thing or nothing.

Its parser and clients are imported only when they are needed.
"""

from collections.abc import Iterable

from datamgr.catalog.recipe import Recipe
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.fetching.build import build_tables
from datamgr.fetching.in_place import awaits_adoption
from datamgr.fetching.options import FetchOptions
from datamgr.fetching.plan import Request
from datamgr.fetching.record import Recorder
from datamgr.store.hashing import digest_file
from datamgr.store.private_files import write_private
from datamgr.transfer.retrying import LONGEST_WAIT


def has_articles(dataset: Dataset, options: FetchOptions) -> bool:
    """A link list that a lock file left to be adopted comes before any of its pages."""
    return dataset.recipe.journal is not None and not awaits_adoption(dataset, options.source)


def check_options(recipes: Iterable[Recipe], options: FetchOptions) -> None:
    if not any(recipe.journal for recipe in recipes):
        return
    from datamgr.jama.cookies import read_cookies
    from datamgr.jama.transports import TRANSPORTS

    if not 0 <= options.delay <= LONGEST_WAIT:
        raise UsageError(f"--delay is a number of seconds from 0 to {LONGEST_WAIT:.0f}.")
    if options.limit is not None and options.limit < 1:
        raise UsageError("--limit is a number of articles, from 1.")
    if options.include:
        raise UsageError(
            "--include does not choose among a journal's articles. --limit N asks for only a few."
        )
    if options.transport not in TRANSPORTS:
        raise UsageError(f"--transport is {' or '.join(TRANSPORTS)}, not {options.transport!r}.")
    if options.saved and not options.saved.exists():
        raise UsageError(f"There is no file or folder {options.saved}. Nothing was recorded.")
    if options.cookies:
        read_cookies(options.cookies)


def take_saved_link_list(request: Request) -> None:
    """With the pinned list beside the saved copies, adopting needs no network. The download checks it in."""
    if saved := request.options.saved:
        dataset, folder = request.dataset, saved if saved.is_dir() else saved.parent
        for path, pin in dataset.pins.files_at(request.source.id).items():
            if not (dataset.managed / path).exists() and digest_file(folder / path).sha256 == pin.sha256:
                target = request.workspace.home.make_folder("data", dataset.ref) / path
                write_private(target, (folder / path).read_bytes())


def gather_and_build(request: Request, recorder: Recorder) -> None:
    """Fetch or adopt the articles that the held link list names, and build the tables."""
    journal, saved = request.dataset.recipe.journal, request.options.saved
    list_is_intact = all(recorder.records[path].role != "data" for path in recorder.damaged)
    if journal is None:
        build_tables(request, recorder)
    elif list_is_intact and has_articles(request.dataset, request.options):
        from datamgr.jama.adoption import adopt_articles
        from datamgr.jama.articles import Shelf
        from datamgr.jama.building import finish
        from datamgr.jama.gathering import fetch_articles

        shelf = Shelf(request, recorder, journal)
        try:
            adopt_articles(shelf, saved) if saved else fetch_articles(shelf)
        finally:
            finish(shelf)


def advice(request: Request) -> str | None:
    kinds, name = {finding.kind for finding in request.notes.findings}, request.dataset.unambiguous_name
    rest = (
        "Adopt more pages when you have them"
        if request.options.saved
        else "A later run asks only for the rest"
    )
    lines = {
        "incomplete": f"What is held is kept. {rest}; `datamgr show {name} --json` has the links.",
        "layout-changed": "Pages in a changed layout are kept. Once the selector is mended in a copy of the "
        "recipe, they are read again with no new request.",
        "gone": f"If the journal has withdrawn those that are gone, run: datamgr fetch {name} --repin REASON",
    }
    return "\n".join(line for kind, line in lines.items() if kind in kinds) or None
