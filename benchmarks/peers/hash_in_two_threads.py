import hashlib
import sys
from concurrent.futures import ThreadPoolExecutor


def sha256(path):
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


with ThreadPoolExecutor(2) as pool:
    print(*pool.map(sha256, sys.argv[1:]))
