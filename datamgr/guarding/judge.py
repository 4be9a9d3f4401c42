"""The guard's answer to each connection, request and question, and its count of them."""

import os
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from datamgr.errors import DatamgrError
from datamgr.guarding import rules
from datamgr.guarding.destinations import Destinations, is_listening, is_name_server
from datamgr.guarding.files.opened_files import OpenedFiles
from datamgr.guarding.files.reads import Reads
from datamgr.guarding.refusals import OLLAMA_CLOUD, explain
from datamgr.guarding.requests.contents import Message
from datamgr.guarding.requests.downloads import chosen_text, free_words, is_download
from datamgr.guarding.requests.metrics import has_prose, logged_texts
from datamgr.guarding.rules import Content, Destination
from datamgr.guarding.watchlist import Watchlist
from datamgr.store import events
from datamgr.store.events import Passage

Tell = Callable[[str], None]
_Look = Callable[[Watchlist], Content]
_MOST_HOSTS = 500
_OTHER_HOSTS = "other hosts"
_OLLAMA_PORT = 11434
_GIT_PUSH = "application/x-git-receive-pack-request"
_CLOUD_MODEL = re.compile(rb'"model"\s*:\s*"[^"]*[:-]cloud"', re.IGNORECASE)


class Judge:
    """Any thread may ask. An answer in words is a refusal, for the program to read."""

    def __init__(self, reads: Reads, files: OpenedFiles, destinations: Destinations, tell: Tell) -> None:
        self._workspace, self._live, self._tell = reads.workspace, reads.live, tell
        self._reads, self._files, self.destinations = reads, files, destinations
        # How many requests to each have "passed", been "refused", or passed "unchecked".
        self.hosts: dict[str, Counter[str]] = defaultdict(Counter)
        self.inside: set[str] = set()
        self.sent: dict[tuple[str, str, Passage], None] = {}
        self._unix_sockets: dict[int, Destination] = {}  # connections to local listeners, by inode
        self._told: set[tuple[str, str]] = set()
        self._lock = threading.RLock()

    @property
    def reached(self) -> list[str]:
        """The online services that any request was passed to."""
        return [host for host, counts in self.hosts.items() if counts["passed"] and host not in self.inside]

    def destination(self, host: str, port: int) -> Destination:
        to = self.destinations.of_address(host, port, self._live.current().permitted_hosts)
        own = to.on_this_machine and to.place != "inside" and self.destinations.is_own(host, port)
        return to._replace(place="inside") if own else to

    def download(self) -> Callable[[bytes | None], None]:
        return self._files.written.download()

    def has_anything_to_look_for(self) -> bool:
        watchlist = self._live.current()
        return bool(watchlist.guarded or watchlist.public)

    def request(self, places: list[Destination], message: Message, redirected: bool = False) -> str | None:
        """`places` are all that it goes by, and first the one that the program named."""
        if places[0].place in ("inside", "metrics") and _CLOUD_MODEL.search(message.body):
            places = [OLLAMA_CLOUD]  # a local Ollama passes these on
        return self._judge(places, lambda watchlist: self._content(watchlist, places[0], message, redirected))

    def stream(self, places: list[Destination], what: str, is_new: bool = False) -> str | None:
        """Bytes that cannot be read. Ask again before each block, since the run may read data meanwhile."""
        return self._judge(places, lambda _: Content(unreadable=what), is_new)

    def unix_sockets_to_end(self) -> set[int]:
        """Those that the run may no longer write to, by inode."""
        run, sockets = self._run(self._live.current()), self._unix_sockets.copy()
        return {inode for inode, to in sockets.items() if rules.objection(run, to, Content())}

    def refuse(self, to: Destination, why: str, kind: str = "") -> str:
        self._count(to, "refused")
        text = f"datamgr refused a request to {to.label}: {why}"
        with self._lock:
            if (to.label, kind or why) not in self._told and len(self._told) < events.MOST_LOGGED:
                self._told.add((to.label, kind or why))
                self._tell(text)  # some clients show only the status
        return text

    def question(self, asked: dict[str, Any]) -> dict[str, Any]:
        """From the watch, the hook, or datamgr's own functions in the program."""
        try:
            if "opened" in asked:
                return self._files.opened(asked)
            if "connect" in asked:
                return self._way(asked["connect"], asked["host"], asked["port"], asked.get("inode"))
            if "since" in asked:
                watchlist, revision = self._live.current(), self._live.revision
                answer: dict[str, Any] = {"revision": revision}
                if revision != asked["since"]:
                    answer["folders"] = watchlist.folders
                version, with_copies = self._files.other.folders()
                if version != asked["copies"]:
                    answer |= {"copies": version, "with_copies": list(with_copies)}
                return answer
            if asked["home"] != os.path.realpath(self._workspace.home.root):
                return {}
            if "read" in asked:
                self._reads.handed_over(asked["read"], asked["table"])
        except (DatamgrError, OSError) as error:
            return {"refusal": f"datamgr: {error}" if "opened" in asked else str(error)}
        return {"run": self._reads.run, "has_read": list(self._reads.datasets)}

    def _way(self, kind: str, host: str, port: int, inode: int | None) -> dict[str, Any]:
        if kind == "unix":
            to = self.destinations.of_unix_socket(host)
            if to.place != "local":
                return {"way": "direct"}
            self._unix_sockets[inode or 0] = to  # before it is judged, so that a read meanwhile ends it
            refusal = self.stream([to], "a Unix socket", is_new=True)
            return {"refusal": refusal} if refusal else {"way": "direct"}
        to = self.destinations.of_address(host, port)
        if is_name_server(host, port) or (kind != "tcp" and to.on_this_machine):
            return {"way": "direct", "lasting": kind == "tcp" or port == 53}
        if kind == "tcp" and self.destinations.is_users_proxy(host, port):
            return {"way": "guard"}  # it leads outside, wherever it is
        if to.on_this_machine:
            if self.destinations.is_own(host, port):
                return {"way": "direct"}
            return {"way": "guard" if is_listening(host, port) else "nobody"}
        if to.place == "inside" and port != _OLLAMA_PORT:
            self._count(to, "passed")
            return {"way": "direct", "lasting": True}
        if kind == "udp":
            cure = f"If this is your organisation's own host, add `--internal {to.host}`."
            return {"refusal": self.refuse(to, f"the guard cannot follow UDP. Nothing was sent. {cure}")}
        return {"way": "guard"}

    def _content(self, watchlist: Watchlist, to: Destination, message: Message, redirected: bool) -> Content:
        if not (watchlist.guarded or watchlist.public):
            return Content()
        if message.header(b"content-type") == _GIT_PUSH:
            self._files.pushing()
        indexes = watchlist.indexes()
        seen = indexes.inspector.request(message)
        # The kernel sees every open of held files, so there a gap in an index matters only for stray copies.
        gaps = [*indexes.missing, *([] if self._reads.watched else indexes.partial)]
        read = watchlist.guarded.keys() & self._reads.datasets
        downloads = bool(gaps or seen.unread or read) and is_download(message, redirected)
        found, texts = seen.found, []
        if read and to.place == "metrics" and not downloads:
            texts = list(logged_texts(message))
            named = indexes.inspector.singled_out("", [text for text in texts if " " in text])
        elif read and downloads and not redirected:
            named = indexes.inspector.singled_out(chosen_text(message), free_words(message))
        else:
            named = {}
        if named:  # so little is a coincidence, unless the run has that data
            at_hand = {*read, *self._reads.ancestors_of(read)}
            found = {ref: what for ref, what in named.items() if ref in at_hand} | found
        unreadable = message.unheld or next(iter(seen.unread), None)
        return Content(found, unreadable, gaps, downloads, any(map(has_prose, texts)))

    def _judge(self, places: list[Destination], look: _Look, is_new: bool = True) -> str | None:
        outside, content = [to for to in places if to.place != "inside"], Content()
        try:
            if outside:
                watchlist = self._files.settle()
                if refusal := self._decide(watchlist, outside, content := look(watchlist)):
                    return refusal
        except Exception as error:
            # Any other error could quote the request.
            why = error if isinstance(error, DatamgrError | OSError) else type(error).__name__
            return self.refuse(outside[0], f"the guard could not check it, so nothing was sent. {why}")
        if is_new:
            self._count((outside or places)[0], "passed")
            if content.unreadable or (content.not_looked_for and not content.is_download):
                self._count(outside[0], "unchecked")
        return None

    def _decide(self, watchlist: Watchlist, places: list[Destination], content: Content) -> str | None:
        found = watchlist.without_derivatives([ref for ref in content.found if ref in watchlist.guarded])
        for ref in found:  # so that the rest of it cannot follow in pieces
            if ref not in self._reads.datasets:
                self._reads.note(watchlist.held[ref], "sent")
        public = [ref for ref in content.found if ref not in watchlist.guarded]
        content = content._replace(found={ref: content.found[ref] for ref in found})
        run = self._run(watchlist)
        for to in places:
            if objection := rules.objection(run, to, content):
                self._note(watchlist, [ref for ref in objection.datasets if ref in run.read], to, "refused")
                doubt = self._files.blind_spot if run.watched else ""
                why = explain(objection, to, content, watchlist, bool(run.read), doubt)
                return self.refuse(to, why, objection.kind)
        for to in places:
            self._note(watchlist, public, to, "public")
            # Where a permission lets it go, any request may hold it, in a form that is not recognised.
            carried = found if content.is_download else run.read
            self._note(watchlist, [ref for ref in carried if watchlist.is_open(ref, to.host)], to, "basis")
        return None

    def _run(self, watchlist: Watchlist) -> rules.Run:
        read = [ref for ref in self._reads.datasets if ref in watchlist.guarded]
        return rules.Run(watchlist.guarded, read, self._reads.watched, watchlist.is_open, self._is_clean)

    def _is_clean(self) -> bool:
        is_stated = self._reads.limits.reads_are_stated or self._reads.limits.no_data
        return is_stated or (self._reads.watched and self._files.rule_out_guarded_data())

    def _note(self, watchlist: Watchlist, refs: list[str], to: Destination, passage: Passage) -> None:
        for dataset in map(watchlist.held.__getitem__, refs):
            with self._lock:
                if (dataset.ref, to.label, passage) not in self.sent:
                    event = events.RunSent(run=self._reads.run, host=to.label, passage=passage)
                    event.ancestors = dataset.ancestors
                    self._workspace.log(event, dataset)
                    self.sent[dataset.ref, to.label, passage] = None

    def _count(self, to: Destination, outcome: str) -> None:
        if outcome == "passed" and (to.place == "inside" or to.on_this_machine):
            self._files.blind_spot = f"has talked to {to.label}"  # which may be a database
        with self._lock:
            host = to.label if to.label in self.hosts or len(self.hosts) < _MOST_HOSTS else _OTHER_HOSTS
            self.hosts[host][outcome] += 1
            if to.place == "inside":
                self.inside.add(host)
