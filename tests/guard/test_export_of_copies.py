import os
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can watch")
def test_export_names_a_moved_copy_that_no_scan_would_show(lab):
    lab.user.run("run", "--", "sh", "-c", f"cat {lab.notes_file} | od -An -tu1 -v > ids")
    os.renames("ids", "mine/tokens.txt")
    lab.user.run("add", "mine", "mine", "--terms", "MIT")
    lab.user.run("fetch", "mine")
    said = " ".join(lab.user.run("export", "mine", "out", status=3).text.split())
    assert "A run wrote tokens.txt" in said and "datamgr scan" not in said
    lab.user.run("false-alarm", "allow", "mine/tokens.txt", "--reason", "Only counts")
    lab.user.run("export", "mine", "out")
