"""What a request may hold, and where it may go."""

import base64
import csv
import gzip
import hashlib
import io
import json
import os
import socket
import threading
import time
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path
from unittest.mock import Mock
from urllib.parse import quote, urlsplit

import httpx
import pyarrow
import pytest

from datamgr.guarding.requests import contents, inspection
from datamgr.guarding.requests.contents import Message
from datamgr.workspace import Workspace
from standins import datasets
from standins.api import OwnProxy, Sink
from support import real_data

PEOPLE = [{"mrn": str(20240131 + n), "text": name} for n, name in enumerate(["Ada Quill", "Bo Marsh"])]
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4
IMAGE = {"json": {"image_url": {"url": f"data:image/png;base64,{base64.b64encode(PNG).decode()}"}}}


def zipped(text):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", text)
    return stream.getvalue()


def encoded(coding, body):
    return {"content": body, "headers": {"Content-Encoding": coding}}


def wrappings(text):
    data = text.encode()
    in_base64 = base64.b64encode(data).decode()
    return {
        "plain": {"content": data},
        "json": {"json": {"messages": [{"content": [{"type": "text", "text": text}]}]}},
        "json in json": {"json": {"arguments": json.dumps({"note": text})}},
        "lines of a list": {"json": {"lines": text.split("\n")}},
        "form": {"data": {"model": "m", "prompt": text}},
        "multipart field": {"data": {"prompt": text}, "files": {"f": ("a.txt", b"nothing")}},
        "multipart zip": {"files": {"f": ("a.zip", zipped(text))}},
        "gzip": encoded("gzip", gzip.compress(data)),
        "deflate": encoded("deflate", zlib.compress(data)),
        "brotli": encoded("br", pyarrow.compress(data, "brotli", asbytes=True)),
        "zstd": encoded("zstd", pyarrow.compress(data, "zstd", asbytes=True)),
        "chunks": {"content": iter([data[n : n + 20] for n in range(0, len(data), 20)])},
        "query": {"params": {"q": text}},
        "header": {"headers": {"X-Context": quote(text)}},
        "data address": {"json": {"file_data": f"data:text/plain;base64,{in_base64}"}},
        "quoted data address": {"json": {"url": f"data:text/plain,{quote(text)}"}},
        "base64 field": {"json": {"source": {"type": "base64", "data": in_base64}}},
        "base64 in json in json": {"json": {"arguments": json.dumps({"file": in_base64})}},
        "base64 in a prompt": {"json": {"prompt": f"[1] Read this:\n{in_base64.rstrip('=')}\nThanks"}},
        "base64 below a word": {"json": {"prompt": f"Decode\n{in_base64}"}},
        "base64 as printed": {"json": {"file": str(in_base64.encode())}},
        "base64 in xml": {"content": b"<file>%b</file>" % base64.encodebytes(data)},
    }


def test_a_note_is_found_in_every_wrapping_and_other_text_passes(lab):
    with lab.client() as client:
        for name, request in wrappings(lab.note).items():
            reply = client.post("/", **request)
            assert (name, reply.status_code, "text of notes" in reply.text) == (name, 403, True)
        assert lab.api.requests == []
    with lab.client() as client:
        for name, request in wrappings(datasets.prose("clean", 80)).items():
            assert (name, client.post("/", **request).status_code) == (name, 200)


def test_text_that_only_looks_like_a_file_passes(lab):
    prompts = [
        'Why does "data:image/png;base64,..." fail?',
        "Fix this: 'data:image/png;base64,%s' % picture",
        "src = 'data:image/png;base64,'+encodeURIComponent(picture)",
        "CCOc1ccccc1NCCN" * 6,
        "ACGTacgtN" * 200,
    ]
    bodies = [{"messages": [{"role": "user", "content": prompt}]} for prompt in prompts]
    bodies += [{"file": "/home/Alice/projects/Questions/results/experiment12/checkpoints/predictions1"}]
    with lab.client() as client:
        assert [client.post("/", json=body).status_code for body in bodies] == [200] * len(bodies)


