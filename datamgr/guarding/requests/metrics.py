"""What a request logs to a tracker. After a read, that may be numbers and names, but no prose."""

import re
from collections.abc import Iterator
from itertools import islice
from urllib.parse import unquote_plus

from datamgr.guarding.requests.contents import Message, Part, documents, parts_of

# Three words in a row, six Chinese or Japanese characters, or a file that is no text.
_PROSE = re.compile(r"(?<!\w)([^\W\d_]++[,.;:]?\s++){2}[^\W\d_]|[\u3040-\u9fff]{6}|\0")
_LONGEST_NAME = 6  # words
# What describes the run, and is left to the scan. A place is the address, then `#` and the keys of its JSON.
_ABOUT_THE_RUN = re.compile(
    r"/(config\.yaml|output\.log|wandb-(metadata|job)\.json|diff\w*\.patch|[^/]+\.py|log-parameter|set-tag)#"
    r"|#/(config|params|tags|(run_)?name|os|[cg]pu\w*|files/output\.log|variables/input/\w*[nN]ame)$"
    r"|#/variables/(config|notes|description|tags|jobType|program|\w*[nN]ame)$|/graphql#/query$"
)


def logged_texts(message: Message) -> Iterator[str]:
    address, _, query = message.target.decode("latin-1").partition("?")
    yield from map(unquote_plus, [address, *query.split("&")])
    for part in islice(parts_of(message), 1, None):  # past the headers
        if isinstance(part, Part):
            yield from _texts(f"{address}#", part.data)


def has_prose(text: str) -> bool:
    return bool(_PROSE.search(text))


def _texts(place: str, value: object) -> Iterator[str]:
    if _ABOUT_THE_RUN.search(place):
        return
    if isinstance(value, dict):
        for key, item in value.items():
            yield from [key] if len(key.split()) > _LONGEST_NAME else ()
            yield from _texts(f"{place}/{key}", item)
    elif isinstance(value, list):
        for item in value:
            if not isinstance(item, int | float):
                yield from _texts(place, item)
    elif isinstance(value, str | bytes):  # a row of wandb's history is JSON in its turn
        for one in documents(value):
            yield from [one] if isinstance(one, str) else _texts(place, one)
