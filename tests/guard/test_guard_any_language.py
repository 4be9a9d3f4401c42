"""Real programs that ignore the proxy, against stand-ins in a network namespace, with no privilege."""

import io
import shutil
import socket
import subprocess
import zipfile
from pathlib import Path

import pytest

from standins.api import Api, GitHost, Sink
from standins.files import FileServer
from standins.world import NODE, OTHER, SERVICE

JAVA = """
import java.net.URI;
import java.net.http.*;
public class Send { public static void main(String[] given) throws Exception {
    var body = HttpRequest.BodyPublishers.ofString(given[1]);
    var request = HttpRequest.newBuilder(URI.create(given[0])).POST(body).build();
    HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.discarding());
}}
"""
AIOHTTP = """
import aiohttp, sys, uvloop
async def post():
    async with aiohttp.ClientSession() as session:
        await session.post(sys.argv[1], data=sys.argv[2])
uvloop.run(post())
"""
S3 = """
import pyarrow.fs, sys
s3 = pyarrow.fs.S3FileSystem(endpoint_override=sys.argv[1], access_key="k", secret_key="s",
                             region="us-east-1", allow_delayed_open=True)
with s3.open_output_stream("bucket/key") as stream:
    stream.write(sys.argv[2].encode())
"""
HTTPLIB2 = "import httplib2, sys; httplib2.Http().request(sys.argv[1], 'POST', sys.argv[2])"
HTTPX = "import httpx, sys; httpx.post(sys.argv[1], content=sys.argv[2], trust_env=False)"
# Each sends its second argument to its first.
CLIENTS = {
    "curl": 'curl -sS --noproxy "*" -d "$2" "$1"',
    "wget": 'wget -qO- --post-data "$2" "$1"',
    "node": """node -e 'fetch(process.argv[1], {method: "POST", body: process.argv[2]})' "$1" "$2" """,
    "java": 'java -XX:TieredStopAtLevel=1 Send.java "$1" "$2"',
    "aiohttp, isolated": '$PYTHON -I with_aiohttp.py "$1" "$2"',
    "aiohttp, own path": 'PYTHONPATH=src $PYTHON with_aiohttp.py "$1" "$2"',
    "aiohttp": '$PYTHON with_aiohttp.py "$1" "$2"',
    "pyarrow": '$PYTHON with_s3.py "$1" "$2"',
    "httplib2": f'$PYTHON -c "{HTTPLIB2}" "$1" "$2"',
    "httpx": f'$PYTHON -c "{HTTPX}" "$1" "$2"',
}
BEFORE_AND_AFTER = """
send() { %s; }
send $SERVICE "a-clean-question"
head -c1 $NOTES >/dev/null
send $SERVICE "chest-pain"
true
"""


def requires(program):
    if not program.startswith(("$", "PYTHONPATH")) and not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def sends_only_before_a_read(net, client, *options):
    requires(CLIENTS[client].split()[0])
    for name, code in (("Send.java", JAVA), ("with_aiohttp.py", AIOHTTP), ("with_s3.py", S3)):
        Path(name).write_text(code)
    script = BEFORE_AND_AFTER % CLIENTS[client]
    if options:  # only Python's opens are seen
        script = script.replace("head -c1 $NOTES", "$PYTHON -c \"open('$NOTES')\"")
    ran = net.run(script, *options, status=3)
    assert b"a-clean-question" in net.service.received, ran.err
    assert b"chest" not in net.service.received
    assert "refused a request to service.test: this run has read notes" in ran.err
    assert net.lab.last_run["watched"] == (not options)
    assert ("is not watched" in ran.err) == bool(options)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_clean_request_works_and_after_a_read_two_words_do_not_arrive(net, client):
    sends_only_before_a_read(net, client)


@pytest.mark.parametrize("client", ["aiohttp", "httpx", "wget"])
def test_where_the_kernel_does_not_watch_the_hook_applies_the_same_rules(net, client):
    sends_only_before_a_read(net, client, "--no-watch")


