"""Made-up articles, laid out as the journal's were in 2024."""

import random
import re
import secrets
from dataclasses import dataclass
from html import escape

SITE = "https://jamanetwork.com"
JOURNALS = ("jama", "jamadermatology", "jamaophthalmology", "jamasurgery")
SYLLABLES = ("ba", "cor", "den", "fi", "gal", "hu", "lom", "mer", "nix", "pra", "qui", "ros", "tev", "zan")

CHALLENGE = """<!DOCTYPE html><html><head><title>Just a moment...</title></head>
<body><span id="challenge-error-text">Enable JavaScript and cookies to continue</span></body></html>"""
SIGN_IN = """<!DOCTYPE html><html><head><title>Library</title></head>
<body><form><input name="user"><input type="password" name="pass"></form></body></html>"""


def words(chance, count):
    return " ".join("".join(chance.choices(SYLLABLES, k=3)) for _ in range(count)).capitalize()


def made_up_links(count, first=0):
    """Every fifth answer is untidy in one of the ways that the real list's are."""
    links = []
    for n in range(first, first + count):
        letter, answer = "ABCD"[n % 4], words(random.Random(n), 3)
        untidy = {4: f"{letter}. {answer}", 9: f"{answer} ", 14: f"{answer}.", 19: f"{answer}–β’s"}
        link = f"{SITE}/journals/{JOURNALS[n % len(JOURNALS)]}/fullarticle/{9_000_000 + n}"
        links.append({"id": n, "link": link, "answer_idx": letter, "answer": untidy.get(n % 20, answer)})
    return links


@dataclass
class MadeUpCase:
    link: str
    letter: str
    history: list
    question: str
    options: list
    diagnosis: str
    explanation: list
    field: str
    has_image: bool


def made_up_case(entry):
    chance = random.Random(entry["link"])
    letter = entry["answer_idx"]
    options = [words(chance, 3) for _ in range(4)]
    options["ABCD".index(letter)] = re.sub(r"^[A-D]\. ", "", entry["answer"]).strip().rstrip(".")
    return MadeUpCase(
        link=entry["link"],
        letter=letter,
        history=[f'{words(chance, 30)}, "{words(chance, 2)}" at <5 µg & rising.' for _ in range(2)],
        question=chance.choice(["What Would You Do Next?", "What Is Your Diagnosis?"]),
        options=options,
        diagnosis=words(chance, 2),
        explanation=[f"{words(chance, 40)}." for _ in range(3)],
        field=chance.choice(["JAMA Clinical Challenge", "Made-up Challenge"]),
        has_image=chance.random() < 0.7,
    )


def _paragraphs(texts):
    return "\n".join(f'<p class="para">{escape(text)}</p>' for text in texts)


def _heading(text):
    return f'<div class="h3"><p class="para">\n  <strong>{text}</strong>\n</p></div>'


def _page(kind, canonical, content):
    """Adverts and tokens differ at each call, and every page has the markup of a sign-in and a CAPTCHA."""
    token = secrets.token_hex(8)
    return f"""<!DOCTYPE html>
<html class="{kind}"><head><meta charset="utf-8"><title>A made-up article</title>
<link rel="canonical" href="{canonical}"><meta name="csrf-token" content="{token}">
<script src="/cdn-cgi/challenge-platform/scripts/main.js?{token}"></script></head>
<body><div class="advert"><p>Buy {token} today, it is the finest thing that money can buy.</p></div>
<form><input type="password"><div class="g-recaptcha"></div></form>
{content}
</body></html>"""


def article_page(case, canonical=None):
    image = f'<img src="/figure.png?Expires={secrets.token_hex(4)}">' if case.has_image else ""
    answer = f"{case.letter}. The paragraph that gives the answer away, at some length or other"
    content = f"""<div class="meta-article-type">{case.field}</div>
<div class="box-section online-quiz"><h4 class="box-section--title">{case.question}</h4>
{_paragraphs(case.options)}</div>
<div class="article-full-text">
<p>A paragraph before any heading, which belongs to no part of the case.</p>
{_heading("Case")}{_paragraphs(case.history)}
<div class="figure-table-image">{image}</div><p>Figure. A short caption.</p>
<div class="advert"><script>show("{secrets.token_hex(8)}")</script></div>
{_heading("Diagnosis")}{_paragraphs([case.diagnosis])}
{_heading("What to Do Next")}{_paragraphs([answer])}
{_heading("Discussion")}{_paragraphs(case.explanation)}
<div class="h3">Article Information</div>
<p>Corresponding Author: nobody at all, of no department in no hospital anywhere.</p>
</div>"""
    return _page("page-article", canonical or case.link, content)


def abstract_page(case):
    content = f'<div class="abstract-content">{_paragraphs(case.history[:1])}</div>'
    return _page("page-abstract", case.link, content)


def relaid_page(case):
    return article_page(case).replace("box-section online-quiz", "quiz-panel")
