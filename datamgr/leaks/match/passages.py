"""Find passages: runs of one record that lie close together, less templates, open text and licences."""

import re
from typing import NamedTuple

import numpy as np

from datamgr.leaks.decode.folding import Flags, Positions, distinct, first_of_each, spread
from datamgr.leaks.index.file import COMMON
from datamgr.leaks.index.fingerprints import RUN, WINDOW, Kind, is_chinese
from datamgr.leaks.match.probe import Cover, Match, Probe, Target

# Folded text has no spaces. Each term is rare in clinical prose, and several must occur together.
_TERMS = re.compile(
    b"licen[cs](?:e(?!d)|or|edunder|edmaterial)|copyright|warrant(?:y|ies)|merchantab|redistribut(?:e|ions)"
    b"|infring|liabilit|liablefor|hereby|herein|rightsreserved|creativecommons|publicdomain|derivativework"
    b"|th(?:e|is)software|freesoftware|sourcecode|sourceform|objectform|binaryform|applicablelaw|damages"
    b"|termsandconditions|expressorimplied|patent(?:claim|right|s)|trademark|contributor|disclaim|royalty"
    b"|permissionnotice|writtenpermission|thework|theprogram|thelibrary|coveredwork|youmay|youmust|affirmer"
)
_FEWEST_TERMS = 3
REACH = 400  # from one term to the next
_MARGIN = 60


def licence_stretches(stream: bytes, start: int, end: int) -> list[tuple[int, int]]:
    groups: list[list[re.Match[bytes]]] = []
    for term in _TERMS.finditer(stream, start, end):
        if not groups or term.start() - groups[-1][-1].end() > REACH:
            groups.append([])
        groups[-1].append(term)
    return [
        (max(group[0].start() - _MARGIN, start), min(group[-1].end() + _MARGIN, end))
        for group in groups
        if len({term[0] for term in group}) >= _FEWEST_TERMS and any(map(_is_legal, group))
    ]


def _is_legal(term: re.Match[bytes]) -> bool:
    return term[0].startswith((b"licen", b"copyright", b"warrant", b"redistribut", b"affirmer"))


def might_hold_licence(stream: bytes) -> bool:
    """Many times quicker than the search itself."""
    return any(word in stream for word in (b"licen", b"copyright", b"warranty", b"warranties", b"affirmer"))


SHORTEST_PASSAGE = 70  # about fifteen English words
SHORTEST_IN_CHINESE = 48  # twelve characters: forty of a laboratory report hold few more
SHORTEST_BESIDE_TEMPLATE = 44
GAP = 96  # bridges a changed word
SHORTEST_CANDIDATE = 20  # less is a template and the common words that happen to follow it
CERTAIN_LENGTH = 200
SHORTEST_REPEATED = 85  # unbroken, of text that many records have, though too few for a template


class Chains(NamedTuple):
    """Each chain is runs of one record with no more than GAP between them: a passage, if long enough."""

    records: Positions
    starts: Positions
    ends: Positions
    own: Positions  # its length, less templates, open text and licences

    def at(self, which: Flags) -> "Chains":
        return Chains(*(column[which] for column in self))


def find_passages(probe: Probe, target: Target) -> list[Match]:
    if Kind.PASSAGE not in target.index.kinds:
        return []
    which, records = target.index.find(probe.runs)
    if not target.wants(records).any():
        return []
    starts = probe.run_starts[which]
    repeated = _is_repeated(which, records)
    matches = _own_passages(probe, target, starts[~repeated], records[~repeated], starts[repeated])
    if (repeated & target.wants(records)).any():
        matches += _repeated_passages(probe, target, starts, records, repeated, matches)
    return matches


def _is_repeated(which: Positions, records: Positions) -> Flags:
    """The hits of a record that follow a COMMON one of the same run."""
    repeated: Flags = ~first_of_each(which) & (np.roll(records, 1) == COMMON)
    return repeated


def _repeated_passages(
    probe: Probe, target: Target, starts: Positions, records: Positions, repeated: Flags, found: list[Match]
) -> list[Match]:
    """A history that was copied forward, or what a program wrote. Stock wording seldom runs on so long."""
    wanted = target.wants(records) & ~np.isin(starts, probe.open_run_starts)
    text = Cover(starts[wanted], starts[wanted] + RUN)
    starts, records = starts[wanted & repeated], records[wanted & repeated]
    stretch = np.searchsorted(text.starts, starts, "right") - 1
    once = first_of_each(stretch)
    low, high = text.starts[stretch[once]], text.ends[stretch[once]]
    chains = Chains(records[once], low, high, high - low).at(high - low >= SHORTEST_REPEATED)
    counted = np.array([(match.start, match.end) for match in found], np.int64).reshape(-1, 2)
    cover = Cover(*np.vstack([counted, _licence_text(probe, chains)]).T)
    chains = chains.at(cover.without(chains.ends) - cover.without(chains.starts) >= SHORTEST_REPEATED)
    rows = np.column_stack([chains.starts, chains.ends, chains.records])
    return [Match("passage", *row) for row in rows.tolist()]