def test_rows_a_file_and_its_hash_are_refused(lab):
    whole = lab.notes_file.read_bytes()
    rows = [{"note_id": row["note_id"], "hadm_id": row["hadm_id"]} for row in lab.rows]
    with lab.client() as client:
        assert client.put("/", content=lab.quiz_file.read_bytes()).status_code == 200
        assert "rows of notes" in client.post("/", json=rows).text
        assert "a file of notes" in client.put("/", content=whole).text
        assert (
            "the hash of a file of notes"
            in client.post("/", json={"oid": hashlib.sha256(whole).hexdigest()}).text
        )
        assert "this run has read notes" in client.post("/", content="the rest, in small pieces").text


def test_what_cannot_be_read_is_refused_unless_only_unguarded_data_is_read(lab):
    unreadable = [
        IMAGE,
        {"content": PNG},
        {"files": {"f": ("w.bin", bytes(999))}},
        {"json": {"input": [list(range(40))]}},
        {"json": {"inputs": [{"name": "input_ids", "datatype": "INT64", "data": list(range(40))}]}},
        {"json": {"role": "tool", "content": json.dumps({"image": base64.b64encode(PNG).decode()})}},
        {"content": base64.b64encode(PNG)},
        {"files": {"image": (None, base64.encodebytes(PNG))}},
        {"json": {"image": str(base64.b64encode(PNG))}},
        encoded("gzip", b"damaged"),
        encoded("snappy", b"anything"),
    ]
    for reads, status in [((), 403), (["quiz", "notes"], 403), (["quiz"], 200)]:
        with lab.client(reads=reads) as client:
            assert [client.post("/", **request).status_code for request in unreadable] == [status] * 11
    with lab.client(reads=["quiz"]) as client:
        assert client.post("/", content=lab.note).status_code == 403  # a declaration opens nothing
        assert client.post("/", **IMAGE).status_code == 403
    lab.user.run("remove", "notes", "--yes", "--forget")
    with lab.client() as client:
        assert client.post("/", **IMAGE).status_code == 200


def test_seeing_guarded_data_read_ends_the_exemption(lab):
    code = f"""
        import requests
        send = lambda: print(requests.post("https://service.test", {PNG!r}).status_code)
        send(), open({str(lab.notes_file)!r}).close(), send()
    """
    assert lab.python(code, "--reads", "quiz", status=3).out.split() == ["200", "403"]


def test_a_websocket_is_refused_or_else_relayed(lab):
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade"}
    with lab.client() as client:
        assert "WebSocket" in client.get("/", headers=upgrade).text
    with lab.client(reads=["quiz"]) as client, client.stream("GET", "/", headers=upgrade) as reply:
        line = reply.extensions["network_stream"]
        line.write(b"hello\n")
        assert line.read(99, 30) == b"hello\n"
        client.post("/", content=lab.note)
        line.write(b"more\n")
        assert line.read(99, 30) == b""
    assert b"more" not in lab.api.received


def test_a_body_past_the_limit_is_refused_even_once_decompressed(lab, monkeypatch):
    monkeypatch.setattr(contents, "LARGEST_BODY", 1000)
    with lab.client() as client:
        for request in ({"content": b"a " * 600}, {"content": iter([b"a " * 300] * 2)}):
            assert "its body is over" in client.post("/", **request).text
        assert "once decompressed" in client.post("/", **encoded("gzip", gzip.compress(b"a " * 600))).text
    assert lab.api.requests == []


def test_a_basis_opens_its_host_for_its_dataset_until_it_expires(lab, monkeypatch):
    letter = datasets.prose("letter", 60)
    lab.hold("letters", "unstated", [{"text": letter}])
    with lab.client() as client:
        assert "names no host" in lab.basis().out
        assert client.post("/", content=lab.note).status_code == 403
        lab.basis("--host", "https://Service.Test/v1")
        assert client.post("/", content=lab.note).status_code == 200
        assert client.post("https://other.test", content=lab.note).status_code == 403
        assert client.post("/", content=letter).status_code == 403
        monkeypatch.setattr(Workspace, "today", date(2099, 1, 2))
        assert client.post("/", content=lab.note).status_code == 403
    assert len(lab.api.requests) == 1


