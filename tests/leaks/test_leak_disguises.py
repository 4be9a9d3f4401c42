"""The ways in which projects really hold text: tagged, tokenized, encoded, and amid other bytes."""

import base64
import gzip
import hashlib
import io
import json
import pickle
from email.message import EmailMessage
from urllib.parse import quote, quote_plus

import numpy as np
import pytest
from fpdf import FPDF
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from datamgr.leaks.decode import embedded
from datamgr.leaks.decode.pieces import Location
from datamgr.leaks.decode.respellings import _UNPRINTED
from datamgr.leaks.index.build import Content, build_index
from datamgr.leaks.match.probe import Target


def tagged(form, header=""):
    def write(text):
        tags = ["O", "O", "B-problem", "I-problem", "O"]
        lines = (form.format(word=word, n=n, tag=tags[n % 5]) for n, word in enumerate(text.split()))
        return header + "".join(line + "\n" * (n % 15 == 14) for n, line in enumerate(lines))

    return write


def tokens(text):
    """As a byte-level tokenizer prints them, which cuts characters too."""
    printed = "".join(chr(256 + _UNPRINTED.index(b) if b in _UNPRINTED else b) for b in text.encode())
    return [printed[at : at + 4] for at in range(0, len(printed), 4)]


def link(data, kind="text/csv", encode=base64.b64encode):
    return f"data:{kind};base64,{encode(data).decode()}"


def notebook(source="", **shown):
    outputs = [{"output_type": "display_data", "data": shown}]
    cell = {"cell_type": "code", "source": source.splitlines(True), "outputs": outputs}
    return json.dumps({"cells": [cell]}, indent=1)


def amid_noise(data):
    noise = np.random.default_rng(1).bytes(300_000)
    return noise + data + noise


def pdf(*pages, picture=False):
    document = FPDF()
    document.set_font("helvetica", size=11)
    for text in pages:
        document.add_page()
        document.multi_cell(90, text=text)
        if picture:
            document.image(Image.new("RGB", (8, 8)))
    return document


def pdf_with(change):
    def write(text):
        change(document := pdf("A figure."), text)
        return bytes(document.output())

    return write


def zstd(text):
    import pyarrow

    return pyarrow.compress(text.encode(), "zstd", asbytes=True)


def parquet(cell):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table({"cell": [cell]}), out := io.BytesIO())
    return out.getvalue()


def npy(text):
    np.save(out := io.BytesIO(), np.array([text]))
    return out.getvalue()


def mail(body="See the attachment.", attached=None, **how):
    (message := EmailMessage()).set_content(body, **how)
    if attached:
        message.add_attachment(attached, "application", "octet-stream", filename="rows")
    return message.as_string()


def bare(data, encode=base64.b64encode):
    return encode(data if isinstance(data, bytes) else data.encode()).decode()


