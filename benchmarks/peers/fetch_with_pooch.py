import json
import sys
from pathlib import Path

import pooch

url, hashes, folder = sys.argv[1:]
pooch.get_logger().setLevel("WARNING")
files = pooch.create(folder, url, registry=json.loads(Path(hashes).read_text()))
for name in files.registry:
    files.fetch(name)