def test_a_basis_for_a_host_settles_nothing_else(lab):
    lab.basis("--host", "service.test")
    ask = ["check", "notes", "--use", "online-service"]
    lab.user.run(*ask, status=3)
    lab.user.run(*ask, "--host", "other.test", status=3)
    lab.user.run(*ask, "--host", "service.test")
    lab.user.run("path", "notes", "--use", "online-service", status=3)
    lab.python("import datamgr; datamgr.load('notes', use='online-service')", "--use", "online-service")
    lab.basis("--host", "*", status=2)


def test_forbidden_data_is_offered_no_basis(lab):
    letter = datasets.prose("letter", 60)
    lab.hold("letters", "confidential", [{"text": letter}])
    with lab.client() as client:
        text = client.post("/", content=letter).text
    assert "local model" in text
    assert "basis" not in text


def test_data_that_is_fetched_during_a_run_is_guarded(lab):
    letter = datasets.prose("letter", 60)
    with lab.client() as client:
        assert client.post("/", content=letter).status_code == 200
        lab.hold("letters", "confidential", [{"text": letter}])
        assert client.post("/", content=letter).status_code == 403


def test_a_basis_for_the_notes_covers_a_cohort_of_them_and_token_ids(lab):
    lab.hold("letters", "confidential", [{"text": datasets.prose("letter", 60)}])
    make = [
        "--output",
        "cohort",
        "--as",
        "cohort",
        "--",
        "sh",
        "-c",
        f"mkdir cohort; head -9 {lab.notes_file} >cohort/a.jsonl",
    ]
    lab.user.run("run", *make)
    code = """
        import requests
        open("cohort/a.jsonl")
        for body in ([NOTE], {"input": list(range(40))}):
            print(requests.post("https://service.test", json=body).status_code)
    """
    refusal = lab.python(code, status=3).err.splitlines()[-3:-1][0]
    assert "text of notes." in refusal
    assert "`datamgr basis notes --use" in refusal
    lab.basis("--host", "service.test")
    assert lab.python(code).out.split() == ["200", "200"]
    lab.user.run("check", "cohort", "--use", "online-service", "--host", "service.test")
    lab.user.run("check", "cohort", "--use", "online-service", "--host", "other.test", status=3)


def test_a_basis_for_one_parent_does_not_cover_what_two_have_made(lab):
    lab.hold("letters", "physionet-credentialed-1.5.0", [{"text": datasets.prose("letter", 60)}])
    reads = ["--reads", "notes", "--reads", "letters"]
    lab.user.run("run", *reads, "--output", "both", "--as", "both", "--", "sh", "-c", "date >both")
    ask = ["check", "both", "--use", "online-service", "--host", "service.test"]
    lab.basis("--host", "service.test")
    lab.user.run(*ask, status=3)
    lab.basis("--host", "service.test", name="letters")
    lab.user.run(*ask)


def test_a_metrics_host_gets_numbers_and_no_text_or_file(lab):
    with lab.client(reads=["notes"], metrics=["service.test"]) as client:
        assert client.post("/", json={"loss": 0.25}).status_code == 200
        assert client.post("/", json={"sample": lab.note}).status_code == 403
        assert client.post("/", content=PNG).status_code == 403
        assert client.post("https://other.test", json={"loss": 0.25}).status_code == 403
        assert "`--metrics api.wandb.test`" in client.post("https://api.wandb.test", json={}).text


def test_after_a_read_a_metrics_host_gets_no_prose_but_what_describes_the_run(lab):
    lab.hold("people", "confidential", PEOPLE)
    prose = "short of breath"

    def stream(file, line):
        return {"files": {file: {"offset": 0, "content": [line]}}}

    about = {"config": json.dumps({"prompt": "Answer in one word"}), "displayName": "my first run"}
    ordinary = [
        {"query": "mutation UpsertBucket($id: String) { id name displayName }", "variables": about},
        stream("output.log", "Some weights were not used"),
        stream("wandb-history.jsonl", json.dumps({"time per training step": 0.2, "phase": "warm up"})),
    ]
    logged = [{"sample": prose}, {"notes": prose.upper()}, {"who": "Ada Quill"}, {"x": "胸痛三天伴发热"}]
    refused = [stream("wandb-history.jsonl", json.dumps(row)) for row in logged]
    refused += [{"data": [[0.3, prose]]}, {"variables": {"text": prose}}, {f"{prose} {WORDS}": 1}]
    with lab.client(metrics=["service.test"]) as client:
        assert client.post("/", json=logged[0]).status_code == 200
        lab.guard.reads.handed_over("people@1", None)
        assert [client.post("/graphql", json=body).status_code for body in ordinary] == [200] * 3
        assert [client.post("/graphql", json=body).status_code for body in refused] == [403] * 7
        for request in ({"data": {"a": prose}}, {"params": {"a": prose}}, {"files": {"f": zipped(prose)}}):
            assert "only numbers" in client.post("/", **request).text


