"""A repository's branches and tags, by git's own protocol, which costs none of the API's allowance."""

import re

_REF = re.compile(rb"([0-9a-f]{40}) ([^\0\n]+)")


def parse_refs(advertisement: bytes) -> dict[str, str]:
    """Commits by full name, `HEAD` among them. An annotated tag gives the commit that it points to."""
    refs, at = {}, 0
    while re.fullmatch(rb"[0-9a-f]{4}", length := advertisement[at : at + 4]):
        end = at + max(int(length, 16), 4)
        if match := _REF.match(advertisement, at + 4, end):
            refs[match[2].decode(errors="replace").removesuffix("^{}")] = match[1].decode()
        at = end
    return refs


def find_ref(refs: dict[str, str], name: str) -> str | None:
    return next((full for full in (name, f"refs/heads/{name}", f"refs/tags/{name}") if full in refs), None)
