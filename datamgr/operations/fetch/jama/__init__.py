"""Where `fetch` and `adopt` meet a journal. Its parser and clients are imported only when there is one."""

from datamgr.errors import UsageError
from datamgr.operations.fetch.intake import Intake
from datamgr.operations.fetch.options import FetchOptions
from datamgr.operations.fetch.result import Obtained
from datamgr.operations.fetch.survey import survey
from datamgr.store.hashing import digest_file
from datamgr.store.private_files import write_private
from datamgr.transfer.retrying import LONGEST_WAIT
from datamgr.workspace.selection import Selection


def check_options(options: FetchOptions) -> None:
    from datamgr.sources.jama.cookies import read_cookies
    from datamgr.sources.jama.transports import TRANSPORTS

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


def take_saved_link_list(intake: Intake) -> None:
    """With the pinned list beside the saved copies, adopting needs no network. `Retrieval` checks it in."""
    saved, dataset = intake.options.saved, intake.dataset
    for path, pin in intake.expectations.pins.items() if saved else ():
        assert saved is not None
        file = (saved if saved.is_dir() else saved.parent) / path
        if not (dataset.managed / path).exists() and digest_file(file).sha256 == pin.sha256:
            write_private(intake.workspace.home.make_folder("data", dataset.ref) / path, file.read_bytes())


def after_local_link_list(intake: Intake, recorded: Obtained) -> Intake | None:
    """An intake for the articles, once a journal's list in the user's own folder is on record."""
    ours = ("pages/", "built/")  # damage to these is about to be mended
    if not intake.dataset.recipe.journal or any(
        not (f.path or "").startswith(ours) for f in recorded.findings
    ):
        return None
    dataset = intake.workspace.dataset(intake.dataset.ref)
    fresh = Intake(intake.workspace, dataset, intake.source, intake.options, intake.progress)
    survey(fresh, Selection(()))
    return fresh


def gather(intake: Intake) -> None:
    """Fetch or adopt the articles, and build the tables. The link list is held by now."""
    from datamgr.operations.fetch.jama.adopt import adopt_articles
    from datamgr.operations.fetch.jama.fetch import fetch_articles

    journal = intake.dataset.recipe.journal
    assert journal is not None
    if intake.options.saved:
        adopt_articles(intake, journal, intake.options.saved)
    else:
        fetch_articles(intake, journal)


def advice(intake: Intake) -> str | None:
    kinds, name = {finding.kind for finding in intake.findings}, intake.dataset.name
    rest = (
        "Adopt more pages when you have them"
        if intake.options.saved
        else "A later run asks only for the rest"
    )
    lines = {
        "incomplete": f"What is held is kept. {rest}; `datamgr show {name} --json` has the links.",
        "layout-changed": "Pages in a changed layout are kept. Once the selector is mended in a copy of the "
        "recipe, they are read again with no new request.",
        "gone": f"If the journal has withdrawn those that are gone, run: datamgr fetch {name} --repin REASON",
    }
    return "\n".join(line for kind, line in lines.items() if kind in kinds) or None