def test_after_a_read_no_name_or_id_leaves_in_a_download(lab):
    lab.hold("people", "confidential", PEOPLE)
    patient = lab.rows[5]["subject_id"]
    refused = [
        *(f"/lab/model/resolve/main/{patient}.bin", f"/a.zip?id={lab.rows[5]['note_id']}"),
        *(f"/a{SIGNED}&patient={patient}", "/fhir/Patient/12", "/chart/31415", "/chart?id=MRN31415"),
        *("/find/John_Smith", "/find?id=Smith", "/JohnSmith.pdf", "/find/ada-quill", "/find?path=adaquill"),
    ]
    downloads = [
        *(
            "/v1/models",
            "/api/models/Lab/Model?expand=True",
            "/Lab/Model/resolve/main/step-20000/config.json",
        ),
        *("/packages/ab/tool-20240131-py3-none-any.whl", "/Lab/Tool.git/info/refs?service=git-upload-pack"),
    ]
    with lab.client(reads=["notes", "people"]) as client:
        assert [url for url in refused if client.get(url).status_code != 403] == []
        assert "an id of notes" in client.get("/", headers={"X-Patient": str(patient)}).text
        traced = {"X-Amzn-Trace-Id": f"{patient}-aaaa-4bbb-8ccc-{'d' * 12}"}
        assert client.get("/", headers=traced).status_code == 200
        assert [url for url in downloads if client.get(url).status_code != 200] == []
    with lab.client() as client:
        assert client.get("/find/John_Smith").status_code == 200


def test_an_unwatched_run_cannot_send_what_may_be_rows_that_no_scan_finds(lab):
    rows = [{"text": str(40 + n % 30), "smoker": n % 2} for n in range(200)]
    lab.hold("flags", "confidential", rows)
    with lab.client() as client:
        assert "--reads none" in client.post("/", json=rows[:10]).text
    with lab.client(reads=["none"]) as client:
        assert client.post("/", content="Hello").status_code == 200


def test_the_text_of_a_held_folders_new_file_is_recognised(lab):
    lab.user.run("index")
    (lab.notes_file.parent / "late.txt").write_text(late := datasets.prose("late", 80))
    with lab.client(reads=["none"]) as client:
        assert "text of notes" in client.post("/", json=[late]).text


def test_a_metrics_host_may_name_an_address_for_its_uploads(lab, monkeypatch):
    address = f"https://other.test/run/config.yaml?Expires=1&Signature={'s' * 30}"
    monkeypatch.setattr(lab.api, "_answer", lambda request: {"uploadUrl": address})
    with lab.client(reads=["notes"], metrics=["service.test"]) as client:
        assert client.put(address, content="epochs: 3").status_code == 403
        client.post("/", json={})
        assert client.put(address, content="epochs: 3").status_code == 200
        assert client.put(address, content=lab.note).status_code == 403


SIGNED = "?response-content-disposition=inline%3B+filename%3D%22a.bin%22&Signature=" + "k" * 40
WORDS = "chest pain since morning"


