"""`audit verify` on bundles that were changed, forged or made by a newer datamgr, and `verify --bundle`."""

import base64
import hashlib
import json
import os
import shutil

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from datamgr.audit import bundle_check, signature
from datamgr.audit.model import LogEntry
from datamgr.errors import UsageError
from datamgr.operations.audit import merge_audits, verify_bundle
from datamgr.reports.bag import write_bag
from support import flip_byte

STRANGER = Ed25519PrivateKey.from_private_bytes(bytes(32))
fuzz = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)


def files_of(bundle):
    return sorted(filter(os.path.isfile, bundle.rglob("*")))


def strangers_audit(bundle):
    audit = json.loads((bundle / "data" / "audit.json").read_bytes())
    return audit | {"signer": signature.key_id(STRANGER.public_key())}


def forge(bundle, content):
    """A soundly signed bundle around any audit.json at all."""
    log, dest = LogEntry(**strangers_audit(bundle)["log"]), bundle.parent / "forged"
    shutil.rmtree(dest, ignore_errors=True)
    document = content if isinstance(content, bytes) else json.dumps(content).encode()
    write_bag(
        dest,
        [("audit.json", document)],
        {},
        seal=lambda m: {signature.ENVELOPE: signature.sign(STRANGER, m, log)},
    )
    return dest


def test_it_needs_no_store_and_makes_none(bundle, user, tmp_path):
    nowhere = {"DATAMGR_HOME": str(tmp_path / "nowhere")}
    assert "signer is unconfirmed" in user.run("audit", "verify", bundle, env=nowhere).out
    report = user.json("audit", "verify", bundle, "--key", tmp_path / "signer.pem", env=nowhere)
    assert (report["ok"], report["signer_confirmed"], report["datasets"]) == (True, True, 3)
    user.run("audit", "merge", bundle, "--output", tmp_path / "lab", env=nowhere)
    assert not (tmp_path / "nowhere").exists()


