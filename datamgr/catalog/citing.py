"""A citation as BibTeX and as text."""

import re

from datamgr.catalog.recipe import Citation

_TEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_TEX |= {"{": r"\textbraceleft{}", "}": r"\textbraceright{}"} | {mark: f"\\{mark}" for mark in "&%$#_"}
_VENUE_FIELD = {"article": "journal", "inproceedings": "booktitle", "misc": "howpublished"}


def as_bibtex(work: Citation) -> str:
    fields = {
        "author": " and ".join(map(_escaped, work.authors)),
        "title": f"{{{_escaped(work.title)}}}",  # the inner braces keep its capitals
        _VENUE_FIELD[work.kind]: _escaped(work.venue),
        "year": _escaped(work.year),
        "volume": _escaped(work.volume),
        "number": _escaped(work.number),
        "pages": re.sub("-+", "--", _escaped(work.pages)),
        "note": work.version and f"Version {_escaped(work.version)}",
        "doi": work.doi and re.sub(r"[{}\\\s]", "", work.doi),
        "eprint": _escaped(work.arxiv),
        "archiveprefix": work.arxiv and "arXiv",
    }
    lines = [f"  {name} = {{{value}}}," for name, value in fields.items() if value]
    return "\n".join([f"@{work.kind}{{{work.key},", *lines, "}"])


def as_text(work: Citation) -> str:
    volume = work.volume and work.volume + (f"({work.number})" if work.number else "")
    parts = [
        ", ".join(work.authors).replace(", others", " et al"),
        work.title + (f" (version {work.version})" if work.version else ""),
        ", ".join(map(str, filter(None, [work.venue, volume, work.pages, work.year]))),
        work.arxiv and f"arXiv:{work.arxiv}",
    ]
    sentences = " ".join(f"{part.rstrip('.')}." for part in parts if part)
    return sentences + (f" https://doi.org/{work.doi}" if work.doi else "")


def _escaped(value: object) -> str:
    return "".join(_TEX.get(character, character) for character in " ".join(str(value or "").split()))