@pytest.mark.parametrize(
    ("status", "requests"),
    [
        (
            200,
            [
                {"url": "/lab/distilbert-base-uncased-finetuned-sst-2-english/resolve/main/a.bin"},
                {"url": "/api/models/lab/Bio_Discharge_Summary_BERT"},
                {"url": "/api/models/lab/model/tree/main?recursive=true&expand=false"},
                {
                    "url": "/whl/torch-2.1.0%2Bcpu-cp311-cp311-linux_x86_64.whl",
                    "headers": {"Range": "bytes=0-9"},
                },
                {"url": f"/blobs/{'ab' * 32}{SIGNED}", "method": "HEAD"},
            ],
        ),
        (
            403,
            [
                {"url": "/", "params": {"q": "hypertension"}},
                {"url": "/risk", "params": {"age": 71, "sex": "F"}},
                {"url": "/", "params": {"path": WORDS}},
                {"url": f"/{WORDS}"},
                {"url": f"/{WORDS.replace(' ', '+')}"},
                {"url": "/胸痛"},
                {"url": "/wiki/Chest_pain_and_fever"},
                {"url": f"/{base64.urlsafe_b64encode(WORDS.encode()).decode()}"},
                {"url": f"/{WORDS.encode().hex()}"},
                {"url": "/", "headers": {"X-Prompt": WORDS}},
                {"url": "/", "content": "a"},
                {"url": "/", "method": "DELETE"},
                {"url": "/a.git/git-upload-pack", "method": "POST", "content": f"001c{WORDS}"},
                {
                    "url": "/a.git/info/lfs/objects/batch",
                    "method": "POST",
                    "json": {"operation": "download", "ref": WORDS},
                },
            ],
        ),
    ],
)
def test_after_a_read_only_downloads_leave(lab, status, requests):
    with lab.client(reads=["notes"]) as client:
        for request in requests:
            assert (request, client.request(**{"method": "GET"} | request).status_code) == (request, status)


def test_what_may_pass_unread_streams_until_data_is_read(lab, monkeypatch):
    monkeypatch.setattr(contents, "LARGEST_BODY", 1000)

    def blocks():
        yield b"before " * 1000
        lab.guard.reads.handed_over("notes@1", None)
        yield b"chest pain " * 1000

    with Sink("127.0.0.1") as sink:
        lab.user.rewrite("https://store.test/", f"http://127.0.0.1:{sink.port}/")
        with lab.client(reads=["none"]) as client:
            assert client.put("/", content=bytes(5000)).status_code == 200
            assert client.put("https://store.test", content=blocks()).status_code == 403
    assert len(lab.api.requests[0].body) == 5000
    assert b"chest" not in sink.received


def test_a_check_that_runs_out_of_memory_is_a_counted_refusal(lab, monkeypatch):
    monkeypatch.setattr(inspection, "parts_of", Mock(side_effect=MemoryError))
    with lab.client() as client:
        assert client.post("/", content="Hello").status_code == 403
    assert (lab.report.refused, lab.api.requests) == (1, [])


def test_a_client_that_times_out_leaves_no_thread_behind(lab, monkeypatch):
    monkeypatch.setattr(lab.api, "handle", lambda request: lab.api.stopping.wait())

    def threads():
        return sum(thread.name == "datamgr guard" for thread in threading.enumerate())

    with lab.client() as client:
        before = threads()
        for _ in range(5):
            with pytest.raises(httpx.TimeoutException):
                client.get("/", timeout=0.3)
        deadline = time.monotonic() + 60
        while threads() > before:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_another_commands_log_entry_does_not_rebuild_the_watchlist(lab):
    with lab.client():
        before = lab.guard.live.current()
        lab.user.run("path", "notes")
        assert lab.guard.live.current() is before
        lab.basis("--host", "service.test")
        assert lab.guard.live.current() is not before


@pytest.mark.parametrize("prefiltered", [False, True])
def test_requests_that_are_examined_together_each_get_their_own_verdict(lab, monkeypatch, prefiltered):
    monkeypatch.setattr("datamgr.leaks.index.file._FEWEST_FILTERED", 1 if prefiltered else 100)
    monkeypatch.setattr("datamgr.guarding.requests.inspection._GATHER_SECONDS", 0.02)
    questions = [f"Is {datasets.prose(n, 3)}?"[:30] for n in range(8)]
    lab.hold("questions", "confidential", [{"text": text} for text in questions])
    whole = lab.notes_file.read_bytes()
    expected = {
        lab.note.encode(): {"notes": "text"},
        json.dumps([[row["note_id"], row["hadm_id"]] for row in lab.rows]).encode(): {"notes": "rows"},
        hashlib.sha256(whole).hexdigest().encode(): {"notes": "the hash of a file"},
        "\n".join(questions).encode(): {"questions": "text"},
        datasets.prose("clean", 80).encode(): {},
    }
    with lab.client(), ThreadPoolExecutor(10) as threads:
        inspector = lab.guard.live.current().indexes().inspector
        seen = list(threads.map(inspector.request, [Message(body=body) for body in expected] * 4))
    assert bool(inspector.search.prefilter) == prefiltered
    found = [{ref.partition("@")[0]: what for ref, what in one.found.items()} for one in seen]
    assert found == list(expected.values()) * 4