def test_plain_http_and_a_bare_address_are_judged_too(net):
    plain = net.serve(Api(host=SERVICE, tls=False))
    send = "curl -s --noproxy '*' -d"
    script = (
        f"{send} one {plain.address}; {send} two {plain.url}; cat $NOTES >/dev/null; {send} three {plain.url}"
    )
    net.run(script, status=3)
    assert [request.body for request in plain.requests] == [b"one", b"two"]
    assert {host["host"] for host in net.lab.last_run["hosts"]} == {"service.test", SERVICE}


def test_git_clones_after_a_read_and_pushes_only_once_data_is_ruled_out(net):
    git = "git -c user.name=L -c user.email=l@example.org -c init.defaultBranch=main"
    setup = f"{git} init -q first; cd first; echo 1 >a; git add a; {git} commit -qm a"
    setup += "; git clone -q --bare . ../code.git"
    subprocess.run(setup, shell=True, check=True)
    host = net.serve(GitHost(Path.cwd(), host=SERVICE, tls=True, names=["service.test"]))
    net.run(f"cat $NOTES >/dev/null; git clone -q {host.address}/code.git second && git -C second fetch -q")
    push = f"cd second; date +%N >>a; {git} commit -qam b; git push -q"
    assert "this run has read notes" in net.run(f"cat $NOTES >/dev/null; {push}", status=1).err
    assert "`--reads none`" in net.run(push, status=1).err
    net.run(push, "--reads", "none")
    assert subprocess.check_output("git -C code.git rev-list --count main", shell=True) == b"4\n"
    assert net.lab.last_run["statements"] == ["--reads none"]


