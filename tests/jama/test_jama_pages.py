import csv
import io
import json
from collections import Counter
from dataclasses import replace
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamgr.catalog.jama import Journal
from datamgr.catalog.reading import validate
from datamgr.errors import UsageError
from datamgr.jama.cases import (
    FIELDS,
    authors_fields,
    cases_jsonl,
    digest,
    flags,
    raw_csv,
    raw_json,
    read_articles,
)
from datamgr.jama.pages import MAX_PAGE_BYTES, read_page
from datamgr.jama.saved import raw_cases, saved_pages
from standins.journal_pages import (
    CHALLENGE,
    SIGN_IN,
    SITE,
    abstract_page,
    article_page,
    made_up_case,
    made_up_links,
    relaid_page,
)

JOURNAL = Journal()
LINKS = made_up_links(20)
ARTICLES = read_articles(LINKS, SITE, "links")
MADE = made_up_case(LINKS[0])
PAGE = article_page(MADE)


def read(html, journal=JOURNAL):
    return read_page(html.encode(), journal)


def test_a_page_gives_its_case_and_nothing_around_it():
    case = read(PAGE).case
    assert list(case.history) == MADE.history
    assert list(case.explanation) == MADE.explanation
    assert list(case.options) == MADE.options
    assert (case.question, case.diagnosis, case.field) == (MADE.question, MADE.diagnosis, MADE.field)


@pytest.mark.parametrize("has_image", [True, False])
def test_an_image_is_noticed(has_image):
    assert read(article_page(replace(MADE, has_image=has_image))).case.has_image is has_image


def test_a_paragraph_needs_seven_spaces():
    page = article_page(replace(MADE, explanation=["a b c d e f g", "a b c d e f g h"]))
    assert read(page).case.explanation == ("a b c d e f g h",)


@pytest.mark.parametrize("heading", ["What To Do Next", "Answer"])
def test_the_answer_is_kept_out_of_the_question_under_each_heading(heading):
    assert read(PAGE.replace("What to Do Next", heading)).case == read(PAGE).case


@pytest.mark.parametrize(
    "data",
    [
        PAGE.replace("\n", "\r\n").encode(),
        PAGE.encode("utf-8-sig"),
        PAGE.encode("utf-16"),
        PAGE.replace("utf-8", "windows-1252").encode("cp1252"),
        PAGE.replace('<meta charset="utf-8">', "").encode(),
        PAGE.replace(" at &lt;5", "\n   at <i>&lt;5</i>").encode(),
    ],
    ids=["crlf", "bom", "utf-16", "cp1252", "undeclared", "rewrapped"],
)
def test_how_a_page_was_saved_does_not_change_its_case(data):
    assert read_page(data, JOURNAL).case == read(PAGE).case


