"""The way in: a source for a recipe's spec, and a test for a service's credential."""

from datamgr.catalog.origins import HuggingFaceSource, PhysioNetSource, UrlSource
from datamgr.errors import UsageError
from datamgr.sources.credentials import (
    HUGGINGFACE,
    PHYSIONET,
    SERVICES,
    CredentialFor,
    find_credential,
    from_environment,
)
from datamgr.sources.interface import Credential, Source
from datamgr.sources.url import Urls
from datamgr.transfer import Client


def open_source(
    spec: UrlSource | PhysioNetSource | HuggingFaceSource, client: Client, credential_for: CredentialFor
) -> Source:
    """Makes no request."""
    if isinstance(spec, PhysioNetSource):
        from datamgr.sources.physionet.project import PhysioNet

        return PhysioNet(spec, client, find_credential(PHYSIONET, credential_for))
    if isinstance(spec, HuggingFaceSource):
        from datamgr.sources.huggingface.repository import HuggingFace

        return HuggingFace(spec, client, find_credential(HUGGINGFACE, credential_for))
    return Urls(spec, client)


def check_credential(service: str, credential: Credential, client: Client) -> bool:
    """True if the service took it, and False if it gave no verdict. Raises `LoginNeededError` if wrong."""
    from datamgr.sources.huggingface import repository as huggingface
    from datamgr.sources.physionet import access as physionet_access

    check = physionet_access.check if _known(service) == PHYSIONET else huggingface.check
    return check(credential, client)


def credential_in_environment(service: str) -> bool:
    return from_environment(_known(service)) is not None


def _known(service: str) -> str:
    if service not in SERVICES:
        raise UsageError(f"There is no service {service!r} to log in to. Choose {' or '.join(SERVICES)}.")
    return service
