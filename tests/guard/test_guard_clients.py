"""Real clients, unchanged, over TLS."""

import os
import shutil
import sys
import textwrap

import pytest

from standins.api import OwnProxy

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
    for words in ("service.test", "text of notes", "local model", "[guard] internal", "datamgr basis notes"):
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


@pytest.mark.parametrize(
    "code",
    [
        "import asyncio, aiohttp\nasync def post():\n async with aiohttp.ClientSession() as s:\n"
        "  await s.post('https://service.test', data=NOTE)\nasyncio.run(post())",
        "import httpx; httpx.post('https://service.test', content=NOTE, trust_env=False)",
        "import os, requests; os.environ['no_proxy'] = '*'; requests.post('https://service.test', NOTE)",
    ],
    ids=["aiohttp", "httpx", "no_proxy"],
)
def test_going_round_the_proxy_is_stopped_and_explained(lab, code):
    ran = lab.python(code, status=1)
    assert "went round the guard's proxy" in ran.err
    assert "trust_env=True" in ran.err
    assert "safety net" not in ran.err
    assert lab.last_run["hosts"] == [{"host": "service.test", "passed": 0, "refused": 1, "internal": False}]


def test_no_proxy_opens_no_way_round(lab):
    code = "import requests; print(requests.post('https://service.test', NOTE).status_code)"
    assert lab.python(code, status=3, env={"NO_PROXY": "*", "no_proxy": "service.test"}).out == "403\n"


def test_a_local_model_and_a_unix_socket_are_reached_directly(lab):
    code = f"""
        import httpx, socket
        print(httpx.post({lab.api.url!r}, content=NOTE).status_code)
        with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
            server.bind("s"), server.listen(), client.connect("s")
    """
    assert lab.python(code).out == "200\n"
    assert lab.api.requests[0].body == lab.note.encode()


def test_internal_hosts_and_the_jobs_nodes_get_past_the_hook(lab):
    lab.user.configure(guard={"internal": ["*.hospital.test"]})
    code = """
        import socket
        for host in ("llm.hospital.test", "gpu09.test", "head.test", "gpu11.test", "nothospital.test"):
            try:
                socket.getaddrinfo(host, 29500)
            except OSError as error:
                print("safety net" in str(error))
    """
    job = {"SLURM_JOB_NODELIST": "gpu[08-10,12].test", "MASTER_ADDR": "head.test", "SLURM_JOB_ID": "4711"}
    assert lab.python(code, status=3, env=job).out.split() == ["True", "True", "True", "False", "False"]
    assert lab.last_run["job"] == "4711"


def test_dask_works(lab):
    code = """
        from distributed import Client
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
    code = "import datamgr, httpx; datamgr.load('notes'); httpx.get(sys.argv[1], trust_env=False)"
    with OwnProxy(lab.api) as theirs:
        python = [
            "env",
            f"PYTHONPATH={os.environ['PYTHONPATH']}",
            sys.executable,
            "-c",
            f"import sys; {code}",
        ]
        process = lab.user.start("run", "--", *python, theirs.url, env={"HTTPS_PROXY": theirs.url})
        assert "went round" in lab.ended(process, 1).err
    assert theirs.requests == []
