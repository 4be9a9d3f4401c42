import hashlib
import sys
from pathlib import Path

from lxml import etree

hashes, rows = [], 0
for file in sorted(Path(sys.argv[1]).rglob("*.xml")):
    content = file.read_bytes()
    hashes.append(hashlib.sha256(content).hexdigest())
    rows += sum(1 for _ in etree.fromstring(content).iter("QAPair"))
print(*hashes, rows)
