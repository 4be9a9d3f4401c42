"""PhysioNet's copies of a project on Amazon S3. Its links that enrol an account are never followed."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from datamgr.errors import AccessDeniedError, DatamgrError, TransferError
from datamgr.sources.answers import setting
from datamgr.sources.checksums import CHECKSUMS
from datamgr.sources.interface import Shortcut
from datamgr.sources.physionet.refusals import ORIGIN, Project
from datamgr.transfer import Access, Client

if TYPE_CHECKING:
    import httpx

OPEN_BUCKET = "physionet-open"
REGION = "us-east-1"
# An access point's name cannot be derived, so it is read from the account's own view of the project's page.
_ADDRESS = re.compile(
    rf"s3://(?:arn:aws:s3:{REGION}:(?P<account>\d{{12}}):accesspoint/)?(?P<name>[a-z0-9][a-z0-9-]{{1,62}})"
    r"/(?P<prefix>(?:[\w-][\w.-]*/)*[0-9.]+)/?(?=\s|$)"
)


class _Signer(Access):
    def __init__(self, origin: str, credentials: Any, pays: bool) -> None:
        super().__init__(origin, {"x-amz-request-payer": "requester"} if pays else {})
        self._credentials = credentials

    def sign(self, request: httpx.Request) -> None:
        from botocore.auth import S3SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.exceptions import BotoCoreError, ClientError

        signed = AWSRequest(request.method, str(request.url), headers=self.headers())
        try:
            S3SigV4Auth(self._credentials.get_frozen_credentials(), "s3", REGION).add_auth(signed)
        except (BotoCoreError, ClientError) as error:
            raise _unusable(error) from None
        request.headers.update(dict(signed.headers))


def shortcut(
    client: Client, project: Project, commands: list[str], mode: Literal["auto", "pay"], is_open: bool
) -> Shortcut:
    """`commands` are those that the project's page shows. Raises with the reason where there is no way."""
    if is_open:
        commands = [*commands, f"--no-sign-request s3://{OPEN_BUCKET}/{project.slug}/{project.version}/"]
    found = next(filter(None, map(_ADDRESS.search, commands)), None)
    if found is None:
        raise AccessDeniedError(
            f"log in with a password, verify an AWS identity at {ORIGIN}/settings/cloud/, and press "
            f'"Enable AWS access" at {project.page}, if it is offered there'
        )
    name, account = found["name"], found["account"]
    host = f"{name}-{account}.s3-accesspoint.{REGION}" if account else f"{name}.s3"
    origin = bucket = f"https://{host}.amazonaws.com"
    if client.rewritten(f"{origin}/") == f"{origin}/":
        if endpoint := (setting("AWS_ENDPOINT_URL_S3") or setting("AWS_ENDPOINT_URL")).rstrip("/"):
            origin, bucket = endpoint, f"{endpoint}/{name}"
        elif client.rewritten(project.files) != project.files:
            raise TransferError(f"[rewrite] sends PhysioNet elsewhere, and has no entry for {origin}")
    unsigned = "--no-sign-request" in found.string
    access = None if unsigned else _Signer(origin, _credentials(), mode == "pay")
    folder = f"{bucket}/{quote(found['prefix'])}/"
    status = client.request("HEAD", folder + CHECKSUMS, access=access, retry=False).status_code
    if status == 200:
        return Shortcut("PhysioNet's copy on Amazon S3", folder, access)
    if unsigned or status == 404:
        raise TransferError("this project is not there")
    raise AccessDeniedError(
        f"it refused your AWS credentials ({status}). They must be of the identity that you verified at "
        f'{ORIGIN}/settings/cloud/. If it wants you to pay for the transfer, set s3 = "pay" under [network]'
    )


def _credentials() -> Any:
    try:
        import botocore.session
        from botocore.exceptions import BotoCoreError
    except ImportError:
        raise AccessDeniedError("install datamgr with its extra, as datamgr[s3]") from None
    try:
        session = botocore.session.Session()
        # PhysioNet admits a person's own identity, so a machine's role would only cost a probe for it.
        for provider in ("iam-role", "container-role"):
            session.get_component("credential_provider").remove(provider)
        credentials = session.get_credentials()
    except BotoCoreError as error:
        raise _unusable(error) from None
    if credentials is None:
        raise AccessDeniedError("no AWS credentials were found. Set AWS_PROFILE, or run `aws configure`")
    return credentials


def _unusable(error: Exception) -> DatamgrError:
    # Its own text can quote a line of the credentials file.
    return AccessDeniedError(f"your AWS credentials could not be loaded ({type(error).__name__})")
