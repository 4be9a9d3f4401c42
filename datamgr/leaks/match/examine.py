"""Match a batch of decoded text and hashes against every index. This is the work that cores share."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from datamgr.leaks.decode.pieces import Event, Hashed, Location, Members, Piece, Skip, Text
from datamgr.leaks.index.fingerprints import Fingerprinter
from datamgr.leaks.match.passages import find_passages
from datamgr.leaks.match.probe import HASH_PREFIX, Cover, Level, Match, Probe, Search, Target
from datamgr.leaks.match.rows import find_rows
from datamgr.leaks.match.short_cells import find_short_cells
from datamgr.parallel import batches

BATCH_SIZE = 1 << 20  # enough that the few hundred numpy calls for each count for little


class Sighting(NamedTuple):
    position: int  # in the file's folded text
    level: Level
    length: int
    characters: int
    record: int
    location: Location


class Examined(NamedTuple):
    """What was seen in one piece of text."""

    members: Members
    length: int
    sightings: dict[str, list[Sighting]]  # by dataset


class Whole(NamedTuple):
    """A file that is, byte for byte, one of a dataset's."""

    members: Members
    dataset: str


Outcome = Examined | Whole | Skip | Hashed


def batch_events(events: Iterable[tuple[int, Event]], size: int) -> Iterator[list[tuple[int, Event]]]:
    def size_of(numbered: tuple[int, Event]) -> int:
        _, event = numbered
        return 64 + (len(event.piece.text) if isinstance(event, Text) else 0)

    return batches(events, size_of, size * 3 // 4)


def examine(search: Search, events: Iterable[tuple[int, Event]]) -> list[tuple[int, Outcome]]:
    """Each event comes with the number of its input."""
    outcomes: list[tuple[int, Outcome]] = []
    for batch in batch_events(events, BATCH_SIZE):
        pieces = iter(_match(search, [event.piece for _, event in batch if isinstance(event, Text)]))
        owners = iter(_owners(search, [event.sha256 for _, event in batch if isinstance(event, Hashed)]))
        for number, event in batch:
            if isinstance(event, Text):
                outcomes.append((number, Examined(event.members, *next(pieces))))
                continue
            if isinstance(event, Hashed):
                known = search.known_files.get(event.sha256[:HASH_PREFIX], ())
                outcomes += [(number, Whole(event.members, one)) for one in sorted({*next(owners), *known})]
            if isinstance(event, Skip) or not (event.members or event.borrowed):
                outcomes.append((number, event))
    return outcomes


def _owners(search: Search, sha256s: list[str]) -> list[list[str]]:
    owners: list[list[str]] = [[] for _ in sha256s]
    if sha256s:
        fingerprints = Fingerprinter(search.key).files(sha256s)
        for target in search.worth_trying(lambda target: target.index.find(fingerprints)):
            which, records = target.index.find(fingerprints)
            if target.only_tables is not None:
                which = which[target.wants(records)]
            if len(which):
                for number in set(which[~search.is_open(fingerprints[which])].tolist()):
                    owners[number].append(target.dataset)
    return owners


def _match(search: Search, pieces: list[Piece]) -> list[tuple[int, dict[str, list[Sighting]]]]:
    if not pieces:
        return []
    probe = Probe(search, [part for piece in pieces for part in (piece.lead, piece.text)], parts_per_piece=2)
    bodies = probe.text.part_starts[1::2]
    sightings: list[dict[str, list[Sighting]]] = [{} for _ in pieces]
    for target in search.worth_trying(lambda target: _matches(probe, target)):
        if not (matches := _matches(probe, target)):
            continue
        starts = np.array([match.start for match in matches])
        numbers = probe.piece_at(starts)
        # What lies in a lead was counted with the piece before.
        starts = np.minimum(np.maximum(starts, bodies[numbers]), probe.text.size - 1)
        columns = (numbers, starts, starts - bodies[numbers], *probe.text.line_and_cell_at(starts))
        places = np.column_stack(columns).tolist()
        for match, (number, start, position, line, cell) in zip(matches, places, strict=True):
            if match.end > start or match.level == "rows":
                characters = probe.text.characters(start, match.end)
                location = pieces[number].locate(line, cell)
                record = target.records_from + match.record
                seen = Sighting(position, match.level, match.end - match.start, characters, record, location)
                sightings[number].setdefault(target.dataset, []).append(seen)
    return list(zip((probe.piece_starts[1:] - bodies).tolist(), sightings, strict=True))


def _matches(probe: Probe, target: Target) -> list[Match]:
    passages, short_cells = find_passages(probe, target), find_short_cells(probe, target)
    if passages and short_cells:
        # A short cell within a passage is not a second record.
        counted = Cover(*np.array([(match.start, match.end) for match in passages]).T)
        starts, ends = np.array([(match.start, match.end) for match in short_cells]).T
        new = 2 * (counted.without(ends) - counted.without(starts)) > ends - starts
        short_cells = [match for match, is_new in zip(short_cells, new.tolist(), strict=True) if is_new]
    return sorted(passages + short_cells + find_rows(probe, target), key=lambda match: match.start)
