"""The user's `config.toml`."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from datamgr.catalog.addresses import Address
from datamgr.catalog.base import Strict
from datamgr.catalog.hosts import check_hosts
from datamgr.catalog.reading import read_model

MOST_CONNECTIONS = 8
Hosts = list[Annotated[str, AfterValidator(check_hosts)]]


class Network(Strict):
    connections: Annotated[int, Field(ge=1, le=MOST_CONNECTIONS)] = 6
    retries: Annotated[int, Field(ge=0, le=20)] = 4
    timeout: Annotated[float, Field(gt=0, le=3600)] = 30.0
    backoff: Annotated[float, Field(ge=0, le=60)] = 0.5
    s3: Literal["auto", "pay", "off"] = "auto"
    contact: Annotated[str, Field(pattern=r"^[ -~]*$")] = ""  # for the User-Agent


class Rules(Strict):
    """An organisation's own rules. Each default is the loosest setting, so a config can only tighten."""

    allow_exports: bool = True
    commercial: bool = False
    allow_key_file: bool = True
    require_guard: bool = False
    online_hosts: Hosts | None = None  # the only ones that a written permission or `metrics` may open
    internal_hosts: Hosts | None = None  # the only ones that may be called internal


class Guard(Strict):
    internal: Hosts = []
    metrics: Hosts = []


def _absolute(typed: str) -> str:
    folder = os.path.expanduser(os.path.expandvars(typed))
    if not os.path.isabs(folder) or "$" in folder or "\0" in folder:
        raise ValueError("it must be an absolute path, and any $VARIABLE in it must be set")
    return os.path.normpath(folder)


class Storage(Strict):
    data: Annotated[str, AfterValidator(_absolute)] | None = None
    approved_sync: list[Annotated[str, AfterValidator(_absolute)]] = []


class Config(Strict):
    format_version: Literal[1] = 1
    catalogs: list[str] = []
    rewrite: dict[Address, Address] = {}
    network: Network = Field(default_factory=Network)
    policy: Rules = Field(default_factory=Rules)
    guard: Guard = Field(default_factory=Guard)
    storage: Storage = Field(default_factory=Storage)


def read_config(file: Path) -> Config:
    return read_model(Config, file) if file.exists() else Config()
