"""Work out from a table's first rows which columns hold ids, and which says whose row it is."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from datamgr.leaks.decode.pieces import leaves

SAMPLE_ROWS = 500
LONG_ID = 7  # shorter numbers fill every log
_MOST_IDS = 2  # each costs an entry for every cell

_NUMBER = "(u?id|no|num|number|nbr|key)"
_PATIENT = re.compile(rf"(patient|person|participant){_NUMBER}?|(subject|member|pat|pt){_NUMBER}|mrn|\w*pid")
_STAY = re.compile(rf"(hadm|\w*stay|encounter|visit|admission){_NUMBER}")
_PUBLIC_CODE = re.compile("code|icd|item|concept|ndc|loinc|cui")  # beside its label in anyone's script
_ID = re.compile(r"(?!\d{4}-\d\d-\d\d|-?\d*\.\d+(e.*)?$)(?=.*\d)[\w.:-]{5,64}")


class Columns(NamedTuple):
    ids: Sequence[str] = ()
    texts: Sequence[str] = ()  # none means all
    patient: str | None = None
    in_order: Sequence[str] = ()  # all of them, where rows are also known by runs of cells
    ids_alone: bool = False  # too long a table to keep each cell with its ids


def cell_text(value: object) -> str:
    return value if type(value) is str else " ".join(leaves(value))


def work_out(sample: Sequence[Mapping[str, object]], named: Columns) -> Columns:
    """What the recipe has `named` stands."""
    names = list(dict.fromkeys(name for row in sample for name in row))
    cells = {name: [text for row in sample if (text := cell_text(row.get(name)))] for name in names}
    patients = [name for name in names if _PATIENT.fullmatch(_plain(name))]
    personal = patients + [name for name in names if _STAY.fullmatch(_plain(name))]
    found = [name for name in dict.fromkeys(personal + names) if _holds_ids(name, cells[name], personal)]
    ids = named.ids or ((named.ids_alone and personal) or found)[:_MOST_IDS]
    # Notes have so many words that their ids and passages will do.
    has_prose = any(sum(map(len, column)) > 200 * len(sample) for column in cells.values())
    in_order = () if named.texts or (ids and has_prose) else names
    return named._replace(ids=ids, patient=next(iter(patients + personal), None), in_order=in_order)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


def _holds_ids(name: str, cells: list[str], personal: list[str]) -> bool:
    if not cells:
        return name in personal
    shaped = [cell for cell in cells if _ID.fullmatch(cell)]
    if len(shaped) < 0.9 * len(cells) or _PUBLIC_CODE.search(_plain(name)):
        return False
    unique = len(set(cells)) >= 0.9 * len(cells)
    long = min(map(len, shaped)) >= LONG_ID
    if name in personal or _plain(name) == "id":
        return unique or long or not shaped[0].isdigit()
    return unique and long