FILLER = "The run went on as before.\n" * 20_000
IN_ANY_LANGUAGE = {
    "tokens.txt": lambda text: repr(tokens(text)),
    "tokens.json": lambda text: json.dumps({"tokens": tokens(text)}, indent=1),
    "access.log": lambda text: f'10.0.0.1 - "GET /ask?q={quote(text)} HTTP/1.1" 200',
    "form.log": lambda text: f"POST prompt={quote_plus(text.replace(' ', ', '))}&n=1",
    "redirect.log": lambda text: f"302 /login?next={quote(quote(text))}",
    "percent.html": lambda text: f'<p><a href="data:text/csv,{quote(text)}">Download</a></p>',
    "link.ipynb": lambda text: notebook(**{"text/html": [f'<a download href="{link(text.encode())}">x</a>']}),
    "wrapped.ipynb": lambda text: notebook(f"[x]({link(text.encode(), encode=base64.encodebytes)})"),
    "long.html": lambda text: f'<a href="{link((FILLER + text).encode())}">x</a>',
    "packed.md": lambda text: f"{FILLER}[x]({link(gzip.compress(text.encode()), 'application/gzip')})\nEnd",
    "escaped.json": lambda text: json.dumps([link(text.encode())]).replace("/", "\\/"),
    "bytes.html": lambda text: f'<a href="data:text/csv;base64,{base64.b64encode(text.encode())}">x</a>',
    "spaced.html": lambda text: f'<a href="{link(text.encode()).replace(";base64,", "; base64, ")}">x</a>',
    "indented.html": lambda text: link(text.encode(), encode=base64.encodebytes).replace("\n", "\n    "),
    "entities.html": lambda text: link(b">>>" + text.encode()).replace("+", "&#43;"),
    "dotnet.json": lambda text: json.dumps([link(b">>>" + text.encode())]).replace("+", "\\u002B"),
    "link.parquet": lambda text: parquet(link(text.encode())),
    "upper.html": lambda text: link(text.encode()).replace("data:text/csv;base64", "DATA:TEXT/CSV;BASE64"),
    "quoted-link.log": lambda text: f"GET /view?src={quote(link(text.encode()), safe='')} 200",
    "body.eml": lambda text: mail(text, cte="base64"),
    "printable.eml": lambda text: mail(text, cte="quoted-printable"),
    "attached.eml": lambda text: mail(attached=gzip.compress(text.encode())).replace("\n", "\r\n"),
    "inbox.json": lambda text: json.dumps([mail(attached=text.encode()).replace("\n", "\r\n")]),
    "request.jsonl": lambda text: json.dumps({"prompt": f"Read this:\n{bare(text)}"}),
    "gmail.json": lambda text: json.dumps({"data": bare(f"?>?>?>{text}", base64.urlsafe_b64encode)}),
    "php.json": lambda text: json.dumps([bare(gzip.compress(text.encode()))]).replace("/", "\\/"),
    "cassette.yaml": lambda text: "body: !!binary |\n" + bare(text, base64.encodebytes).replace("\n", "\n  "),
    "output.ipynb": lambda text: notebook(**{"application/vnd.apache.parquet": bare(parquet(text))}),
    "blobs.parquet": lambda text: parquet(bare(FILLER + text)),
    "long.json": lambda text: json.dumps([FILLER, bare(FILLER + text)]),
    "wrapped.parquet": lambda text: parquet(bare(text, base64.encodebytes)),
    "hashed.tsv": lambda text: f"{hashlib.sha256().hexdigest()}\t{bare(text)}\n",
    "ruled.txt": lambda text: "-" * 70 + "\n" + bare(text, base64.encodebytes),
    "urlsafe.json": lambda text: json.dumps([bare(gzip.compress(text.encode()), base64.urlsafe_b64encode)]),
    "posted.log": lambda text: f"POST file={quote_plus(bare(gzip.compress(text.encode())))}&n=1",
    "serialized.json": lambda text: json.dumps([bare(gzip.compress(text.encode()))]).replace("+", "\\u002B"),
    "folded.yaml": lambda text: "v: '" + bare(text, base64.encodebytes).replace("\n", "\n\n  "),
    "flow.yaml": lambda text: '!!binary "' + bare(text, base64.encodebytes).replace("\n", "\\n\\\n  "),
    "soap.xml": lambda text: "<a>" + bare(text, base64.encodebytes).replace("\n", "&#13;\n") + "</a>",
    "reply.txt": lambda text: mail(attached=text.encode()).replace("\n", "\n> "),
    "dump.sql": lambda text: f"COPY notes FROM stdin;\n1\t\\\\x{text.encode().hex()}\n",
    "run.wandb": lambda text: b":W&B\xe1\xbe\0" + amid_noise(b"\x12\xc8\x01" + text.encode()),
    "cache.db": lambda text: amid_noise(text.encode()),
    "run.jsonl.zst": zstd,
}
IN_ENGLISH = {
    "two.conll": tagged("{word}\t{tag}\n"),
    "tag-first.bio": tagged("{tag} {word}\n"),
    "2003.txt": tagged("{word} NN I-NP {tag}\n", "-DOCSTART- -X- -X- O\n\n"),
    "ud.conllu": tagged("{n}\t{word}\t{word}\tNOUN\tNN\t_\t{n}\tobj\t_\t_\n", "# sent_id = 1\n"),
    "ner.csv": tagged("Sentence: 1,{word},NN,{tag}\n", "sentence,word,pos,tag\n"),
    "tokens.jsonl": tagged('{{"token": "{word}", "label": "{tag}"}}\n'),
    "amid.log": tagged("{word}\t{tag}\n", "An epoch ended, and here is some of what it got wrong.\n" * 400),
    "answers.jsonl": lambda text: json.dumps({"answer": tagged("{word}\t{tag}\n")(text)}),
    "inline.txt": tagged("{word}/{tag} "),
    "pairs.txt": tagged("('{word}', '{tag}'), "),
    "nltk.txt": tagged("('{word}', 'NNS'), "),
    "brown.txt": tagged("{word}/NN "),
    "spacy.log": tagged("{word}\tNOUN\n", "An epoch ended, and here is some of what it got wrong.\n" * 400),
    "entities.txt": tagged("{{'entity': 'drug', 'score': 0.{n}, 'word': '{word}', 'start': {n}}}, "),
    "logprobs.jsonl": lambda text: json.dumps([{"token": f" {w}", "logprob": -0.25} for w in text.split()]),
    "indented.json": lambda text: json.dumps([{"token": w, "label": "drug"} for w in text.split()], indent=2),
    "saliency.md": tagged('<span style="background: #f{n}">{word}</span> ', "# Saliency\n"),
    "id-pairs.txt": lambda text: repr([(f"Ġ{word}", n * 37) for n, word in enumerate(text.split())]),
    "ids.tsv": lambda text: "".join(f"{n * 37}\tĠ{word}\n" for n, word in enumerate(text.split())),
    "biogpt.txt": lambda text: repr([f"{word}</w>" for word in text.split()]),
    "utf16.bin": lambda text: text.encode("utf-16-le"),
    "notes.npy": npy,
    "notes.pkl": lambda text: pickle.dumps(text.split()),
    "old.doc": lambda text: b"\xd0\xcf\x11\xe0" + amid_noise(text.encode("utf-16-le")),
    "paper.pdf": lambda text: bytes(pdf("Title", text).output()),
    "comment.pdf": pdf_with(lambda document, text: document.text_annotation(9, 9, text)),
    "attached.pdf": pdf_with(lambda document, text: document.embed_file(bytes=text.encode(), basename="a")),
}


