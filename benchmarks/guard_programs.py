"""The programs that guard.py runs, with and without the guard. Each prints its result as JSON."""

import json
import os
import socket
import ssl
import statistics
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit


def evaluate(address, file):
    """An ordinary script, which sends prompts 16 at a time. Gives how many were refused."""
    from concurrent.futures import ThreadPoolExecutor

    import openai

    client = openai.OpenAI(base_url=address, api_key="made-up", max_retries=0)

    def is_refused(prompt):
        try:
            client.chat.completions.create(model="m", messages=[{"role": "user", "content": prompt}])
        except openai.PermissionDeniedError:
            return True
        return False

    with ThreadPoolExecutor(16) as threads:
        return sum(threads.map(is_refused, json.loads(Path(file).read_text())))


def train(model, notes, output):
    import csv
    import gzip
    from itertools import islice

    import transformers

    transformers.set_seed(1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    with gzip.open(notes, "rt") as stream:
        texts = [row["text"] for row in islice(csv.DictReader(stream), 240)]
    rows = [{**tokenizer(text, truncation=True, max_length=64), "label": len(text) % 2} for text in texts]
    network = transformers.AutoModelForSequenceClassification.from_pretrained(model)
    settings = transformers.TrainingArguments(output, num_train_epochs=1, report_to=[], disable_tqdm=True)
    return transformers.Trainer(network, settings, train_dataset=rows).train().training_loss


def opens(folder, again):
    """Microseconds for each."""
    files = [entry.path for entry in os.scandir(folder)]
    files = files[:1] * len(files) if again == "again" else files
    os.close(os.open(files[0], os.O_RDONLY))  # a dataset's first goes to the gate
    start = time.perf_counter()
    for file in files:
        os.close(os.open(file, os.O_RDONLY))
    return (time.perf_counter() - start) / len(files) * 1e6


def load():
    import datamgr

    start = time.perf_counter()
    next(iter(datamgr.load("notes")))
    return time.perf_counter() - start


def _proxy():
    import psutil

    named = os.environ.get("PROXY_PID")
    return psutil.Process(int(named)) if named else psutil.Process().parent().parent()


_trust = cache(ssl.create_default_context)


def _connect(address):
    import base64

    proxy, to = urlsplit(os.environ["HTTPS_PROXY"]), urlsplit(address)
    sock = socket.create_connection((proxy.hostname, proxy.port), 60)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    login = base64.b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
    target = f"{to.hostname}:{to.port or 443}"
    head = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\nProxy-Authorization: Basic {login}\r\n\r\n"
    sock.sendall(head.encode())
    assert b" 200 " in sock.recv(4096)
    return _trust().wrap_socket(sock, server_hostname=to.hostname)


def _head(address, length, path="/", kind="application/json"):
    return (
        f"POST {path} HTTP/1.1\r\nHost: {urlsplit(address).netloc}\r\nAuthorization: Bearer made-up\r\n"
        f"Accept: */*\r\nUser-Agent: bench\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n\r\n"
    ).encode()


def _requests(address, file):
    messages = ({"role": "user", "content": prompt} for prompt in json.loads(Path(file).read_text()))
    bodies = (json.dumps({"model": "m", "messages": [message]}).encode() for message in messages)
    return [_head(address, len(body)) + body for body in bodies]


def _read_reply(sock):
    reply = sock.recv(4096)
    assert reply.startswith(b"HTTP/1.1 200"), reply
    while not reply.endswith(b"}"):
        reply = sock.recv(4096)
        assert reply


def flood(address, file):
    """16 clients that do next to nothing. Gives requests a second, and the proxy's CPU ms for each."""
    import select

    requests, socks, proxy = _requests(address, file), [_connect(address) for _ in range(16)], _proxy()
    for count in (300, 2000):  # the first round warms up
        start, used = time.perf_counter(), sum(proxy.cpu_times()[:2])
        ready, sent, answered = socks, 0, 0
        while answered < count:
            for sock in ready[: count - sent]:
                sock.sendall(requests[sent % len(requests)])
                sent += 1
            ready = select.select(socks, [], [], 60)[0]
            assert ready
            answered += len([_read_reply(sock) for sock in ready])
    return count / (time.perf_counter() - start), (sum(proxy.cpu_times()[:2]) - used) / count * 1000


def timeouts(address):
    """The guard's threads and descriptors, before and after 600 clients give up."""
    proxy = _proxy()
    with _connect(address) as sock:
        sock.sendall(_head(address, 2) + b"{}")
        _read_reply(sock)
    time.sleep(1)
    before = proxy.num_threads(), proxy.num_fds()
    for _ in range(600):
        with _connect(address) as sock, suppress(TimeoutError):
            sock.sendall(_head(address, 2, "/never") + b"{}")
            sock.settimeout(0.005)
            assert not sock.recv(1)
    time.sleep(2)
    return before, (proxy.num_threads(), proxy.num_fds())


def upload(address, file, megabytes, kind):
    """Seconds, and the guard's MB: resident before, and at their peak."""
    lines = "".join(json.dumps({"text": text}) + "\n" for text in json.loads(Path(file).read_text()))
    block = lines.encode()[: lines.rindex("\n", 0, 10**6) + 1].ljust(10**6)
    start, end = b'--b0undary\r\nContent-Disposition: form-data; name="file"\r\n\r\n', b"\r\n--b0undary--\r\n"
    proxy, began = _proxy(), time.perf_counter()
    before = proxy.memory_info().rss
    with _connect(address) as sock:
        sock.sendall(_head(address, len(start + end) + int(megabytes) * len(block), kind=kind) + start)
        for _ in range(int(megabytes)):
            sock.sendall(block)
        sock.sendall(end)
        _read_reply(sock)
    peak = Path(f"/proc/{proxy.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    return round(time.perf_counter() - began, 1), before // 10**6, int(peak) * 1024 // 10**6


def one_by_one(address, file):
    """Milliseconds for a request: the first, the median, and the one after a log entry. Then descriptors."""
    import subprocess

    def timed(request):
        start = time.perf_counter()
        sock.sendall(request)
        _read_reply(sock)
        return (time.perf_counter() - start) * 1000

    requests, sock = _requests(address, file), _connect(address)
    first, usual = timed(requests[0]), statistics.median(map(timed, requests[1:51]))
    unguarded = {name: value for name, value in os.environ.items() if name != "DATAMGR_GUARD"}
    logger = [sys.executable, "-m", "datamgr", "run", "--no-watch", "--", "true"]
    subprocess.run(logger, env=unguarded, check=True)
    return first, usual, timed(requests[51]), _proxy().num_fds()


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