def test_a_public_benchmark_is_noted_once_and_blocked_only_when_strict(lab, publish):
    questions = [f"Is {datasets.prose(('long', n), 40)} serious?" for n in range(9)]
    publish("healthsearchqa", datasets.healthsearchqa(questions))
    lab.user.run("fetch", "healthsearchqa", "--repin", "made up")
    with lab.client() as client:
        assert [client.post("/", json=[q]).status_code for q in questions] == [200] * 9
    assert [note.split(".")[0] for note in lab.report.notes] == ["healthsearchqa was sent to service"]
    with lab.client(strict=True) as client:
        assert "healthsearchqa" in client.post("/", json=questions[:1]).json()["error"]["message"]


def test_both_ends_of_a_rewrite_are_judged(lab):
    lab.user.configure(guard={"internal": ["llm.hospital.test"]})
    lab.user.rewrite("https://llm.hospital.test/", "https://service.test/")
    lab.user.rewrite("https://plain.test/", "http://service.test/")
    with lab.client() as client:
        assert "request to service.test" in client.post("https://llm.hospital.test", content=lab.note).text
        assert "plain HTTP" in client.get("https://plain.test").text


def test_the_users_own_proxy_is_the_way_on_and_no_way_round(lab, monkeypatch):
    lab.user.config["rewrite"] = {}
    lab.user.configure(guard={"internal": ["llm.hospital.test"]})
    with OwnProxy(lab.api) as theirs:
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, theirs.url.replace("//", "//me:word@"))
        with lab.client() as client:
            assert client.post("/", content="Hello").status_code == 200
            assert client.post("https://llm.hospital.test", content=lab.note).status_code == 200
            assert client.get("http://service.test").text == "From the proxy"
            assert client.post("http://service.test", content=lab.note).status_code == 403
            assert "certificate is not trusted" in client.get("https://other.test").text
        assert {request.headers["Proxy-Authorization"] for request in theirs.requests} == {
            "Basic bWU6d29yZA=="
        }
        assert [request.headers["Proxy-Authorization"] for request in lab.api.requests] == [None, None]
        code = f"import httpx; httpx.post('https://service.test', content=NOTE, proxy={theirs.url!r})"
        assert "text of notes" in lab.python(code, status=3).err
    assert len(lab.api.requests) == 2


def test_a_server_that_the_program_would_not_trust_gets_nothing(lab, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with lab.client() as client:
        assert client.post("/", content="Hello").status_code == 502
    assert lab.api.requests == []


def test_the_proxy_needs_the_runs_password_and_leaves_no_key(lab):
    with lab.client() as client:
        client.get("/")
        address, folder = urlsplit(lab.settings["HTTPS_PROXY"]), Path(lab.settings["SSL_CERT_FILE"]).parent
        assert address.hostname == "127.0.0.1"
        with pytest.raises(httpx.ProxyError, match="407"):
            httpx.get("https://service.test", proxy=f"http://datamgr:guess@127.0.0.1:{address.port}")
        with socket.create_connection(("127.0.0.1", address.port)) as line:
            line.sendall(b"\xff not HTTP\r\n\r\n")
            assert line.recv(99) == b""
        assert client.get("/").status_code == 200
        assert {b"PRIVATE" in file.read_bytes() for file in folder.iterdir()} == {False}
    assert not folder.exists()
    with lab.client():
        assert urlsplit(lab.settings["HTTPS_PROXY"]).password != address.password


def test_no_real_question_is_refused(lab):
    csv.field_size_limit(2**30)
    files = sorted(real_data("upstream").rglob("*.csv"), key=os.path.getsize)[-6:]
    with lab.client() as client:
        for file in files:
            with file.open(errors="replace", newline="") as stream:
                for row, _ in zip(csv.reader(stream), range(40), strict=False):
                    assert (
                        client.post("/", json={"messages": [{"content": "\n".join(row)}]}).status_code == 200
                    )
    assert len(lab.api.requests) > 100