@pytest.mark.parametrize(
    ("name", "language"),
    [*((name, "words") for name in IN_ANY_LANGUAGE | IN_ENGLISH), *((n, "chinese") for n in IN_ANY_LANGUAGE)],
)
def test_a_passage_is_found_and_other_text_is_not(engine, write, name, language):
    held, other = (getattr(write, language)(45) for _ in range(2))
    engine.hold([{"text": held}])
    carry = (IN_ANY_LANGUAGE | IN_ENGLISH)[name]
    assert engine.found(carry(held), name)
    assert not engine.found(carry(other), name)


@pytest.fixture
def passage(engine, write):
    engine.hold([{"text": (text := write.words(45))}])
    return text


def test_tagged_tokens_are_found_at_their_line(engine, write, passage):
    (location,) = engine.found(tagged("{word} {tag}\n")(f"{write.words(150)} {passage}")).locations
    assert 161 <= location.line <= 166


def test_a_pdf_gives_its_page_and_says_what_it_left(engine, passage):
    scanned = engine.scan(bytes(pdf("Title", passage).output()))
    assert not scanned.skipped
    assert [tally.locations for tally in scanned.found.values()] == [[Location(cell="page 2, line 1")]]
    for text, reason in ((passage, "not its images"), ("", "only images")):
        assert reason in engine.scan(bytes(pdf(text, picture=True).output())).skipped[0].reason
    (locked := pdf(passage)).set_encryption("owner", "reader")
    assert "password" in engine.scan(bytes(locked.output())).skipped[0].reason


