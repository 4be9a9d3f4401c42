import csv
import gzip
import sys

with gzip.open(sys.argv[1], "rt", encoding="utf-8", newline="") as text:
    print(sum(1 for _ in csv.reader(text)) - 1)
