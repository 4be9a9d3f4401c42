"""PhysioNet's copies on S3, on moto, and what its pages show of an account."""

import random

import boto3
import botocore.auth
import botocore.awsrequest
import botocore.credentials
import httpx
import pytest
from moto.server import ThreadedMotoServer

from standins.physionet import COURSE, checksums

FILES = {"a.csv": b"x\n1\n", "sub folder/b+c.csv": b"y\n2\n"}
OPEN = "https://physionet-open.s3.amazonaws.com"
POINT = "https://closed-v1-0-01-123456789012.s3-accesspoint.us-east-1.amazonaws.com"
SYNC = "aws s3 sync s3://arn:aws:s3:us-east-1:123456789012:accesspoint/closed-v1-0-01/closed/1.0/ DESTINATION"
KEYS = {"AWS_ACCESS_KEY_ID": "MADEUPKEY", "AWS_SECRET_ACCESS_KEY": "made-up-secret"}


@pytest.fixture(scope="module")
def moto():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def mirror(moto, projects):
    httpx.post(f"{moto}/moto-api/reset", trust_env=False)
    s3 = boto3.client("s3", "us-east-1", endpoint_url=moto, **{k.lower(): v for k, v in KEYS.items()})

    def put(bucket, project, acl, **changed):
        s3.create_bucket(Bucket=bucket)
        for path, content in (project.files | changed).items():
            if content is not None:
                s3.put_object(Bucket=bucket, Key=f"{project.slug}/1.0/{path}", Body=content, ACL=acl)
        return f"{moto}/{bucket}"

    return put


@pytest.fixture
def public(user, physionet, projects):
    user.run("add", "mine", "physionet://open/1.0", "--terms", "ODC-By-1.0")
    return physionet.publish("open", "1.0", FILES, credentialed=False)


@pytest.fixture
def closed(user, physionet, projects):
    user.run("add", "mine", "physionet://closed/1.0", "--terms", "physionet-credentialed-1.5.0")
    user.accept("mine")
    project = physionet.publish("closed", "1.0", FILES)
    project.cloud = SYNC
    return project


def from_website(physionet):
    return {path.split("/", 2)[2] for path in physionet.downloads} - {"LICENSE.txt", "SHA256SUMS.txt"}


def test_an_open_project_comes_from_the_public_bucket_and_rebuilds(
    user, other, physionet, public, mirror, tmp_path
):
    user.rewrite(OPEN, bucket := mirror("physionet-open", public, "public-read"))
    user.run("fetch", "mine")
    assert not from_website(physionet)
    shown = user.json("show", "mine")
    file = next(file for file in shown["files"] if file["path"] == "a.csv")
    assert (shown["source_role"], file["requested_url"]) == ("official", f"{bucket}/open/1.0/a.csv")
    assert "2 of them by PhysioNet's copy on Amazon S3" in user.events("--action", "fetch")[-1]["summary"]
    user.run("lock", "mine", "-o", tmp_path / "a.lock")
    other.configure(rewrite=physionet.rewrite)
    other.run("rebuild", "--lock", tmp_path / "a.lock", env={"DATAMGR_HOME": str(other.home)})
    assert from_website(physionet) == set(FILES)


@pytest.mark.parametrize("there", [b"x\ndrifted\n", None])
def test_a_file_that_the_bucket_lacks_or_has_wrong_comes_from_the_website(
    user, physionet, public, mirror, there
):
    user.rewrite(OPEN, mirror("physionet-open", public, "public-read", **{"a.csv": there}))
    assert "1 file, so the website was asked" in user.run("fetch", "mine").err
    assert from_website(physionet) == {"a.csv"}
    assert (user.folder("mine") / "a.csv").read_bytes() == FILES["a.csv"]
    user.run("verify", "mine")


def test_the_endpoint_variable_is_honoured_and_the_route_can_be_turned_off(
    user, physionet, public, mirror, moto
):
    mirror("physionet-open", public, "public-read")
    user.run("fetch", "mine", "--include", "a.csv", env={"AWS_ENDPOINT_URL": moto})
    assert not from_website(physionet)
    user.configure(network={"s3": "off"})
    user.run("fetch", "mine", env={"AWS_ENDPOINT_URL": moto})
    assert from_website(physionet) == {"sub folder/b+c.csv"}


def test_a_protected_project_comes_through_the_accounts_access_point(user, physionet, closed, mirror):
    user.rewrite(POINT, mirror("controlled", closed, "private"))
    user.run("fetch", "mine", env=KEYS)
    assert not from_website(physionet)
    assert not any("request_access" in request.path for request in physionet.requests)


