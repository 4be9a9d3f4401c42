"""Over random histories, the lab's report and each limited one agree with the full one."""

import json
import random
import re

import openpyxl
import pytest
from lxml import html

from datamgr.store import events
from support import flip_byte

NAMES, HOSTS = ("ward", "clinic"), ("a.test", "b.test")
TOPICS = {"Services", "Models", "Copies", "Incidents", "Deletions"}


def a_run(holder, chance, name, number):
    """Logs one, and gives what truly became of the data."""
    run, host = f"run{number}", chance.choice(HOSTS)
    way = chance.choice(["basis", "refused", "internal", "image", "refused image", "checked", "not sought"])
    counts = {"refused": 1} if way.startswith("refused") else {"passed": 1, "internal": way == "internal"}
    with holder.workspace() as workspace:
        record, ref = workspace.store.log.record, f"{name}@1"
        record(events.RunStarted(run=run, program="python", watched=chance.random() < 0.5))
        record(events.RunRead(run=run, listing_sha256="0" * 64, guarded=way != "not sought"), ref)
        if way in ("basis", "refused"):
            record(events.RunSent(run=run, host=host, passage=way, ancestors=[]), ref)
        unchecked = {host: 1} if way == "image" else {}
        record(events.RunEnded(run=run, status=0, hosts={host: counts}, unchecked=unchecked))
    fates = {"basis": "sent", "refused": "stopped", "refused image": "stopped", "checked": "checked"}
    return ref, fates.get(way, "not checked"), host, holder.in_days(0)


def play(holder, days_ago, chance):
    days_ago(100)
    folders, truth = {name: holder.hold(name, "confidential") for name in NAMES}, set()
    for ago in sorted(chance.sample(range(1, 99), 14), reverse=True):
        days_ago(ago)
        name, step = (
            chance.choice(NAMES),
            chance.choice(["run"] * 5 + ["accept", "incident", "remove", "fetch"]),
        )
        if step == "run":
            truth.add(a_run(holder, chance, name, ago))
        elif step == "accept":
            holder.accept(name, "--expires", holder.in_days(chance.randrange(30)))
        elif step == "incident":
            opened = holder.json("incident", "open", name, "--what", "A note was emailed")["id"]
            if chance.random() < 0.5:
                holder.run("incident", "close", opened, "--reason", "Deleted")
        else:
            holder.run(step, name, *(["--yes"] if step == "remove" else []), status=None)
    days_ago(0)
    if chance.random() < 0.5:
        flip_byte(file := folders["clinic"] / "notes.csv")
        file.touch()
    return truth


def services(custody):
    facts = ((one["dataset"], fact) for one in custody for fact in one["facts"])
    kinds = ("sent", "stopped", "checked", "not checked")
    return {(ref, f["kind"], f["subject"], on) for ref, f in facts if f["kind"] in kinds for on in f["days"]}


def told(report):
    found = (one for one in report["findings"] if one["kind"] not in ("signer-unconfirmed", "outside-scope"))
    return {(one["severity"], one["kind"], one["dataset"], one["detail"]) for one in found}


def check_page(folder, workbook, truth):
    """It shows just these services, as its workbook does, and no "none" of it stands alone."""
    page = html.fromstring((folder / "report.html").read_bytes())
    shown = set()
    for part in page.find_class("custody"):
        assert {cell.text_content() for cell in part.xpath(".//tr/th")} >= TOPICS
        for tag in part.xpath(".//td/span[contains(@class, 'tag')][. != 'Open']"):
            shown.add(
                (part.get("id").removeprefix("custody-"), tag.text.lower(), tag.getnext().text_content())
            )
    assert shown == {one[:3] for one in truth}
    rows = openpyxl.load_workbook(folder / workbook, read_only=True)["Where it went"].values
    assert {(row[0], row[3], row[4]) for row in rows if row[1] == "Services" and row[3]} == shown
    for part in page.xpath(
        "//*[@id='custody' or @id='history' or @id='expiry']//*[self::p or self::td[@colspan]]"
    ):
        text = part.text_content()
        if re.match(r"\s*(None|No|Nothing|Nobody)\b", text):
            assert re.search(r"not seen|are seen|is known", text), text


@pytest.mark.parametrize("seed", range(5))
def test_every_report_agrees_with_the_full_one_and_with_what_happened(holder, days_ago, seed):
    chance = random.Random(seed)
    truth = play(holder, days_ago, chance)

    def export(*scope):
        data = holder.bundle(*scope) / "data"
        return data, json.loads((data / "audit.json").read_bytes())

    whole, full = export()
    assert services(full["custody"]) == truth
    check_page(whole, "audit.xlsx", truth)
    lab = holder.merged(whole.parent)
    check_page(holder.files / f"lab-{holder.audits}", "lab.xlsx", truth)
    assert told(lab) == told(full)

    since, until = sorted(holder.in_days(-chance.randrange(100)) for _ in range(2))
    for scope in (["ward"], ["--since", since, "--until", until]):
        data, limited = export(*scope)
        inside = {
            one for one in truth if (one[0] == "ward@1" if len(scope) == 1 else since <= one[3] <= until)
        }
        check_page(data, "audit.xlsx", inside)
        assert all(one in full["custody"] for one in limited["custody"])
        assert len(limited["runs"]) + limited["outside"]["runs"] == len(full["runs"])
        urgent = [sum(one[0] == "high" for one in told(report)) for report in (full, limited)]
        assert urgent[0] == urgent[1] + limited["outside"]["findings"].get("high", 0)
        assert told(holder.merged(whole.parent, data.parent)) == told(full)