def _own_passages(
    probe: Probe, target: Target, starts: Positions, records: Positions, repeated: Positions
) -> list[Match]:
    # A long enough English passage has at least two runs, though one may be a template's.
    first = first_of_each(starts)
    close = np.diff(starts[first]) <= GAP
    near = (np.append(close, False) | np.append(False, close))[np.cumsum(first) - 1]
    near |= is_chinese(probe.text, starts)
    if not near.any():
        return []
    starts, records = starts[near], records[near]
    open_starts = probe.open_run_starts
    chains = _chain(probe, target, starts, records, _runs_cover(starts[records == COMMON], open_starts))

    chains = chains.at(chains.own >= SHORTEST_CANDIDATE)
    if not len(chains.own):
        return []

    # The scanned text's own choice of runs differs from the index's near the ends of what they share.
    doubtful = (chains.own < CERTAIN_LENGTH) & (chains.ends - chains.starts < 8 * CERTAIN_LENGTH)
    around = Cover(np.maximum(chains.starts[doubtful] - WINDOW, 0), chains.ends[doubtful] + 1)
    every, _ = spread(around.starts[1:], np.minimum(around.ends[1:], probe.text.size - RUN + 1))
    fingerprints = probe.fingerprinter.runs(probe.text, every)
    which, more = target.index.find(fingerprints)
    own = ~_is_repeated(which, more)
    starts, records = np.append(starts, every[which[own]]), np.append(records, more[own])
    open_starts = np.append(open_starts, every[probe.search.is_open(fingerprints)])

    templates = starts[records == COMMON]
    low = np.append(templates, open_starts)
    chains = _chain(probe, target, starts, records, _runs_cover(low))
    chains = chains.at(chains.own >= SHORTEST_BESIDE_TEMPLATE)
    if not len(chains.own):
        return []
    if len(legal := _licence_text(probe, chains)):
        cover = Cover(np.append(low, legal[:, 0]), np.append(low + RUN, legal[:, 1]))
        chains = _chain(probe, target, starts, records, cover)

    template = _runs_cover(templates[~np.isin(templates, np.append(repeated, every[which[~own]]))])
    beside = template.covered_before(chains.ends + RUN) - template.covered_before(
        np.maximum(chains.starts - RUN, 0)
    )
    chinese = is_chinese(probe.text, chains.starts) | is_chinese(probe.text, chains.ends - RUN)
    needed = np.maximum(
        np.where(chinese, SHORTEST_IN_CHINESE, SHORTEST_PASSAGE) - beside, SHORTEST_BESIDE_TEMPLATE
    )
    return _assign(chains, needed, probe.text.size, target.index.first_of_other_text)


def _runs_cover(*starts: Positions) -> Cover:
    joined = np.concatenate(starts)
    return Cover(joined, joined + RUN)


def _chain(probe: Probe, target: Target, starts: Positions, records: Positions, cover: Cover) -> Chains:
    wanted = target.wants(records)
    keys = distinct(records[wanted] << 31 | starts[wanted])
    records, starts = keys >> 31, keys & (2**31 - 1)
    low, high = cover.without(starts), cover.without(starts + RUN)
    opens = first_of_each(records) | first_of_each(probe.piece_at(starts))
    opens[1:] |= low[1:] - high[:-1] > GAP
    gained = high - np.where(opens, low, np.maximum(low, np.roll(high, 1)))
    first = np.flatnonzero(opens)
    runs = np.diff(first, append=len(starts))
    own = np.add.reduceat(gained, first)
    return Chains(records[first], starts[first], starts[first + runs - 1] + RUN, own)


def _licence_text(probe: Probe, chains: Chains) -> Positions:
    """Looked for only around what matched, and never across files."""
    stream, stretches = probe.text.stream, []
    if len(chains.starts) and might_hold_licence(stream):
        pieces = probe.piece_at(chains.starts)
        low = np.maximum(chains.starts - 2 * REACH, probe.piece_starts[pieces] + 1)
        high = np.minimum(chains.ends + 2 * REACH, probe.piece_starts[pieces + 1])
        near = Cover(low, high)
        for start, end in zip(near.starts[1:].tolist(), near.ends[1:].tolist(), strict=True):
            if might_hold_licence(stream[start - 1 : end]):
                stretches += licence_stretches(stream, start - 1, end)
    return np.array(stretches, np.int64).reshape(-1, 2)


def _assign(chains: Chains, needed: Positions, size: int, first_other: int) -> list[Match]:
    """Give each stretch to one record, the one with most here, so that near copies count once.

    Rows go before other text, of which one record may repeat many rows: a file that `where` filters does.
    """
    good = np.flatnonzero(chains.own >= needed)
    records, own = chains.records[good], chains.own[good]
    rank = np.cumsum(first_of_each(records)) - 1
    good = good[np.lexsort((-own, records, -np.bincount(rank, own)[rank], records >= first_other))]
    taken, matches = bytearray(size + RUN), []
    columns = (chains.records, chains.starts, chains.ends, chains.own, needed)
    for record, start, end, amount, least in zip(*(column[good].tolist() for column in columns), strict=True):
        free = taken.count(0, start, end)
        if amount * free >= least * (end - start) and 2 * free >= end - start:
            matches.append(Match("passage", taken.find(0, start), taken.rfind(0, start, end) + 1, record))
            taken[start:end] = b"\1" * (end - start)
    return matches