def test_a_cut_download_resumes_signed_and_s3_gets_no_cookie(user, physionet, closed, server):
    content = random.Random(0).randbytes(2**20)
    physionet.publish("closed", "1.0", {"big one.dat": content}).cloud = SYNC
    server.files |= {"closed/1.0/big one.dat": content, "closed/1.0/SHA256SUMS.txt": b""}
    server.cut("closed/1.0/big one.dat", 2**19)
    user.rewrite(POINT, server.url)
    user.run("fetch", "mine", env=KEYS)
    assert not from_website(physionet) and server.requests[-1].headers["Range"]
    signer = botocore.auth.S3SigV4Auth(botocore.credentials.Credentials(*KEYS.values()), "s3", "us-east-1")
    for sent in server.requests:
        names = ("X-Amz-Date", "X-Amz-Content-SHA256")
        again = botocore.awsrequest.AWSRequest(
            sent.method, server.url + sent.target, {n: sent.headers[n] for n in names}
        )
        again.context["timestamp"] = sent.headers["X-Amz-Date"]
        signature = signer.signature(signer.string_to_sign(again, signer.canonical_request(again)), again)
        assert sent.headers["Authorization"].endswith(signature) and not sent.headers["Cookie"]


@pytest.mark.parametrize(
    ("cloud", "keys", "cause"),
    [("", KEYS, "Enable AWS access"), (SYNC, {}, "no AWS credentials"), (SYNC, KEYS, "refused your AWS")],
)
def test_a_slow_download_says_what_kept_it_from_s3(
    user, physionet, closed, server, monkeypatch, cloud, keys, cause
):
    monkeypatch.setattr("datamgr.fetching.download._SLOW_BYTES", 1)
    closed.cloud = cloud
    server.fail(None, 403, times=None)
    user.rewrite(POINT, server.url)
    assert cause in user.run("fetch", "mine", env=keys).err
    assert from_website(physionet) == set(FILES)


def test_the_accounts_standing_is_recorded_beside_the_acceptance(user, physionet, closed, tmp_path):
    assert "credentialed since 2023-09-08" in user.run("login", "physionet", input=_login(physionet)).out
    user.run("fetch", "mine")
    standing = user.json("show", "mine")["account_standing"]
    assert (standing["since"], standing["agreed_on"]) == ("2023-09-08", "2024-01-05")
    assert standing["training"] == {"active": [COURSE]}
    user.run("audit", "export", tmp_path / "audit")
    assert (
        "this agreement signed on 2024-01-05" in next((tmp_path / "audit").rglob("report.html")).read_text()
    )


def _login(physionet):
    return f"{physionet.account.username}\n{physionet.account.password}\n"


@pytest.mark.parametrize(
    ("account", "cause"),
    [
        ({"trained": False, "reports": {"Expired": [COURSE]}}, "Your training has expired"),
        (
            {"trained": False, "reports": {"Expired": [COURSE], "Under review": [COURSE]}},
            "under review. Wait for PhysioNet, or see it at https://physionet.org/settings/certification/",
        ),
        ({"trained": False, "reports": {"Under review": ["Other"], "Active": ["B", "B"]}}, "is missing"),
        ({"trained": False, "reports": {"Active": [COURSE, COURSE]}}, "Two reports"),
        ({"credentialed": False, "applied": True}, "application of 2026-03-26 is still pending"),
        (
            {"unapproved": {("closed", "1.0")}, "requests": ["rejected", "pending"]},
            "pending with the authors",
        ),
        ({"unapproved": {("closed", "1.0")}, "requests": ["rejected"]}, "rejected your request"),
        ({"unapproved": {("closed", "1.0")}, "requests": ["revoked"]}, "revoked your access"),
        ({"unapproved": {("closed", "1.0")}, "requests": ["withdrawn"]}, "Send them a request"),
    ],
)
def test_a_refusal_is_sharpened_by_the_accounts_own_pages(user, physionet, closed, account, cause):
    vars(physionet.account).update(account)
    assert cause in user.run("fetch", "mine", status=4).err


def test_a_wget_copy_without_its_dot_files_is_explained_and_completed(user, physionet, public, tmp_path):
    project = physionet.publish("open", "1.0", {**FILES, ".notes": b"hidden\n"}, credentialed=False)
    for path in project.files.keys() - {".notes"}:
        (tmp_path / "1.0" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "1.0" / path).write_bytes(project.files[path])
    assert "wget never saw them" in user.run("adopt", "mine", tmp_path / "1.0", status=1).err
    user.run("fetch", "mine")
    assert from_website(physionet) == {".notes"}
    user.run("verify", "mine")


def test_a_licence_that_is_served_but_not_listed_is_recorded(user, public):
    public.files["SHA256SUMS.txt"] = checksums(FILES)
    user.run("fetch", "mine")
    assert "LICENSE.txt" in [file["path"] for file in user.json("show", "mine")["files"]]
    user.run("verify", "mine")
    user.run("outdated", "mine")
