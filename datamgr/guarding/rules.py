"""What a run may send where. Nothing here touches disk or network.

Recognising text cannot catch a short phrase, a row of numbers or a summary. So what the run has read decides,
and recognition is the second line:

    where it leads        before guarded data is read    after
    inside                open                           open
    a permitted host      content is checked             content is checked, for other datasets
    a metrics host        content is checked             content is checked, and may have no prose
    any other outside     content is checked             only downloads
    a local listener      checked, where it is HTTP      closed

What could not be checked goes outside only if the run cannot have guarded data, or the host is open to it.

For example, `notes` and `letters` are held, and a written permission opens api.example to `notes`. A watched
run opens `notes`. It may now send anything to api.example, even token ids, unless `letters` is found in it.
From hub.example it may only download. Once it opens `letters` too, it may only download from both.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Literal, NamedTuple

# "inside" is the run's own processes, the job's nodes and internal hosts. A "local" listener is any other on
# this machine, and may be a relay.
Place = Literal["inside", "local", "metrics", "outside"]


class Destination(NamedTuple):
    host: str
    port: int
    place: Place
    on_this_machine: bool = False

    @property
    def label(self) -> str:
        return f"{self.host}:{self.port}" if self.on_this_machine and self.port > 0 else self.host


class Content(NamedTuple):
    found: Mapping[str, str] = {}  # what of each dataset is in it: "text", "rows", "a file"
    unreadable: str | None = None  # why no dataset could be looked for in some of it
    not_looked_for: Collection[str] = ()  # datasets that could not be looked for, even in the rest
    is_download: bool = False
    has_prose: bool = False  # looked for only on the way to a metrics host


class Run(NamedTuple):
    """Datasets go by NAME@VERSION."""

    guarded: Collection[str]
    read: Collection[str]  # of those
    watched: bool
    is_open: Callable[[str, str], bool]  # whether written permissions open a host to a dataset
    has_no_guarded_data: Callable[[], bool]  # asked only while none has been read


class Objection(NamedTuple):
    kind: Literal["found", "read", "unchecked"]
    datasets: list[str]


def objection(run: Run, to: Destination, content: Content) -> Objection | None:
    def closed(datasets: Iterable[str]) -> list[str]:
        return [ref for ref in datasets if ref in run.guarded and not run.is_open(ref, to.host)]

    if to.place == "inside":
        return None
    if found := closed(content.found):
        return Objection("found", found)
    if content.is_download and to.place != "local":
        return None
    if (to.place != "metrics" or content.has_prose) and (unpermitted := closed(run.read)):
        return Objection("read", unpermitted)
    if to.place == "local":
        return None
    unchecked = closed(run.guarded if content.unreadable else content.not_looked_for)
    if run.read and run.watched:
        unchecked = [ref for ref in unchecked if ref in run.read]
    if unchecked and (run.read or not run.has_no_guarded_data()):
        return Objection("unchecked", unchecked)
    return None
