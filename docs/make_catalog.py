"""Writes the table of shipped terms into reference/datasets.md: python docs/make_catalog.py"""

import re
from collections import defaultdict
from pathlib import Path

from datamgr.catalog.catalog import shipped_catalog
from datamgr.catalog.terms import USES

PAGE = Path(__file__).parent / "reference" / "datasets.md"
MARK = "<!-- Written by make_catalog.py -->\n"


def terms_table() -> str:
    alike = defaultdict(list)
    for terms in shipped_catalog().terms.values():
        redistribute, *others = (terms.clause(use).verdict for use in USES)
        if terms.unchanged_only:
            redistribute += ", and no built tables"
        alike[redistribute, *others].append(f"`{terms.id}`")
    rows = [["Terms", *USES], *([", ".join(ids), *verdicts] for verdicts, ids in sorted(alike.items()))]
    heading, *lines = (f"| {' | '.join(row)} |\n" for row in rows)
    return "".join([heading, "|---" * len(rows[0]) + "|\n", *lines])


def page() -> str:
    before, after = PAGE.read_text(encoding="utf-8").split(MARK)
    return before + MARK + terms_table() + re.sub(r"\A(\|.*\n)*", "", after)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
