"""Reading a service's JSON, and the licence and citation in it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from pydantic import BaseModel, ValidationError

from datamgr.catalog.recipe import Citation
from datamgr.errors import TransferError
from datamgr.transfer import Access, Client

if TYPE_CHECKING:
    import httpx

Answer = TypeVar("Answer", bound=BaseModel)

# By a licence's address, its full name, or Zenodo's older spelling. A name without a version is not guessed.
_SPDX = {
    r"creativecommons\.org/publicdomain/zero/1\.0|^cc-zero$|^cc0$|^creative commons zero 1\.0": "CC0-1.0",
    r"opensource\.org/licenses?/mit\b|^mit[- ]license$": "MIT",
    r"apache\.org/licenses/license-2\.0|^apache ?2\.0$|^apache license,? (version )?2\.0$": "Apache-2.0",
    r"opendatacommons\.org/licenses/by/1|^odc-by$|^open data commons attribution license v1": "ODC-By-1.0",
    r"opendatacommons\.org/licenses/odbl/1|^(odc-)?odbl$|open database license v1": "ODbL-1.0",
}
_CC_ADDRESS = re.compile(r"creativecommons\.org/licenses/(by[a-z-]*)/(\d\.\d)")
_CC_NAME = re.compile(r"creative commons attribution([a-z -]*?) (\d\.\d) international( public license)?")
_CC_PARTS = {"noncommercial": "-NC", "noderivatives": "-ND", "sharealike": "-SA"}


def get(client: Client, url: str, access: Access | None = None, accept: str = "*/*") -> httpx.Response:
    response = client.request("GET", url, access=access, headers={"Accept": accept})
    if response.status_code != 200:
        raise client.error_for(response, url, access)
    return response


def parse(model: type[Answer], answer: bytes, message: str, advice: str = "Check any proxy.") -> Answer:
    try:
        return model.model_validate_json(answer)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        place = " ".join(str(part) for part in problem["loc"] if isinstance(part, str)) or "the answer"
        raise TransferError(
            f"{message} ({one_line(place)}: {problem['msg']}). Nothing was downloaded. {advice}"
        ) from None


def one_line(text: str, most: int = 300) -> str:
    """A source's words, fit for a terminal."""
    return "".join(filter(str.isprintable, " ".join(text.split())))[:most]


def spdx_id(*spellings: str | None) -> str | None:
    """Of the first spelling that is known, or else the last spelling as it stands."""
    given = [one_line(text) for text in spellings if text]
    for text in map(str.lower, given):
        if found := next((spdx for pattern, spdx in _SPDX.items() if re.search(pattern, text)), None):
            return found
        if match := _CC_ADDRESS.search(text):
            return f"CC-{match[1].upper()}-{match[2]}"
        if match := _CC_NAME.fullmatch(text):
            parts = re.findall(r"[a-z]+", match[1])
            if set(parts) <= _CC_PARTS.keys():
                return f"CC-BY{''.join(_CC_PARTS[part] for part in parts)}-{match[2]}"
    return given[-1] if given else None


def citation(
    venue: str, authors: Sequence[str], title: str, date: str, doi: str | None, version: str | None
) -> Citation | None:
    """Of the dataset itself. Its key is for `add` to give."""
    if not (authors and title):
        return None
    return Citation(
        key="dataset",
        authors=[one_line(author) for author in authors],
        title=one_line(title),
        year=int(year[0]) if (year := re.search(r"\b[12][0-9]{3}\b", date)) else None,
        venue=venue,
        version=one_line(version) if version else None,
        doi=one_line(doi) if doi else None,
    )
