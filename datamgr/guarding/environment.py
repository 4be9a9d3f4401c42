"""The settings that put a program behind the guard, and what a scheduler's settings say of the job."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from datamgr.guarding.child import datamgr_link

_JAVA = "JAVA_TOOL_OPTIONS"
# It would be refused once data is read, and the run would end with 3 for nothing.
_NO_TELEMETRY = {
    "WANDB_ERROR_REPORTING": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
}
_PROXIED = ("http", "https", "all", "ws", "wss")
_JOB_IDS = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID")
_SLURM_LIST = re.compile(r"SLURM_(JOB_)?NODELIST(_HET_GROUP_\d+)?")
_SLURM_NAME = re.compile(r"(?:[^,\[]|\[[^\]]*\])+")
_SLURM_RANGES = re.compile(r"\[(\d+(?:-\d+)?(?:,\d+(?:-\d+)?)*)\]")


def behind_guard(
    environment: Mapping[str, str], proxy_url: str, trust: Mapping[str, str], settings: Mapping[str, object]
) -> dict[str, str]:
    guarded = {name: value for name, value in environment.items() if not name.lower().endswith("_proxy")}
    proxies = {f"{scheme}_proxy": proxy_url for scheme in _PROXIED} | {"no_proxy": "localhost,127.0.0.1,::1"}
    guarded |= {**proxies, **{name.upper(): value for name, value in proxies.items()}, **trust}
    guarded |= {"NODE_USE_ENV_PROXY": "1", datamgr_link.SETTINGS: json.dumps(settings)}
    # The user's own options come later, and so win.
    guarded[_JAVA] = f"{trust[_JAVA]} {environment.get(_JAVA, '')}".strip()
    folders = [os.path.dirname(datamgr_link.__file__), environment.get("PYTHONPATH")]
    guarded["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    if not settings["watched"]:  # native code, which the hook cannot hold to the proxy
        guarded["HF_HUB_DISABLE_XET"] = "1"
    # wandb uploads whatever is printed, and a printed sample may be too short to be recognised.
    return _NO_TELEMETRY | {"WANDB_CONSOLE": "off"} | guarded


def job_id(environment: Mapping[str, str]) -> str | None:
    return next(filter(None, map(environment.get, _JOB_IDS)), None)


def job_nodes(environment: Mapping[str, str]) -> list[str]:
    """By Slurm, LSF, PBS, Grid Engine and torchrun."""
    listed = ",".join(value for name, value in environment.items() if _SLURM_LIST.fullmatch(name))
    nodes = [node for name in _SLURM_NAME.findall(listed) for node in _expanded(name)]
    nodes += environment.get("LSB_HOSTS", "").split() + environment.get("MASTER_ADDR", "").split()
    nodes += environment.get("LSB_MCPU_HOSTS", "").split()[::2]  # each is followed by its count of cores
    for file in filter(None, map(environment.get, ("PBS_NODEFILE", "PE_HOSTFILE"))):
        with suppress(OSError):
            nodes += re.findall(r"^\S+", Path(file).read_text(errors="replace"), re.MULTILINE)
    return [node for node in dict.fromkeys(nodes) if re.fullmatch(r"[\w.:-]+", node)]


def _expanded(name: str) -> Iterator[str]:
    """gpu[08-10,12] is four nodes."""
    if not (ranges := _SLURM_RANGES.search(name)):
        yield name
        return
    for first, _, last in (one.partition("-") for one in ranges[1].split(",")):
        for number in range(int(first), int(last or first) + 1):
            yield from _expanded(f"{name[: ranges.start()]}{number:0{len(first)}}{name[ranges.end() :]}")