@pytest.mark.parametrize("name", ["paper.pdf", "attached.pdf", "run.jsonl.zst", "link.ipynb", "old.doc"])
def test_damage_never_stops_the_scan(engine, write, passage, name):
    sound = (IN_ANY_LANGUAGE | IN_ENGLISH)[name](passage)
    for _ in range(20):
        data = bytearray(sound if isinstance(sound, bytes) else sound.encode())
        for _ in range(4):
            data[write.random.randrange(len(data))] = write.random.randrange(256)
        assert engine.scan(bytes(data), name).sha256


def test_a_restricted_image_is_found_where_a_notebook_shows_it(engine, write, tmp_path):
    image = b"\x89PNG" + write.random.randbytes(900)
    content = Content("scans", [], 0, [hashlib.sha256(image).hexdigest()])
    engine.targets.append(Target("scans", build_index(tmp_path / "index", bytes(range(32)), "", content)))
    shown = notebook(**{"image/png": base64.b64encode(image).decode() + "\n"})
    for text in (shown, notebook(f"![]({link(image, 'image/png')})")):
        scanned = engine.scan(text, "view.ipynb")
        assert [tally.levels for tally in scanned.found.values()] == [{"file"}]
        assert [skip.reason for skip in scanned.skipped] == ["its text was read, but not its images"]


def test_an_image_in_a_logged_request_is_known_by_its_hash(engine, write, tmp_path):
    image = b"\x89PNG" + write.random.randbytes(900)
    content = Content("scans", [], 0, [hashlib.sha256(image).hexdigest()])
    engine.targets.append(Target("scans", build_index(tmp_path / "index", bytes(range(32)), "", content)))
    found = engine.scan(json.dumps({"data": bare(image)})).found
    assert [tally.levels for tally in found.values()] == [{"file"}]


def test_mail_in_another_encoding_is_listed_as_skipped(engine, write, passage):
    (skip,) = engine.scan(mail(write.chinese(80), charset="gb18030", cte="base64"), "a.eml").skipped
    assert "not valid UTF-8" in skip.reason


def test_keys_hashes_vectors_and_genes_are_not_taken_for_files(engine, write, passage, monkeypatch):
    monkeypatch.setattr(embedded, "LONGEST_LINK", 300_000)
    noise = write.random.randbytes
    lines = [bare(start + noise(300)) for start in (b"", b"\x1f\x8b", b"\x80\x04") for _ in range(50)]
    lines += [f"{number},{noise(64).hex()}" for number in range(9000)]
    lines += ["".join(write.random.choices("ACGT", k=900_000))]
    scanned = engine.scan("\n".join(lines))
    assert not (scanned.found or scanned.skipped)


@given(
    st.lists(st.text("abc 的\n", min_size=70, max_size=900), max_size=3), st.integers(1, 900), st.booleans()
)
def test_bare_files_are_the_same_however_the_text_is_cut(texts, step, wrapped):
    encode = base64.encodebytes if wrapped else base64.b64encode
    text, links = json.dumps([[bare(one, encode)] for one in texts]), embedded.EmbeddedFinder()
    assert "".join(links.watch(text[at : at + step] for at in range(0, len(text), step))) == text
    assert [found.data.decode() for found in links.take()] == texts


def test_a_link_past_the_limit_is_listed_as_skipped(engine, passage, monkeypatch):
    monkeypatch.setattr(embedded, "LONGEST_LINK", 300_000)
    assert "too large" in engine.scan(link(FILLER.encode() * 2)).skipped[0].reason


@given(st.lists(st.binary(min_size=12, max_size=300), max_size=3), st.integers(1, 90), st.booleans())
def test_links_are_the_same_however_the_text_is_cut(files, step, wrapped):
    encode = base64.encodebytes if wrapped else base64.b64encode
    text, links = (
        json.dumps([f"<img src='{link(data, encode=encode)}'>" for data in files]),
        embedded.EmbeddedFinder(),
    )
    assert "".join(links.watch(text[at : at + step] for at in range(0, len(text), step))) == text
    assert [found.data for found in links.take()] == files
