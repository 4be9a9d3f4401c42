"""What a refusal says: what was stopped, why, and the one way forward that fits."""

import re
from contextlib import suppress

import psutil

from datamgr.guarding.destinations import listener_at
from datamgr.guarding.rules import Content, Destination, Objection
from datamgr.guarding.watchlist import Watchlist
from datamgr.words import first_few, one_line

OLLAMA_CLOUD = Destination("ollama.com", 443, "outside")
_TRACKER = re.compile(r"wandb|mlflow|comet|neptune|clear\.?ml|aimstack|tensorboard|dagshub|swanlab")


def explain(
    objection: Objection, to: Destination, content: Content, watchlist: Watchlist, read: bool, doubt: str
) -> str:
    """`read` is whether the run has read any guarded data, and `doubt` how some may have come in unseen."""
    refs = watchlist.without_derivatives(objection.datasets)
    names = first_few(list(dict.fromkeys(watchlist.held[ref].name for ref in refs)), 5)
    if objection.kind == "found":
        what = first_few([f"{content.found[ref]} of {watchlist.held[ref].name}" for ref in refs], 5)
        why = f"it holds {what}"
    elif objection.kind == "read" and to.place == "local":
        why = f"this run has read {names}"
    elif objection.kind == "read" and to.place == "metrics":
        why = f"this run has read {names}, and this logs prose to a host that gets only numbers"
    elif objection.kind == "read":
        why = f"this run has read {names}, so only downloads may leave"
    elif content.unreadable:
        why = f"the guard cannot read all of it ({content.unreadable}), and it could hold {names}"
    else:
        why = f"it could hold {names}, which the guard cannot look for in full"
    if objection.kind == "unchecked" and doubt and not read:
        why += f", since the run {doubt}"
    return f"{why}. Nothing of it was sent. {_cure(objection, refs, to, content, watchlist, read)}"


def _cure(
    objection: Objection, refs: list[str], to: Destination, content: Content, watchlist: Watchlist, read: bool
) -> str:
    if to.place == "local":
        return (
            f"{_program_at(to)} listens there, outside this run, and could pass data on, as a gateway or a "
            f"tunnel does. If it keeps data on this machine, add `--internal {to.label}`."
        )
    if to == OLLAMA_CLOUD:
        return "Ollama passes its cloud models' requests on to that service. Choose a model that runs here."
    if objection.kind == "unchecked":
        if not read:
            return "If the program reads no guarded data, add `--reads none`."
        if not content.unreadable and (cure := watchlist.indexes().missing.get(refs[0])):
            return cure
    if objection.kind == "read" and to.place == "metrics":
        return "Log no text, or give it a name without spaces."
    if objection.kind == "read" and _TRACKER.search(to.host):
        return f"If it gets only numbers, add `--metrics {to.host}`."
    decision = min((watchlist.decision(ref, to.host) for ref in refs), key=lambda d: d.verdict != "forbidden")
    terms = f"By its terms an online service is {decision.verdict}: {decision.refusals[0].clause}"
    if not content.unreadable:  # so it may be a prompt
        terms += " A local model is no such service."
    if decision.verdict == "forbidden":
        return f"{terms} If this is your organisation's own host, add `--internal {to.host}`."
    # The terms that object may be a parent's, and a permission for that covers all that is made from it.
    owner = watchlist.held.get(decision.refusals[0].dataset, watchlist.held[refs[0]])
    return (
        f"{terms} If you have written permission for this one, record it: `datamgr basis "
        f"{owner.unambiguous_name} --use online-service --host {to.host} --document FILE --grantor WHO "
        "--expires DATE`."
    )


def _program_at(to: Destination) -> str:
    with suppress(psutil.Error):
        if process := listener_at(to.host, to.port):
            return f"{one_line(process.name())} (process {process.pid})"
    return "Another account's program"