def test_pip_installs_after_a_read(net):
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny.py", "")
        archive.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        archive.writestr(
            "tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr("tiny-1.dist-info/RECORD", "")
    index = net.serve(FileServer(host=SERVICE, tls=True, names=["service.test"]))
    index.files["tiny-1-py3-none-any.whl"] = wheel.getvalue()
    pip = (
        f"$PYTHON -m pip --isolated --disable-pip-version-check install -q --no-index -t lib {index.address}"
    )
    net.run(f"cat $NOTES >/dev/null; {pip}/tiny-1-py3-none-any.whl")
    assert Path("lib/tiny.py").exists()


def test_a_database_gets_a_counted_refusal_with_the_cure(net):
    requires("psql")
    database = net.serve(Sink(OTHER))
    connect = f"psql -h other.test -p {database.port} -U lab -c 'select 1'; true"
    ran = net.run(f"cat $NOTES >/dev/null; {connect}", status=3)
    assert (database.received, ran.err.count("this run has read notes")) == (b"", 1)
    net.run(f"cat $NOTES >/dev/null; {connect}", "--internal", f"other.test:{database.port}")
    assert database.received


def test_a_protocol_in_which_the_server_speaks_first_is_ended_by_a_read(net):
    sink = net.serve(Sink(OTHER, greeting=b"hello\n"))
    talk = (
        "read -u3 word; echo $word; echo before >&3; read -u3; cat $NOTES >/dev/null; echo after >&3; cat <&3"
    )
    assert net.run(f"exec 3<>/dev/tcp/other.test/{sink.port}; {talk}", status=3).out == "hello\n"
    assert sink.received == b"before\n"


def test_grpc_is_refused_by_name(net):
    code = """
        import grpc
        open(NOTES).close()
        channel = grpc.secure_channel(SERVICE.removeprefix("https://"), grpc.ssl_channel_credentials())
        try:
            channel.unary_unary("/predict")(b"chest pain", timeout=3)
        except grpc.RpcError:
            pass
    """
    assert "request to service.test: this run has read notes" in net.python(code, status=3).err
    assert net.service.requests == []


@pytest.mark.parametrize("options", [[], ["--no-watch"]])
def test_udp_carries_nothing_outside_but_still_gives_the_machines_address(net, options):
    sink = net.serve(Sink(OTHER, socket.SOCK_DGRAM))
    code = f"""
        import contextlib, socket
        there = ({OTHER!r}, {sink.port})
        with contextlib.suppress(OSError):
            socket.socket(type=socket.SOCK_DGRAM).sendto(b"chest", there)
        with contextlib.suppress(OSError):
            socket.socket(type=socket.SOCK_DGRAM).sendmsg([b"chest"], [], 0, there)
        with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as sock:
            sock.connect(there)
            print(sock.getsockname()[0])
            sock.send(b"chest")
    """
    assert net.python(code, *options, status=3).out == "192.0.2.1\n"
    assert sink.received == b""


@pytest.mark.parametrize(
    ("options", "job"),
    [
        (["--internal", "*.hospital.test"], {}),
        (["--internal", "192.0.2.4/32"], {}),
        ([], {"SLURM_NODELIST": "gpu[1-2]"}),
    ],
)
def test_internal_hosts_and_the_jobs_nodes_stay_open(net, options, job):
    node = net.serve(Sink(NODE))
    script = f"cat $NOTES >/dev/null; exec 3<>/dev/tcp/{NODE}/{node.port}; echo gradients >&3; read -u3"
    net.run(script, *options, env=job)
    assert node.received == b"gradients\n"
    assert net.lab.last_run["hosts"][0]["internal"]


@pytest.mark.parametrize("watch", [[], ["--no-watch"]])
def test_a_gateway_on_this_machine_is_closed_by_a_read_and_named(net, watch):
    gateway = net.serve(Api(tls=False), net.world.lab)
    code = f"""
        import httpx
        with httpx.Client(base_url={gateway.url!r}) as client:
            ask = lambda model: print(client.post("/", json={{"model": model}}).status_code)
            ask("small"), open(NOTES).close(), ask("small"), ask("large:120b-cloud")
    """
    ran = net.python(code, *watch, status=3)
    assert ran.out.split() == ["200", "403", "403"]
    assert (
        ran.err.count(
            f"a tunnel does. If it keeps data on this machine, add `--internal localhost:{gateway.port}`"
        )
        == 1
    )
    ran = net.python(code, *watch, "--internal", f"localhost:{gateway.port}", status=3)
    assert ran.out.split() == ["200", "200", "403"]
    assert "request to ollama.com" in ran.err
    assert net.python(code, *watch, "--internal", "localhost:9", status=3).out.split() == [
        "200",
        "403",
        "403",
    ]


@pytest.mark.parametrize("watch", [[], ["--no-watch"]])
def test_the_runs_own_server_is_open_and_a_closed_port_is_refused_as_ever(net, watch):
    code = """
        import socket, subprocess, sys, time, urllib.request
        open(NOTES).close()
        server = subprocess.Popen([sys.executable, "-m", "http.server", "8123"])
        while socket.socket().connect_ex(("127.0.0.1", 8123)):
            time.sleep(0.05)
        print(urllib.request.urlopen("http://localhost:8123/?q=chest+pain").status)
        server.kill()
    """
    assert net.python(code, *watch).out.split()[-1] == "200"


def test_a_unix_socket_of_another_program_is_ended_by_a_read(net, tmp_path_factory):
    relay = net.serve(Sink(str(tmp_path_factory.mktemp("s") / "relay")))
    code = f"""
        import contextlib, socket
        def connected():
            sock = socket.socket(socket.AF_UNIX)
            sock.connect({relay.host!r})
            return sock
        early = connected()
        early.sendall(b"before"), early.recv(9), open(NOTES).close()
        with contextlib.suppress(OSError), early:
            early.sendall(b" after"), early.recv(9)
        with contextlib.suppress(OSError), connected() as late:
            late.sendall(b" anew"), late.recv(9)
    """
    assert f"--internal {relay.host}" in net.python(code, status=3).err
    assert relay.received == b"before"
    net.python(code, "--internal", relay.host)
    assert relay.received == b"beforebefore after anew"
