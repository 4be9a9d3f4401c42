"""Whatever a catalog file or the config holds, the answer is a result or a message."""

import copy
import random
from datetime import date

import pytest
import tomli_w

from datamgr.display.details import details_view
from datamgr.display.view import print_view
from datamgr.errors import UsageError
from datamgr.fetching.options import awaiting_acceptance
from datamgr.operations.show import show

TEXTS = [
    "",
    " ",
    "\0",
    "..",
    "~nobody-at-all",
    "a@b",
    "[x]",
    "é数",
    "x" * 5000,
    "ours",
    "http://[",
    "http://a:b/",
]
VALUES = [
    *TEXTS,
    0,
    -1,
    10**30,
    1.5,
    float("nan"),
    True,
    date(2030, 1, 1),
    [],
    [[]],
    [""],
    [{}],
    {},
    {"kind": []},
]
FILES = ["recipes", "manifests", "licenses", "config"]


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def changed_values(document, chance):
    document = copy.deepcopy(document)
    node, key = chance.choice(list(places(document)))
    if chance.random() < 0.8:
        node[key] = chance.choice(TEXTS if isinstance(node[key], str) and chance.random() < 0.6 else VALUES)
    elif isinstance(node, dict) and chance.random() < 0.5:
        node[chance.choice(TEXTS)] = node.pop(key)
    else:
        del node[key]
    return tomli_w.dumps(document).encode()


def changed_bytes(document, chance):
    content = bytearray(tomli_w.dumps(document).encode())
    at = chance.randrange(len(content))
    content[at : at + chance.choice([0, 1, 9])] = chance.choice([b"", b"\xff", b"[", b'"', b"\n", b".", b"1"])
    return bytes(content)


@pytest.mark.parametrize("kind", FILES)
def test_no_file_ends_in_a_traceback(user, documents, install, kind):
    install(documents)
    (path,) = (path for path in documents if kind in path)
    chance, refused, rounds = random.Random(kind), 0, 200
    for _ in range(rounds):
        change = chance.choice([changed_values, changed_values, changed_values, changed_bytes])
        (user.home / path).write_bytes(change(documents[path], chance))
        try:
            with user.workspace() as workspace:
                awaiting_acceptance(workspace, ["ours"])
                details = show(workspace, "ours")
        except UsageError as error:
            assert str(error)
            refused += 1
        else:
            details.model_dump_json()
            print_view(details_view(details))
    assert 0 < refused < rounds
