"""The guard's answer to each request, and its count of them."""

import os
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from datamgr.errors import DatamgrError
from datamgr.guarding.child.datamgr_hook import Inside, plain_host
from datamgr.guarding.contents import LARGEST_BODY, Message
from datamgr.guarding.reads import Reads
from datamgr.guarding.watchlist import Watch, Watchlist
from datamgr.store import events
from datamgr.store.events import Passage
from datamgr.workspace import Workspace

_MOST_HOSTS = 500
_OTHER_HOSTS = "other hosts"


class Judge:
    def __init__(
        self,
        workspace: Workspace,
        watch: Watch,
        reads: Reads,
        run: str,
        inside: Inside,
        declared: bool,
        tell: Callable[[str], None],
    ) -> None:
        self._workspace, self._watch, self._reads, self._run = workspace, watch, reads, run
        self._inside, self._declared, self._tell = inside, declared, tell
        self.hosts: dict[str, Counter[str]] = defaultdict(Counter)
        self.sent: dict[tuple[str, str, Passage], None] = {}
        self._told: set[str] = set()
        self._lock = threading.RLock()

    @property
    def reached(self) -> list[str]:
        """The online services that any request was passed to."""
        return [host for host, counts in self.hosts.items() if counts["passed"] and host not in self._inside]

    def request(self, hosts: list[str], message: Message) -> str | None:
        outside = [host for host in hosts if host not in self._inside]
        try:
            why = self._objection(outside, message) if outside else None
        except (DatamgrError, OSError) as error:
            why = f"the guard cannot check it. {error}"
        if why:
            return self.refuse(outside[0], why)
        self._count((outside or hosts)[0], "passed")
        return None

    def stream(self, hosts: list[str]) -> str | None:
        outside = [host for host in hosts if host not in self._inside]
        why = self._unreadable(self._watch.current(), outside, "a WebSocket")
        return why and self.refuse(outside[0], why)

    def refuse(self, host: str, why: str) -> str:
        self._count(host, "refused")
        text = f"datamgr refused a request to {host}: {why}"
        with self._lock:
            if text not in self._told and len(self._told) < events.MOST_LOGGED:
                self._told.add(text)
                self._tell(text)  # some clients show only the status
        return text

    def question(self, asked: dict[str, Any]) -> dict[str, Any]:
        if "stopped" in asked:
            host = plain_host(asked["stopped"])
            self._count(host if re.fullmatch(r"[\w.:-]{1,254}", host) else _OTHER_HOSTS, "refused")
            return {}
        try:
            if "opened" in asked:
                return self._reads.opened(asked["opened"])
            if asked["home"] != os.path.realpath(self._workspace.home.root):
                return {}
            if "read" in asked:
                self._reads.handed_over(asked["read"], asked["table"])
        except DatamgrError as error:
            return {"refusal": str(error)}
        return {"run": self._run}

    def _objection(self, hosts: list[str], message: Message) -> str | None:
        if message.too_large:
            return f"its body is over {LARGEST_BODY >> 20} MiB, which is the most that the guard reads."
        watched = self._watch.current()
        found, unread = watched.look_at(message)
        if closed := _closed(watched, [ref for ref in found if ref in watched.guarded], hosts):
            for ref, host in closed.items():
                self._note(watched, ref, host, "refused")
            held = " and ".join(f"{found[ref]} of {watched.held[ref].name}" for ref in closed)
            return f"it holds {held}. Nothing of it was sent. {_routes(watched, closed)}"
        if unread and (why := self._unreadable(watched, hosts, unread[0], [*found])):
            return why
        for ref in found:
            for host in hosts:
                self._note(watched, ref, host, "basis" if ref in watched.guarded else "public")
        return None

    def _unreadable(
        self, watched: Watchlist, hosts: list[str], what: str, found: list[str] | None = None
    ) -> str | None:
        at_stake = watched.guarded
        if self._declared:
            with self._lock:
                touched = {*self._reads.datasets, *(ref for ref, _, _ in self.sent), *(found or ())}
            at_stake = at_stake if touched.intersection(at_stake) else []
        if not (closed := _closed(watched, at_stake, hosts)):
            return None
        names = list(dict.fromkeys(watched.held[ref].name for ref in closed))
        return (
            f"the guard cannot read all of it ({what}), and guarded data is held here "
            f"({', '.join(names[:5])}). Nothing of it was sent. If the program reads no guarded data, name "
            "what it does read with `datamgr run --reads NAME`."
        )

    def _note(self, watched: Watchlist, ref: str, host: str, passage: Passage) -> None:
        with self._lock:
            if (ref, host, passage) not in self.sent:
                dataset = watched.held[ref]
                event = events.RunSent(run=self._run, host=host, passage=passage, ancestors=dataset.ancestors)
                self._workspace.log(event, dataset)
                self.sent[ref, host, passage] = None

    def _count(self, host: str, outcome: str) -> None:
        with self._lock:
            self.hosts[host if host in self.hosts or len(self.hosts) < _MOST_HOSTS else _OTHER_HOSTS][
                outcome
            ] += 1


def _closed(watched: Watchlist, refs: list[str], hosts: list[str]) -> dict[str, str]:
    """For each of these datasets that may not go, a host that is closed to it."""
    return {ref: host for ref in refs for host in reversed(hosts) if watched.decision(ref, host).refused}


def _routes(watched: Watchlist, closed: dict[str, str]) -> str:
    decisions = {ref: watched.decision(ref, host) for ref, host in closed.items()}
    ref, strictest = min(decisions.items(), key=lambda pair: pair[1].verdict != "forbidden")
    routes = "You can use a local model, or a host of your organisation that is listed in `[guard] internal`."
    if strictest.verdict == "unclear":
        routes += (
            f" If you have written permission for this service, record it{' for each' * (len(closed) > 1)}: "
            f"`datamgr basis {watched.held[ref].unambiguous_name} --use online-service --host {closed[ref]} "
            "--document FILE --grantor WHO --expires DATE`."
        )
    return f"By its terms that is {strictest.verdict}: {strictest.refusals[0].clause} {routes}"
