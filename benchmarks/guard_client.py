"""An ordinary evaluation script: it sends a file's prompts 16 at a time, and prints how many were refused."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai

client = openai.OpenAI(base_url=sys.argv[1], api_key="made-up", max_retries=0)


def is_refused(prompt):
    try:
        client.chat.completions.create(model="m", messages=[{"role": "user", "content": prompt}])
    except openai.PermissionDeniedError:
        return True
    return False


with ThreadPoolExecutor(16) as threads:
    print(sum(threads.map(is_refused, json.loads(Path(sys.argv[2]).read_text()))))