def test_a_changed_byte_in_any_file_fails_it_and_is_named(bundle):
    for file in files_of(bundle):
        for at in (0, file.stat().st_size // 2, -1):
            flip_byte(file, at)
            assert [f.path for f in verify_bundle(bundle).findings] == [file.relative_to(bundle).as_posix()]
            flip_byte(file, at)
    assert verify_bundle(bundle).ok


def test_no_byte_of_the_envelope_can_be_changed_dropped_or_added(bundle):
    envelope = (bundle / signature.ENVELOPE).read_bytes()
    assert signature.verified_statement(envelope)
    for at, byte in enumerate(envelope):
        for other in {bytes([byte ^ 1]), bytes([byte ^ 32]), b"\t", b"", b" " + bytes([byte])}:
            assert signature.verified_statement(envelope[:at] + other + envelope[at + 1 :]) is None
    assert signature.verified_statement(envelope + b"\n") is None


def test_removing_any_file_fails_it(bundle, user, tmp_path):
    for file in files_of(bundle):
        file.rename(tmp_path / "aside")
        assert user.json("audit", "verify", bundle, status=1)["findings"][0]["kind"] == "missing"
        (tmp_path / "aside").rename(file)


@pytest.mark.parametrize("path", ["note.txt", ".DS_Store", "data/terms/more.txt", "fetch.txt"])
def test_adding_a_file_fails_it(bundle, user, path):
    (bundle / path).write_bytes(b"")
    assert f"extra: {path} was added" in user.run("audit", "verify", bundle, status=1).out


@pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
def test_a_link_or_a_pipe_is_never_opened(bundle, tmp_path):
    (bundle / "data" / "report.html").rename(tmp_path / "outside")
    (bundle / "data" / "report.html").symlink_to(tmp_path / "outside")
    (bundle / "bagit.txt").unlink()
    os.mkfifo(bundle / "bagit.txt")
    assert {fault.path for fault in verify_bundle(bundle).findings} == {"data/report.html", "bagit.txt"}


def test_mending_the_manifests_does_not_hide_a_change(bundle):
    file, new = bundle / "data" / "report.html", b"All is well."
    for manifest in (bundle / "manifest-sha256.txt", bundle / "tagmanifest-sha256.txt"):
        before, after = (hashlib.sha256(content).hexdigest().encode() for content in (file.read_bytes(), new))
        file.write_bytes(new)
        file, new = manifest, manifest.read_bytes().replace(before, after)
    file.write_bytes(new)
    assert [fault.path for fault in verify_bundle(bundle).findings] == ["tagmanifest-sha256.txt"]


def test_a_bundle_signed_again_by_another_fails_against_the_key(bundle, user, tmp_path):
    forged = forge(bundle, strangers_audit(bundle))
    assert not user.json("audit", "verify", forged)["signer_confirmed"]
    report = user.json("audit", "verify", forged, "--key", tmp_path / "signer.pem", status=1)
    assert [fault["kind"] for fault in report["findings"]] == ["signer"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_saved_on_windows_is_read(bundle, tmp_path, encoding):
    key = tmp_path / "signer.pem"
    key.write_bytes(key.read_text().replace("\n", "\r\n").encode(encoding))
    assert verify_bundle(bundle, [key]).signer_confirmed


def test_a_wrong_path_or_key_file_is_a_bad_call(bundle, user):
    assert "does not exist" in user.run("audit", "verify", bundle / "none", status=2).err
    assert "not an audit bundle" in user.run("audit", "verify", bundle / "data", status=2).err
    assert "is a file" in user.run("audit", "verify", bundle / "bagit.txt", status=2).err
    assert (
        "not an Ed25519" in user.run("audit", "verify", bundle, "--key", bundle / "bagit.txt", status=2).err
    )


def test_a_newer_format_is_refused_as_such(bundle, user):
    forged = forge(bundle, {"format_version": 2, "all": "different"})
    assert "audit.json format is version 2" in user.run("audit", "verify", forged, status=2).err
    payload = base64.b64decode(json.loads((forged / signature.ENVELOPE).read_bytes())["payload"])
    (forged / signature.ENVELOPE).write_bytes(
        signature.signed_envelope(STRANGER, payload.replace(b"bundle:v1", b"bundle:v2"))
    )
    assert "bundle format is version 2" in user.run("audit", "merge", forged, status=2).err


@pytest.mark.parametrize(("limit", "value"), [("MOST_FILES", 5), ("MOST_DEPTH", 1), ("LARGEST_BUNDLE", 99)])
def test_a_bundle_past_a_limit_is_refused(bundle, monkeypatch, limit, value):
    monkeypatch.setattr(bundle_check, limit, value)
    with pytest.raises(UsageError, match="past the limit"):
        verify_bundle(bundle)


@pytest.mark.parametrize("content", [b"", b"[" * 50_000, b"\xff\xfe", b"null", b"1" * 50_000], ids=len)
def test_nonsense_in_place_of_json_fails_it(bundle, content):
    assert verify_bundle(forge(bundle, content)).findings[0].kind == "malformed"
    for envelope in (content, signature.signed_envelope(STRANGER, content)):
        assert signature.verified_statement(envelope) is None


def test_a_signed_manifest_cannot_point_outside_the_bundle(bundle, tmp_path):
    digest = hashlib.sha256((tmp_path / "signer.pem").read_bytes()).hexdigest()
    listing = (bundle / "tagmanifest-sha256.txt").read_bytes() + f"{digest}  ../signer.pem\n".encode()
    (bundle / "tagmanifest-sha256.txt").write_bytes(listing)
    (bundle / signature.ENVELOPE).write_bytes(
        signature.sign(STRANGER, listing, LogEntry(**strangers_audit(bundle)["log"]))
    )
    assert [(f.kind, f.path) for f in verify_bundle(bundle).findings] == [("missing", "../signer.pem")]


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list) and key not in ("events", "permissions"):
            yield from places(inner)


ODD = [None, [], {}, "", "<script>", "\x1b[2J\ud800", -1, 2**62, True, "0001-01-01", "9999-12-31"]
ODD += ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00"]


@fuzz
@given(st.randoms(use_true_random=True))
def test_a_signed_but_hostile_audit_is_merged_as_text_or_refused(bundle, chance):
    audit, page = strangers_audit(bundle), bundle.parent / "lab" / "report.html"
    holder, key = chance.choice(list(places(audit)))
    holder[key] = chance.choice(ODD)
    shutil.rmtree(page.parent, ignore_errors=True)
    try:
        merged = merge_audits([forge(bundle, audit)], output=page.parent)
    except UsageError as error:
        assert key == "format_version", error
    else:
        assert page.exists() == merged.ok
        assert not merged.ok or b"<script" not in page.read_bytes()


def test_a_log_that_has_only_grown_passes(holder):
    holder.hold("notes")
    earlier = holder.bundle()
    holder.accept("cmexam")
    assert "only grown since the bundle" in holder.run("verify", "--bundle", earlier).out


def test_a_rolled_back_store_is_caught_even_once_it_has_grown_again(holder):
    holder.hold("notes")
    holder.key()
    old = (holder.home / "manifest.db").read_bytes()
    for name in ("cmexam", "cmb"):
        holder.accept(name)
    earlier = holder.bundle()
    (holder.home / "manifest.db").write_bytes(old)
    for _ in range(4):  # each run adds an entry, so the log ends longer than the bundle's
        report = holder.json("verify", "--bundle", earlier, status=1)
        assert ([f["kind"] for f in report["findings"]], report["grown_from"]) == (["log-rolled-back"], None)


def test_anothers_or_a_damaged_bundle_proves_nothing(holder, bundle):
    assert holder.json("verify", "--bundle", bundle, status=1)["findings"][0]["kind"] == "bundle-foreign"
    assert not (holder.home / "manifest.db").exists()
    own = holder.bundle()
    flip_byte(own / "data" / "events.csv")
    assert holder.json("verify", "--bundle", own, status=1)["findings"][0]["kind"] == "bundle-damaged"
