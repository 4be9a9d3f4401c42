"""Set up a guard: its proxy, and the settings that lead a program to it."""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from datamgr.guarding.certificates import Authority
from datamgr.guarding.child.datamgr_hook import Inside, read_settings
from datamgr.guarding.environment import behind_guard
from datamgr.guarding.proxy import Judge, Proxy
from datamgr.guarding.upstream import Upstream
from datamgr.transfer.routes import Routes


@contextmanager
def start_guard(
    judge: Judge,
    environment: Mapping[str, str],
    *,
    rewrite: Mapping[str, str],
    inside: Inside,
    folders: Sequence[str],
    must_ask: bool,
) -> Iterator[dict[str, str]]:
    """Gives the program's environment. With `must_ask`, nothing in `folders` opens without the guard."""
    upstream = Upstream(environment)
    with tempfile.TemporaryDirectory(prefix="datamgr-guard-") as folder:
        authority, bundle = Authority(Path(folder)), Path(folder, "authorities.pem")
        # The usual ones too, for the hosts that the program reaches by itself.
        bundle.write_bytes(authority.certificate + upstream.trusted)
        with closing(Proxy(judge, authority, upstream, Routes(rewrite), inside)) as proxy:
            hook = {
                "port": proxy.port,
                "password": proxy.password,
                "inside": inside.entries,
                "folders": folders,
                "outer": read_settings(environment),
                "must_ask": must_ask,
                "proxies": [(theirs.hostname, theirs.port or 80) for theirs in upstream.proxies.values()],
            }
            yield behind_guard(environment, proxy.url, bundle, json.dumps(hook))
