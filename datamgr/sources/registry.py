"""Every kind of source that downloads. There is no default: a kind without a row is refused."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import NamedTuple

from datamgr.catalog.origins import SourceSpec
from datamgr.errors import UsageError
from datamgr.sources.interface import Credential, Source
from datamgr.transfer import Client


class Login(NamedTuple):
    title: str
    takes_password: bool = False  # as well as a token


# Each class by name, so that a command loads only the kinds that it meets.
KINDS = {
    "url": "datamgr.sources.url:Urls",
    "links": "datamgr.sources.url:Links",
    "drive-folder": "datamgr.sources.drive:DriveFolder",
    "zenodo": "datamgr.sources.zenodo:Zenodo",
    "figshare": "datamgr.sources.figshare:Figshare",
    "physionet": "datamgr.sources.physionet.project:PhysioNet",
    "huggingface": "datamgr.sources.huggingface:HuggingFace",
    "github": "datamgr.sources.github:GitHub",
}
# A login is kept under its kind's own name, and sent to no other service.
SERVICES = {
    "physionet": Login("PhysioNet", takes_password=True),
    "huggingface": Login("Hugging Face"),
    "github": Login("GitHub"),
}


def open_source(spec: SourceSpec, client: Client, stored: Callable[[str], Credential | None]) -> Source:
    """Makes no request. The environment's credential wins over what `datamgr login` stored."""
    if spec.kind not in KINDS:
        raise UsageError(f"The source {spec.id} is of the kind {spec.kind}, so there is nothing to download.")
    kind = source_class(spec.kind)
    found = (kind.from_environment() or stored(spec.kind)) if spec.kind in SERVICES else None
    source = kind(spec, client, found or Credential())
    source.saved_login = stored
    return source


def source_class(kind: str) -> type[Source]:
    source: type[Source] = resolve_name(KINDS[kind])
    return source