@pytest.mark.parametrize(
    ("html", "state", "detail"),
    [
        (abstract_page(MADE), "no access", "abstract"),
        (SIGN_IN, "no access", "sign-in"),
        (CHALLENGE, "challenged", "challenge"),
        (relaid_page(MADE), "layout changed", "selectors.quiz"),
        (PAGE.replace("article-full-text", "text"), "layout changed", "selectors.body"),
        (PAGE.replace("h4", "h5"), "layout changed", "selectors.question"),
        (PAGE.replace(">Case<", ">Report<"), "layout changed", "headings.case"),
        (PAGE[: PAGE.index(MADE.explanation[1]) + 80], "failed", "cut short"),
        ("<div>" * 5000, "failed", "nested"),
        ("<br>" * 300_000, "failed", "tags"),
        (" " * (MAX_PAGE_BYTES + 1), "failed", "larger"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_page_with_no_case_is_reported_as_what_it_is(html, state, detail):
    reading = read(html)
    assert (reading.state, reading.case) == (state, None)
    assert detail in reading.detail


def test_a_recipe_mends_one_selector_and_inherits_the_rest():
    assert read(relaid_page(MADE), Journal(selectors={"quiz": "div.quiz-panel"})).case == read(PAGE).case


@pytest.mark.parametrize(
    ("given_keys", "message"),
    [
        ({"selectors": {"quiz": "div["}}, "selectors.quiz`: is not a CSS selector"),
        ({"selectors": {"quizz": "div"}}, "unknown key `selectors.quizz`"),
        ({"headings": {"case": []}}, "headings.case"),
        ({"site": "file:///etc"}, "site"),
    ],
)
def test_a_mistake_in_the_journal_table_is_named(given_keys, message):
    with pytest.raises(UsageError, match=message):
        validate(Journal, given_keys, "recipe")


@given(st.binary(max_size=400) | st.text(max_size=200).map(str.encode))
def test_noise_is_never_a_case(data):
    assert read_page(data, JOURNAL).case is None


SPLINTERS = ["<div>", "</div>", "<p>", "</p>", "<!--", "<script>", "\0", "&#xD800;", "<![", "<table>", "Case"]


@given(st.lists(st.tuples(st.integers(0, len(PAGE)), st.integers(0, 300), st.sampled_from(SPLINTERS))))
def test_a_damaged_page_is_a_writable_case_or_says_why_not(edits):
    html = PAGE
    for start, length, splinter in edits:
        html = html[:start] + splinter + html[start + length :]
    reading = read(html)
    if reading.case:
        assert json.loads(cases_jsonl([(ARTICLES[0], reading.case)]))["question"]
    else:
        assert reading.state != "ok" and reading.detail


@pytest.mark.parametrize(
    ("listed", "option", "same"),
    [
        ("A. Rest", "Rest", True),
        ("Rest. ", "rest", True),
        ("Rest", "A. Rest", True),
        ("Anti–β’s", "Anti-β's", True),
        ("5 mg", "5\u2009mg", True),
        ("Rest", "Rest and fluids", False),
        ("1.5 mg", "15 mg", False),
        ("B. cereus", "C. cereus", False),
    ],
)
def test_the_listed_answer_is_compared_allowing_for_untidiness(listed, option, same):
    case = replace(read(PAGE).case, options=(option, "b", "c", "d"))
    assert flags(replace(ARTICLES[0], answer=listed), case) == ([] if same else ["answer differs"])


def test_missing_options_and_explanations_are_flagged():
    case = read(article_page(replace(MADE, options=MADE.options[:3], explanation=[]))).case
    assert flags(ARTICLES[0], case) == ["not four options", "no explanation"]


def test_the_digest_ignores_adverts_and_sees_one_edited_letter():
    again, edited = article_page(MADE), PAGE.replace("rising", "rosing")
    assert again != PAGE
    first, second, third = (
        digest(authors_fields(ARTICLES[0], read(html).case)) for html in (PAGE, again, edited)
    )
    assert first == second != third


def some_cases():
    return [(ARTICLES[n], read(article_page(made_up_case(LINKS[n]))).case) for n in (0, 4, 19)]


def test_the_authors_layout_runs_paragraphs_together_and_renumbers():
    rows = json.loads(raw_json(some_cases()))
    columns = "link,question,opa,opb,opc,opd,diagnosis,answer_idx,answer,explanation,field"
    assert [row.pop("id") for row in rows] == [0, 1, 2]
    assert ",".join(rows[0]) == columns
    assert rows[0]["question"] == "".join(MADE.history) + " " + MADE.question
    assert rows[0]["explanation"] == "".join(MADE.explanation)
    assert rows[1]["answer"] == LINKS[4]["answer"]
    assert list(csv.DictReader(io.StringIO(raw_csv(some_cases()).decode()))) == rows


def test_cases_keep_paragraphs_apart_and_the_lists_ids():
    rows = [json.loads(line) for line in cases_jsonl(some_cases()).splitlines()]
    assert [row["id"] for row in rows] == [0, 4, 19]
    assert tuple(rows[0]) == ("id", *FIELDS, "journal", "has_image")
    assert rows[0]["question"].split("\n\n") == [*MADE.history, MADE.question]
    assert rows[0]["explanation"].split("\n\n") == MADE.explanation


def test_a_case_has_the_same_digest_from_a_page_and_from_the_authors_layout():
    cases = some_cases()
    adopted = list(raw_cases(json.loads(raw_json(cases)), ARTICLES, "raw", Counter()))
    rows = map(json.loads, cases_jsonl(cases).splitlines())
    assert [digest(authors_fields(*pair)) for pair in adopted] == list(map(digest, rows))
    assert raw_csv(adopted) == raw_csv(cases)


@pytest.mark.parametrize(
    "address",
    [
        "https://jamanetwork-com.proxy.library.example/journals/jama/fullarticle/9000000",
        "https://proxy.example/login?url=https%3A%2F%2Fjamanetwork.com%2Fjournals%2Fjama%2Ffullarticle%2F9000000",
        "https://jamanetwork.com/journals/jama/article-abstract/9000000?resultClick=1",
    ],
)
def test_a_saved_page_is_known_by_any_form_of_its_address(tmp_path, address):
    (tmp_path / "no extension").write_text(article_page(MADE, address), encoding="utf-8")
    ((article, reading),) = saved_pages(tmp_path.iterdir(), ARTICLES, JOURNAL, Counter())
    assert (article.id, reading.state) == (0, "ok")


def as_a_single_file(html):
    archive = EmailMessage()
    archive.add_related(html, subtype="html", cte="quoted-printable")
    archive.set_boundary("boundary")
    return archive.as_bytes()


@given(
    st.sampled_from(["page.mhtml", "page.html"]),
    st.lists(st.tuples(st.integers(0, 600), st.integers(0, 40), st.binary(max_size=12)), max_size=4),
)
def test_a_damaged_saved_file_is_read_or_counted(tmp_path_factory, name, edits):
    data = as_a_single_file(PAGE) if name.endswith("mhtml") else PAGE.encode()
    for start, length, noise in edits:
        data = data[:start] + noise + data[start + length :]
    file, skipped = tmp_path_factory.getbasetemp() / name, Counter()
    file.write_bytes(data)
    assert len(list(saved_pages([file], ARTICLES, JOURNAL, skipped))) + skipped.total() == 1


def test_a_page_saved_as_a_single_file_is_read(tmp_path):
    (tmp_path / "page.mhtml").write_bytes(as_a_single_file(PAGE))
    ((_, reading),) = saved_pages(tmp_path.iterdir(), ARTICLES, JOURNAL, Counter())
    assert reading.case == read(PAGE).case


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": "../../x"}, "`id`"),
        ({"id": True}, "`id`"),
        ({"id": 0}, "repeats"),
        ({"link": LINKS[0]["link"]}, "repeats"),
        ({"link": "https://jamanetwork.com.other.example/journals/jama/fullarticle/1"}, "`link`"),
        ({"link": "https://jamanetwork.com@other.example/journals/jama/fullarticle/1"}, "`link`"),
        ({"link": f"{SITE}/journals/../fullarticle/1"}, "`link`"),
        ({"link": None}, "`link`"),
        ({"answer_idx": "E"}, "`answer_idx`"),
        ({"answer": ""}, "`answer`"),
    ],
)
def test_a_bad_row_in_a_link_list_is_refused_by_number(change, message):
    with pytest.raises(UsageError, match=f"row 2 .*{message}"):
        read_articles([LINKS[0], LINKS[1] | change], SITE, "links")


def test_a_link_list_as_people_type_it_reads_as_a_clean_one():
    typed = {
        "Link ": f" {LINKS[0]['link']}?resultClick=3 ",
        "ID": "0.0",
        "ANSWER IDX": "a",
        "Answer": LINKS[0]["answer"],
    }
    assert read_articles([typed], SITE, "links") == ARTICLES[:1]


def test_an_empty_reply_draws_no_complaint_from_the_parser(caplog):
    assert read("").case is None
    assert not caplog.records
