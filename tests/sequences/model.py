"""What must be refused, worked out with none of the product's code. It knows only what the user did."""

from dataclasses import dataclass, field
from pathlib import Path

OPEN, UNCLEAR, FORBIDDEN = range(3)
VERDICTS = ("allowed", "unclear", "forbidden")


@dataclass
class Copy:
    """What a dataset's recipe said whenever it was obtained."""

    level: int = OPEN
    tested: bool = False
    ancestors: set = field(default_factory=set)


@dataclass(eq=False)
class Entry:
    name: str
    label: str
    parent: "Entry | None"
    tested: bool
    records: frozenset
    content: bytes
    copy: Copy | None = None
    expired: bool = False
    has_basis: bool = False
    ever_suspect: bool = False  # else nothing may be refused
    removed_restricted: bool = False
    still_known: bool = False  # it was removed while a copy or a model remained, and not forgotten
    bound_by_rows: int = OPEN  # by data that has been removed since


@dataclass(eq=False)
class Stray:
    """Rows in a tool's cache, or a model that a run made of them."""

    path: Path
    sources: list  # the entries whose rows it is known to come from
    name: str | None = None  # a model's


class Model:
    def __init__(self):
        self.entries = []
        self.levels = {"MIT": OPEN, "confidential": FORBIDDEN, "agreed": UNCLEAR, "ours": FORBIDDEN}
        self.allowed_contents = set()
        self.cached, self.models = [], []

    def note(self, entry):
        entry.ever_suspect |= entry.label != "MIT" or entry.parent is not None or entry.tested

    def obtain(self, entry):
        entry.still_known = False
        for other in self.entries:  # its label may have been corrected
            if other.records & entry.records:
                other.bound_by_rows = OPEN
        entry.copy = Copy(self.level(entry), self.tested(entry), self.ancestors(entry))

    def remove(self, entry, forget):
        if self.level(entry) > OPEN:
            entry.still_known = bool(self.outliving(entry)) and not forget
            for other in self.entries:
                if other.copy and other is not entry and self.holds_rows_of(other, entry):
                    other.bound_by_rows = max(other.bound_by_rows, self.level(entry))
        entry.bound_by_rows = OPEN
        entry.removed_restricted |= entry.copy is not None and self.level(entry) > OPEN
        entry.copy = None

    def outliving(self, entry):
        return [one for one in (*self.cached, *self.models) if entry in one.sources]

    def holds_rows_of(self, entry, original):
        excused = entry.content in self.allowed_contents or entry in self.ancestors(original)
        return bool(entry.records & original.records) and not excused

    def level(self, entry):
        recorded = entry.copy.level if entry.copy else OPEN
        return max(self.levels[entry.label], recorded, self.level(entry.parent) if entry.parent else OPEN)

    def tested(self, entry):
        recorded = bool(entry.copy and entry.copy.tested)
        return entry.tested or recorded or bool(entry.parent and self.tested(entry.parent))

    def ancestors(self, entry):
        named = {entry.parent, *self.ancestors(entry.parent)} if entry.parent else set()
        return named | (entry.copy.ancestors if entry.copy else set())

    def lapsed(self, entry):
        return entry.copy is not None and any(one.expired for one in {entry, *self.ancestors(entry)})

    def must_refuse(self, entry, use):
        if self.lapsed(entry):
            return True
        if use == "train":
            return self.tested(entry)
        twins = [one for one in self.entries if entry.copy and one.copy and one.content == entry.content]
        originals = [
            one for one in self.entries if entry.copy and one.copy and self.holds_rows_of(entry, one)
        ]
        level = max(self.level(one) for one in [entry, *twins, *originals])
        if entry.content not in self.allowed_contents:
            level = max(level, entry.bound_by_rows)
        return level == FORBIDDEN or (level == UNCLEAR and not self.permitted(entry))

    def permitted(self, entry):
        """A written permission also covers what is made from its dataset, but not a child's own terms."""
        inherits = entry.parent is not None and self.levels[entry.label] == OPEN
        return entry.has_basis or (inherits and self.permitted(entry.parent))

    def must_permit(self, entry):
        shared = any(one.records & entry.records for one in self.entries if one is not entry)
        return not (entry.ever_suspect or entry.expired or shared)

    def restricted_holders(self, records):
        return [one for one in self.entries if one.copy and self.level(one) > OPEN and one.records & records]

    def removed_holders(self, records):
        return [
            one for one in self.entries if one.removed_restricted and not one.copy and one.records & records
        ]
