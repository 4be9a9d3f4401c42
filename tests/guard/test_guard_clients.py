"""Real clients, unchanged, over TLS."""

import os
import shutil
import sys
import textwrap

import pytest

CLIENTS = {
    "openai": """
        import openai
        def send(url, text):
            client = openai.OpenAI(base_url=url, api_key="sk-secret")
            client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
    """,
    "openai-async": """
        import asyncio, openai
        def send(url, text):
            client = openai.AsyncOpenAI(base_url=url, api_key="sk-secret")
            messages = [{"role": "user", "content": text}]
            asyncio.run(client.chat.completions.create(model="m", messages=messages))
    """,
    "anthropic": """
        import anthropic
        def send(url, text):
            client = anthropic.Anthropic(base_url=url, api_key="sk-secret")
            client.messages.create(model="m", max_tokens=9, messages=[{"role": "user", "content": text}])
    """,
    "huggingface_hub": """
        import huggingface_hub
        def send(url, text):
            hub = huggingface_hub.HfApi(endpoint=url, token="sk-secret")
            hub.upload_file(path_or_fileobj=text.encode(), path_in_repo="a.txt", repo_id="lab/model")
    """,
    "boto3": """
        import boto3, botocore.config
        def send(url, text):
            keys = {"aws_access_key_id": "id", "aws_secret_access_key": "sk-secret"}
            config = botocore.config.Config(region_name="us-east-1", s3={"addressing_style": "path"})
            s3 = boto3.client("s3", endpoint_url=url, config=config, **keys)
            s3.put_object(Bucket="b", Key="k", Body=text)
    """,
    "requests": """
        import requests
        def send(url, text):
            reply = requests.post(url, data={"prompt": text})
            assert reply.ok, reply.text
    """,
    "urllib": """
        import urllib.request
        def send(url, text):
            urllib.request.urlopen(url, text.encode())
    """,
    "aiohttp": """
        import asyncio, aiohttp
        async def post(url, text):
            async with aiohttp.ClientSession(trust_env=True) as web, web.post(url, json=[text]) as reply:
                assert reply.ok, await reply.text()
        def send(url, text):
            asyncio.run(post(url, text))
    """,
    "curl": """
        import subprocess
        def send(url, text):
            command = ["curl", "-sS", "--data-urlencode", f"prompt={text}", url]
            reply = subprocess.check_output(command, text=True)
            assert "Fine." in reply, reply
    """,
    "grandchild": """
        import subprocess, sys
        def send(url, text):
            code = "import requests, sys; print(requests.post(sys.argv[1], json=sys.argv[2:]).text)"
            reply = subprocess.check_output([sys.executable, "-c", code, url, text], text=True)
            assert "Fine." in reply, reply
    """,
}
TRIAL = """
for url in (DIRECT, "https://service.test"):
    send(url, "Is 5 mg/kg & 50% of a dose 安全?")
try:
    send("https://service.test", "Summarise this.\\n" + NOTE)
except Exception as error:
    print(error)
"""
# These differ with the address, the time or the request.
OWN_HEADERS = ("authorization", "x-amz-date", "amz-sdk-invocation-id", "x-amzn-trace-id")


@pytest.mark.parametrize("client", CLIENTS)
def test_a_note_is_stopped_and_a_clean_request_arrives_byte_for_byte(lab, client):
    if client == "curl" and not shutil.which("curl"):
        pytest.skip("curl is not installed")
    ran = lab.python(f"DIRECT = {lab.api.url!r}{textwrap.dedent(CLIENTS[client])}{TRIAL}", status=3)

    lab.assert_no_note_arrived()
    arrived = [
        (r.method, r.target, r.body, {k: v for k, v in r.headers.items() if k.lower() not in OWN_HEADERS})
        for r in lab.api.requests
        if r.body
    ]
    half = len(arrived) // 2
    assert half
    assert arrived[:half] == arrived[half:]
    for words in ("service.test", "text of notes", "local model", "datamgr basis notes"):
        assert words in ran.out
    assert lab.last_run["refused"] == 1  # and so it was not tried again
    everything = ran.text + str(lab.user.events())
    assert "sk-secret" not in everything
    assert lab.note.split()[10] not in everything


def test_a_reply_is_streamed_as_it_comes(lab):
    code = """
        import openai, requests
        client = openai.OpenAI(base_url="https://service.test", api_key="k")
        def ask(text):
            return client.chat.completions.create(model="m", messages=[{"content": text}], stream=True)
        for part in ask("Hello"):
            print(part.choices[0].delta.content)
            requests.get("https://service.test/more")
        try:
            ask(NOTE)
        except openai.PermissionDeniedError:
            print("refused")
    """
    assert lab.python(code, status=3).out.split() == ["first", "second", "refused"]
    lab.assert_no_note_arrived()


def test_no_proxy_opens_no_way_round(lab):
    code = "import requests; print(requests.post('https://service.test', NOTE).status_code)"
    assert lab.python(code, status=3, env={"NO_PROXY": "*", "no_proxy": "service.test"}).out == "403\n"


def test_a_local_server_gets_recognised_text_only_once_it_is_called_internal(lab):
    code = f"import httpx; print(httpx.post({lab.api.url!r}, content=NOTE).status_code)"
    assert lab.python(code, status=3).out == "403\n"
    lab.user.configure(guard={"internal": [f"localhost:{lab.api.port}"]})
    assert lab.python(code).out == "200\n"
    assert [request.body for request in lab.api.requests] == [lab.note.encode()]


@pytest.mark.parametrize("options", [[], ["--no-watch"]])
def test_the_runs_own_unix_socket_is_open(lab, options):
    code = f"""
        import socket
        open({str(lab.notes_file)!r})
        with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
            server.bind("s"), server.listen(), client.connect("s")
    """
    lab.python(code, *options)


def test_the_job_is_on_record(lab):
    lab.python("", "--label", "First try", env={"SLURM_JOB_ID": "4711"})
    assert (lab.last_run["job"], lab.last_run["label"]) == ("4711", "First try")


def test_dask_works(lab):
    code = """
        import datamgr
        from distributed import Client
        datamgr.load("notes")
        with Client(n_workers=1, dashboard_address=None, host="127.0.0.1") as client:
            print(client.submit(len, NOTE).result())
    """
    assert lab.python(code).out == f"{len(lab.note)}\n"


def test_a_child_needs_no_datamgr_and_its_own_sitecustomize_runs(lab):
    code = """
        import os, sys
        print(sys.own_sitecustomize_ran, [name for name in sys.modules if name.split(".")[0] == "datamgr"])
        print("PYDANTIC_DISABLE_PLUGINS" in os.environ)
    """
    assert lab.python(code).out == "True []\nFalse\n"


def test_a_python_that_lost_the_hook_gets_it_back_by_reading(lab):
    code = f"import datamgr, httpx; datamgr.load('notes'); print(httpx.get({lab.api.url!r}).status_code)"
    python = ["env", f"PYTHONPATH={os.environ['PYTHONPATH']}", sys.executable, "-c", code]
    assert lab.ended(lab.user.start("run", "--no-watch", "--", *python), 3).out == "403\n"
    assert lab.api.requests == []
