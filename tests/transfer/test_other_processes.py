import subprocess
import sys

PROGRAM = """
import sys
from datamgr.cli.startup import own_process
from datamgr.transfer import Client

def read_size():
    Client({}).request("GET", sys.argv[1])
    print(sys.modules["httpcore"].HTTP11Connection.READ_NUM_BYTES)
"""


def test_only_the_command_changes_how_httpcore_reads(server):
    def read_size(code):
        return int(subprocess.check_output([sys.executable, "-c", PROGRAM + code, server.url]))

    assert read_size("read_size()") == 64 * 2**10
    assert read_size("with own_process(): read_size()") == 512 * 2**10
