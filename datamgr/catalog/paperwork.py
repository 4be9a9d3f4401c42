"""Which files are a dataset's paperwork rather than its data, by their names.

Paperwork is exempt from checks that data must pass, so a name in doubt is data: `licenses.csv`,
`license_holders.txt` and `README.json` all are.
"""

import re

_TEXT_ENDING = r"(\.(txt|text|md|markdown|rst|adoc|rtf|html?))?"
# As in LICENSE-MIT, LICENSE-2.0.txt, COPYING.LESSER and LICENSE (1).txt.
_WHICH = r"([-_. ]+(mit|apache|bsd|[al]?gpl|mpl|cc0?|by|nc|nd|sa|odc|odbl|lesser|lib|v?\d|\(\d\)))*"
_LICENCE = rf"(licen[cs]e|copying){_WHICH}(\(\d\))?|copyright|notice|dua"
_OTHER = r"readme|changelog|citation(\.(cff|bib))?|(sha\d+|md5)sums?|\.git(attributes|ignore)"

_LICENCE_NAME = re.compile(rf"(?i)({_LICENCE}){_TEXT_ENDING}")
_PAPERWORK_NAME = re.compile(rf"(?i)({_LICENCE}|{_OTHER}){_TEXT_ENDING}")
_MENTIONS_LICENCE = re.compile(
    r"(?i)(.*[/\\])?(licen[cs]es?|copying|dua)([-_. (][^/\\]*)?"
    # These only as text, since drug_licenses.csv is data.
    r"|.*([-_. ]licen[cs]e(\.(txt|md))?|(?<![^/\\])licen[cs]es[/\\][^/\\]*\.(txt|md))"
)
_LICENCE_ROLE = re.compile(r"(?i)(licen[cs]e|copying)(\.(txt|md))?")


def is_licence(path: str) -> bool:
    """Many datasets have the same one, so sharing it does not make one a copy of another."""
    return bool(_LICENCE_NAME.fullmatch(path.rpartition("/")[2]))


def is_paperwork(path: str) -> bool:
    """A licence, a README, a citation, a change log, a list of checksums, or git's settings."""
    return bool(_PAPERWORK_NAME.fullmatch(path.rpartition("/")[2]))


def might_state_licence(path: str) -> bool:
    """Whether to read it for a licence's title. That can only tighten terms, so a name in doubt counts."""
    return bool(_MENTIONS_LICENCE.fullmatch(path))


def has_licence_role(path: str) -> bool:
    """Whether a source's file is recorded as its licence, and so left out of the digest of its data.

    Lock files hold those digests. Widening this would fail every lock whose dataset has such a file.
    """
    return bool(_LICENCE_ROLE.fullmatch(path))


def comes_with_any_part(path: str) -> bool:
    """The licence and the checksums, which a fetch brings and an adopted copy may lack."""
    return has_licence_role(path) or path.lower() == "sha256sums.txt"
