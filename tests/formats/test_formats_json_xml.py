import io
import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamgr import formats
from datamgr.catalog.tables import Layout
from datamgr.formats.readers import json_cursor, xml_rows
from datamgr.tables.counting import RowCounter

ROWS = [{"q": "why", "n": 1}, {"q": "how", "n": 2}]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ROWS),
        "\ufeff" + json.dumps([{}, *ROWS, None, {"q": " ", "n": float("nan")}], indent=2),
        "\r\n\r\n".join(map(json.dumps, ROWS)),
        '{"q": {"0": "why", "1": "how"}, "n": {"1": 2, "0": 1}}',
        '{"q": ["why", "how"], "n": [1, 2]}',
        json.dumps({"version": "1", "data": ROWS, "about": {"by": "lab"}}),
    ],
)
def test_each_form_of_json_gives_the_same_rows(rows_of, text):
    assert rows_of("t.json", text) == ROWS


def test_an_array_is_read_though_named_as_lines(rows_of):
    assert rows_of("t.jsonl", json.dumps(ROWS)) == ROWS
    assert rows_of("t.jsonl", "[1, 2]\n[3]\n") == [{"value": [1, 2]}, {"value": [3]}]


def test_a_keyed_object_keeps_its_keys(rows_of):
    assert rows_of("t.json", '{"7": {"q": "why"}, "8": "yes", "9": {"id": "x"}}') == [
        {"id": "7", "q": "why"},
        {"id": "8", "value": "yes"},
        {"_id": "9", "id": "x"},
    ]


def test_ids_with_lists_of_one_length_are_not_columns(rows_of):
    assert len(rows_of("t.json", '{"p1": [1, 2], "p2": [3, 4], "p3": [5, 6]}')) == 3


def test_the_layout_settles_a_doubtful_object(rows_of):
    text = '{"q": {"x": "why", "y": "how"}, "n": {"x": 1, "y": 2}}'
    assert rows_of("t.json", text, format="json-columns") == ROWS
    assert rows_of("t.json", text, columns=["q", "n"]) == ROWS
    assert rows_of("t.json", json.dumps(ROWS[0]), columns=["Q", "n"]) == [{"Q": "why", "n": 1}]


def test_matching_compares_values_as_text(tmp_path):
    (tmp_path / "t.json").write_text(json.dumps(ROWS))
    found = formats.read_matching(tmp_path / "t.json", Layout(), column="N", values={"2"}, columns=["q", "N"])
    assert list(found) == [{"q": "how", "N": "2"}]


def test_broken_json_is_placed_by_line_and_not_quoted(rows_of):
    with pytest.raises(formats.FormatError, match="line 3") as caught:
        rows_of("t.json", '{"a": 1}\n{"a": 2}\n{"a": Jane Roe}\n')
    assert "Jane" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"a": 1},\n]', "a comma"),
        ('[{"a": 1,}]', "a comma"),
        ("// notes\n[]", "a comment"),
        ("[{'a': 1}]", "single or curly quotes"),
        ('[{"a": None}]', "Python's"),
        ("```json\n[]\n```", "code fence"),
    ],
)
def test_a_common_slip_in_json_is_named(rows_of, text, cause):
    with pytest.raises(formats.FormatError, match=cause):
        rows_of("t.json", text)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


@given(st.lists(VALUES, max_size=5), st.integers(1, 40), st.booleans())
def test_json_is_read_back_wherever_the_buffer_ends(rows_of, values, chunk, as_lines):
    rows = [{"n": number, "v": value} for number, value in enumerate([0, 1, *values])]
    text = "\n".join(map(json.dumps, rows)) if as_lines else json.dumps(rows, indent=1)
    with patch.object(json_cursor, "CHUNK", chunk):
        assert rows_of("t.json", text) == rows


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.json", '[{"a": "x\\u00e9", "b": [true, null, -1.5e3]}, {"a": false}]'),
        ("t.json", '{"1": {"a": "x"}, "2": 12}'),
        ("t.xml", '<r><row a="1">x &amp; y</row><row><b/></row></r>'),
    ],
)
def test_a_cut_at_any_point_is_called_one(rows_of, name, text):
    for end in range(len(text)):
        with pytest.raises(formats.TruncatedError):
            rows_of(name, text[:end])


