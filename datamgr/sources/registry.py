"""Every kind of source that downloads. There is no default: a kind without a row is refused."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any, NamedTuple

from datamgr.catalog.origins import SourceSpec
from datamgr.errors import UsageError
from datamgr.sources.interface import Credential, Source
from datamgr.transfer import Client


class Login(NamedTuple):
    title: str
    takes_password: bool = False  # as well as a token


class Kind(NamedTuple):
    source: str  # its class, by name, so that a command loads only the kinds that it meets
    login: Login | None = None  # kept under the kind's own name, and given to no other kind


KINDS = {
    "url": Kind("datamgr.sources.url:Urls"),
    "links": Kind("datamgr.sources.url:Links"),
    "drive-folder": Kind("datamgr.sources.drive:DriveFolder"),
    "zenodo": Kind("datamgr.sources.zenodo:Zenodo"),
    "figshare": Kind("datamgr.sources.figshare:Figshare"),
    "physionet": Kind("datamgr.sources.physionet.project:PhysioNet", Login("PhysioNet", takes_password=True)),
    "huggingface": Kind("datamgr.sources.huggingface:HuggingFace", Login("Hugging Face")),
    "github": Kind("datamgr.sources.github:GitHub", Login("GitHub")),
}
SERVICES = {name: kind.login for name, kind in KINDS.items() if kind.login}


def open_source(spec: SourceSpec, client: Client, stored: Callable[[str], Credential | None]) -> Source:
    """Makes no request. The environment's credential wins over what `datamgr login` stored."""
    if spec.kind not in KINDS:
        raise UsageError(f"The source {spec.id} is of the kind {spec.kind}, so there is nothing to download.")
    kind = _source_class(spec.kind)
    found = (kind.from_environment() or stored(spec.kind)) if spec.kind in SERVICES else None
    source = kind(spec, client, found or Credential())
    source.saved_login = partial(stored, spec.kind)
    return source


def completed_keys(keys: dict[str, Any], client: Client) -> dict[str, Any]:
    return _source_class(keys["kind"]).completed(keys, client)


def login_service(name: str) -> type[Source]:
    """The class that reads and checks this service's credentials."""
    if name not in SERVICES:
        raise UsageError(f"There is no service {name!r} to log in to. Choose {' or '.join(SERVICES)}.")
    return _source_class(name)


def _source_class(kind: str) -> type[Source]:
    source: type[Source] = resolve_name(KINDS[kind].source)
    return source
