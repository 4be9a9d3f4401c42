"""Find short cells, such as one-line questions. One alone is a coincidence; several together are a copy."""

import numpy as np

from datamgr.leaks.decode.folding import Positions, spread
from datamgr.leaks.index.fingerprints import LONGEST_CELL, RUN, SHORTEST_CELL, Kind
from datamgr.leaks.match.probe import Cover, Match, Probe, Target


def find_short_cells(probe: Probe, target: Target) -> list[Match]:
    """Cells that fill a clause or several, and so are not merely some words of a longer sentence."""
    if Kind.SHORT not in target.index.kinds:
        return []
    edges = probe.clause_starts
    first, shapes = target.index.shapes(probe.clause_heads)
    last, source = spread(first + 1, np.searchsorted(edges, edges[first] + LONGEST_CELL, "right"))
    starts = edges[first[source]]
    lengths = edges[last] - starts
    fits = (lengths >= SHORTEST_CELL) & (shapes[source] >> (lengths // 4) & 1 == 1)
    starts, lengths = starts[fits], lengths[fits]
    if not len(starts):
        return []
    which, records = probe.find(target, probe.fingerprinter.spans(Kind.SHORT, probe.text, starts, lengths))
    if not len(which):
        return []
    starts, ends = starts[which], starts[which] + lengths[which]
    in_open_text = Cover(probe.open_run_starts, probe.open_run_starts + RUN)
    counts = 2 * (in_open_text.without(ends) - in_open_text.without(starts)) > ends - starts
    return _outermost(starts[counts], ends[counts], records[counts])


def _outermost(starts: Positions, ends: Positions, records: Positions) -> list[Match]:
    matches: list[Match] = []
    order = np.lexsort((-ends, starts))
    for start, end, record in np.column_stack([starts, ends, records])[order].tolist():
        if not matches or start >= matches[-1].end:
            matches.append(Match("short-records", start, end, record))
    return matches