CASES = """
<?xml version="1.0"?>
<!DOCTYPE set SYSTEM "absent.dtd">
<set xmlns="urn:example"><!-- a comment -->
  <case id="1"><id>x</id><s n="0">one</s><s n="1">two</s><note>H<sub>2</sub>O <![CDATA[<ok>]]></note></case>
  <case/>
  <case>plain</case>
</set>"""


def test_the_roots_children_are_rows(rows_of):
    assert rows_of("t.xml", CASES) == [
        {
            "@id": "1",
            "id": "x",
            "s": [{"n": "0", "text": "one"}, {"n": "1", "text": "two"}],
            "note": {"sub": "2", "text": "H2O <ok>"},
        },
        {"text": "plain"},
    ]


def test_a_row_element_is_found_at_any_depth(rows_of):
    assert [row["text"] for row in rows_of("t.xml", CASES, row_element="S")] == ["one", "two"]
    with pytest.raises(formats.NotFoundError, match="no patient element"):
        rows_of("t.xml", CASES, row_element="patient")


def test_a_whole_document_can_be_parsed():
    assert len(xml_rows.parse(io.BytesIO(CASES.encode()), "t.xml")) == 3


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "utf-16"])
def test_xml_in_an_undeclared_encoding_needs_it_named(rows_of, encoding):
    data = "<r><a>Sjögren</a></r>".encode(encoding)
    assert rows_of("t.xml", data, encoding=encoding) == [{"text": "Sjögren"}]
    with pytest.raises(formats.FormatError, match="encoding"):
        rows_of("t.xml", "<r><a>Sjögren</a></r>".encode("cp1252"))


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))


@pytest.mark.parametrize(
    "text",
    [
        f'<!DOCTYPE r [<!ENTITY e0 "ha">{LAUGHS}]><r><a>&e10;</a></r>',
        f'<!DOCTYPE r [<!ENTITY e0 "ha">{LAUGHS}]><r a="&e10;"><a/></r>',
        '<!DOCTYPE r [<!ENTITY x SYSTEM "SECRET">]><r><a>&x;</a></r>',
        '<!DOCTYPE r [<!ENTITY % x SYSTEM "SECRET">%x;]><r><a>1</a></r>',
        '<!DOCTYPE r SYSTEM "SECRET"><r><a>&x;</a></r>',
    ],
)
def test_entities_are_refused(rows_of, tmp_path, text):
    secret = tmp_path / "secret.dtd"
    secret.write_text('<!ENTITY x "hidden">')
    with pytest.raises(formats.UnsafeError, match="entities"):
        rows_of("t.xml", text.replace("SECRET", secret.as_uri()))


def test_an_undefined_entity_does_not_end_the_rows_in_silence(rows_of):
    with pytest.raises(formats.FormatError, match="line 2"):
        rows_of("t.xml", "<r><a>1</a>\n<a>&nbsp;</a><a>3</a></r>")


@pytest.mark.parametrize("chunk", [7, 32 << 10])
def test_xml_rows_are_whole_wherever_the_chunks_end(tmp_path, chunk):
    file = tmp_path / "t.xml"
    file.write_text("<r><x/>" + "<g><y>no</y><q><a>1</a><b>2</b><a>3</a></q><q/><q n='1'/></g>" * 9 + "</r>")
    layout = Layout(row_element="q")
    count = RowCounter(layout)
    with patch.object(xml_rows, "_CHUNK", chunk):
        assert list(formats.read_rows(file, layout)) == [{"a": ["1", "3"], "b": "2"}, {"n": "1"}] * 9
        count.add(formats.File(file))
    assert count.shape()[:2] == (18, 9)


def test_one_documents_doctype_or_fault_does_not_reach_the_next(rows_of):
    for bad in ('<!DOCTYPE r SYSTEM "r.dtd"><r><a>&x;</a></r>', "<r><a>&x;</a></r>", "<r><a>1</a>"):
        assert rows_of("t.xml", '<!DOCTYPE r SYSTEM "r.dtd"><r><a>1</a></r>') == [{"text": "1"}]
        with pytest.raises(formats.FormatError):
            rows_of("t.xml", bad)
    latin = '<?xml version="1.0" encoding="ISO-8859-1"?><r><a>é</a></r>'.encode("latin-1")
    for content in (latin, "<r><a>é</a></r>", "<r><a>é</a></r>".encode("utf-16"), "<r><a>é</a></r>"):
        assert rows_of("t.xml", content) == [{"text": "é"}]
