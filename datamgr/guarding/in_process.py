"""Put this very process behind a guard, for a while."""

import gc
import os
import socket
import ssl
import sys
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from datamgr.guarding.child.datamgr_hook import Hook, install, read_settings
from datamgr.guarding.wire import hang_up

_AIOHTTP_CONTEXT = "_SSL_CONTEXT_VERIFIED"


@contextmanager
def held_to(environment: Mapping[str, str]) -> Iterator[None]:
    changed = {name for name in {*os.environ, *environment} if os.environ.get(name) != environment.get(name)}
    before = {name: os.environ.get(name) for name in changed}
    _set({name: environment.get(name) for name in changed})
    opener = vars(urllib.request)["_opener"]
    _forget_clients(None)
    hook = install(read_settings())
    try:
        _hang_up_outside(hook)
        with _aiohttp_trusting_the_guard():
            yield
    finally:
        hook.active = False
        _set(before)
        _forget_clients(opener)


def _set(settings: Mapping[str, str | None]) -> None:
    for name, value in settings.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _forget_clients(opener: urllib.request.OpenerDirector | None) -> None:
    """These libraries keep one client, with the proxy that was named when it was made."""
    urllib.request.install_opener(opener)
    if close_session := getattr(sys.modules.get("huggingface_hub"), "close_session", None):
        close_session()


@contextmanager
def _aiohttp_trusting_the_guard() -> Iterator[None]:
    """It reads SSL_CERT_FILE once, on import, which in a notebook was long ago."""
    kept = getattr(sys.modules.get("aiohttp.connector"), "__dict__", {})
    if before := kept.get(_AIOHTTP_CONTEXT):
        kept[_AIOHTTP_CONTEXT] = ssl.create_default_context()
    try:
        yield
    finally:
        if before:
            kept[_AIOHTTP_CONTEXT] = before


def _hang_up_outside(hook: Hook) -> None:
    """A client that was made earlier keeps its connections open, and no hook sees what is written to one."""
    for sock in gc.get_objects():
        if issubclass(type(sock), socket.socket):
            with suppress(OSError):  # closed, or not connected
                is_stream = (
                    sock.family in (socket.AF_INET, socket.AF_INET6) and sock.type == socket.SOCK_STREAM
                )
                if is_stream and not hook.permits(*sock.getpeername()[:2]):
                    hang_up(sock)
