"""Tell licence text by its vocabulary, since datasets and repositories share it and it is never the leak."""

import re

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
