"""What a refusal says: what was stopped, why, and the one way forward that fits."""

import re
from contextlib import suppress

import psutil

from datamgr.guarding.destinations import listener_at
from datamgr.guarding.rules import Content, Destination, Objection
from datamgr.guarding.watchlist import Watchlist
from datamgr.words import first_few, one_line

_TRACKER = re.compile(r"wandb|mlflow|comet|neptune|clear\.?ml|aimstack|tensorboard|dagshub|swanlab")


def explain(objection: Objection, to: Destination, content: Content, watchlist: Watchlist, read: bool) -> str:
    """`read` is whether the run has read any guarded data."""
    refs = watchlist.without_derivatives(objection.datasets)
    names = first_few(list(dict.fromkeys(watchlist.held[ref].name for ref in refs)), 5)
    if objection.kind == "found":
        what = " and ".join(f"{content.found[ref]} of {watchlist.held[ref].name}" for ref in refs)
        why = f"it holds {what}"
    elif objection.kind == "read" and to.place == "local":
        why = f"this run has read {names}"
    elif objection.kind == "read":
        why = f"this run has read {names}, so only downloads may leave"
    elif content.unreadable:
        why = f"the guard cannot read all of it ({content.unreadable}), and it could hold {names}"
    else:
        why = f"it could hold {names}, which the guard cannot look for in full"
    return f"{why}. Nothing of it was sent. {_cure(objection, refs, to, content, watchlist, read)}"


def _cure(
    objection: Objection, refs: list[str], to: Destination, content: Content, watchlist: Watchlist, read: bool
) -> str:
    if to.place == "local":
        return (
            f"{_program_at(to)} listens there, outside this run, and could pass data on, as a gateway or a "
            f"tunnel does. If it keeps data on this machine, add `--internal {to.label}`."
        )
    if objection.kind == "unchecked":
        if not read:
            return "If the program reads no guarded data, add `--reads none`."
        if not content.unreadable and (cure := watchlist.indexes().missing.get(refs[0])):
            return cure
    if objection.kind == "read" and _TRACKER.search(to.host):
        return f"If it gets only numbers, add `--metrics {to.host}`."
    decision = min((watchlist.decision(ref, to.host) for ref in refs), key=lambda d: d.verdict != "forbidden")
    terms = f"By its terms an online service is {decision.verdict}: {decision.refusals[0].clause}"
    if decision.verdict == "forbidden":
        cure = (
            f"{terms} Use a local model. If this is your organisation's own host, add `--internal {to.host}`."
        )
    else:
        # The terms that object may be a parent's, and a permission for that covers all that is made from it.
        owner = watchlist.held.get(decision.refusals[0].dataset, watchlist.held[refs[0]])
        cure = (
            f"{terms} Use a local model, or record a written permission: "
            f"`datamgr basis {owner.unambiguous_name} --use online-service --host {to.host} "
            "--document FILE --grantor WHO --expires DATE`."
        )
    return cure


def _program_at(to: Destination) -> str:
    with suppress(psutil.Error):
        if process := listener_at(to.host, to.port):
            return f"{one_line(process.name())} (process {process.pid})"
    return "Another account's program"
