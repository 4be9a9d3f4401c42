"""Real sequences of commands against a small model. SEQUENCES=2000 makes it the long run."""

import asyncio
import json
import os
import shutil
import tempfile
import tomllib
import warnings
from pathlib import Path

import pytest
import tomli_w
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import datamgr
from datamgr.catalog.terms import USES
from sequences.model import FORBIDDEN, OPEN, UNCLEAR, VERDICTS, Entry, Model, Stray
from standins import datasets
from support import User, drawn_details

SEQUENCES = int(os.environ.get("SEQUENCES", "12"))
MOST_ALLOWED = 3
labels = st.sampled_from(["MIT", "ours", "confidential", "agreed"])
ways = st.sampled_from(["fetch", "adopt", None])
one_of_them = st.integers(0, 7)


def text_of(record):
    return datasets.prose(("record", record), 60)


def content_of(records, column="text"):
    return datasets.csv_bytes([{column: text_of(record)} for record in sorted(records)])


class Lab(RuleBasedStateMachine):
    def __init__(self, server, folder, monkeypatch):
        super().__init__()
        self.server, self.folder = server, Path(tempfile.mkdtemp(dir=folder))
        self.user, self.model = User(self.folder / "home"), Model()
        monkeypatch.setenv("DATAMGR_HOME", str(self.user.home))
        monkeypatch.setenv("HF_HOME", str(self.folder / "hf"))
        monkeypatch.chdir(folder)
        self.write_terms("ours", FORBIDDEN)
        self.write_terms("agreed", UNCLEAR, needs_acceptance=True)

    def teardown(self):
        shutil.rmtree(self.folder)

    def pick(self, number):
        return self.model.entries[-1 - number % len(self.model.entries)]

    def write_terms(self, name, level, **more):
        clauses = {use: {"verdict": "allowed", "reason": "The owner says so."} for use in USES}
        clauses["redistribute"]["verdict"] = VERDICTS[level]
        self.user.write(
            f"licenses/{name}.toml",
            {"id": name, "title": name, "summary": "", "permissions": clauses, **more},
        )
        self.model.levels[name] = level

    def create(self, label, parent, tested, records, content, way):
        entry = Entry(f"d{len(self.model.entries)}", label, parent, tested, frozenset(records), content)
        self.model.entries.append(entry)
        self.model.note(entry)
        self.server.files[f"{entry.name}/rows.csv"] = content
        (self.folder / entry.name).mkdir()
        (self.folder / entry.name / "rows.csv").write_bytes(content)
        flags = [*(["--parent", parent.name] if parent else []), *["--evaluation-only"] * tested]
        self.user.run(
            "add", entry.name, self.server.url_of(f"{entry.name}/rows.csv"), "--terms", label, *flags
        )
        if label == "agreed":
            self.accept(0)
        if way:
            self.obtain(0, way)

    def fresh_records(self):
        return range(start := len(self.model.entries) * 6, start + 6)

    @initialize(label=labels, tested=st.booleans())
    def begin(self, label, tested):
        self.add(label, None, tested, "fetch")

    @rule(label=labels, parent=st.none() | one_of_them, tested=st.booleans(), way=ways)
    def add(self, label, parent, tested, way):
        records = self.fresh_records()
        self.create(
            label, None if parent is None else self.pick(parent), tested, records, content_of(records), way
        )

    @rule(
        number=one_of_them, how=st.sampled_from(["bytes", "reformatted", "two records"]), allow=st.booleans()
    )
    def copy(self, number, how, allow):
        """Into a dataset with an open label, and then perhaps waved through as a false alarm."""
        original = self.pick(number)
        records = (
            {*sorted(original.records)[:2], *self.fresh_records()}
            if how == "two records"
            else original.records
        )
        content = (
            original.content if how == "bytes" else content_of(records, f"text{len(self.model.entries)}")
        )
        self.create("MIT", None, False, records, content, "fetch")
        file = self.folder / self.pick(0).name / "rows.csv"
        if allow and self.user.run("false-alarm", "allow", file, "--reason", "Mine", status=None).status == 0:
            self.model.allowed_contents.add(content)
        self.export(0)

    @rule(number=one_of_them, way=st.sampled_from(["fetch", "adopt"]))
    def obtain(self, number, way):
        entry = self.pick(number)
        ran = self.user.run(way, entry.name, *[self.folder / entry.name] * (way == "adopt"), status=None)
        if self.model.must_permit(entry) and not entry.copy:
            assert ran.status == 0, ran.text
        if ran.status == 0 and not entry.copy:
            self.model.obtain(entry)

    @rule(number=one_of_them)
    def accept(self, number):
        self.user.accept(self.pick(number).name)
        self.pick(number).expired = False

    @rule(number=one_of_them)
    def expire(self, number):
        self.user.accept(self.pick(number).name, "--expires", "2020-01-01")
        self.pick(number).expired = True

    @rule(number=one_of_them)
    def get_permission(self, number):
        letter = self.folder / "letter.txt"
        letter.write_text("Go ahead.")
        basis = (
            "--use",
            "redistribute",
            "--document",
            letter,
            "--grantor",
            "The owner",
            "--expires",
            "2999-01-01",
        )
        if self.user.run("basis", self.pick(number).name, *basis, status=None).status == 0:
            self.pick(number).has_basis = True

    @rule(level=st.integers(0, 2))
    def edit_terms(self, level):
        self.write_terms("ours", level)

    @rule(number=one_of_them, key=st.sampled_from(["terms", "parents", "evaluation_only"]))
    def edit_recipe(self, number, key):
        entry = self.pick(number)
        file = self.user.home / "catalog" / "recipes" / f"{entry.name}.toml"
        attribute, value, written = {
            "terms": ("label", "MIT", "MIT"),
            "parents": ("parent", None, []),
            "evaluation_only": ("tested", False, False),
        }[key]
        file.write_text(tomli_w.dumps(tomllib.loads(file.read_text()) | {key: written}))
        setattr(entry, attribute, value)

    def restricted_and_held(self, number):
        held = [one for one in self.model.entries if one.copy and self.model.level(one) > OPEN]
        return held[number % len(held)] if held else None

    @rule(number=one_of_them)
    def cache(self, number):
        """As a tool does, with no guard around it."""
        if entry := self.restricted_and_held(number):
            file = self.folder / "hf" / "datasets" / f"{entry.name}.txt"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("\n".join(map(text_of, entry.records)))
            self.model.cached.append(Stray(file, [entry]))

    @rule(number=one_of_them, from_cache=st.booleans())
    def train(self, number, from_cache):
        """Whether it reads the data or a copy, held or removed, the model has the data's terms."""
        model, entry = self.model, self.restricted_and_held(number)
        if from_cache and model.cached:
            stray = model.cached[number % len(model.cached)]
            file, (entry,) = stray.path, stray.sources
            if not (entry.still_known or (entry.copy and model.level(entry) > OPEN)):
                return
        elif entry:
            file = self.user.folder(entry.name) / "rows.csv"
        else:
            return
        out = self.folder / f"m{len(model.models)}"
        script = f"mkdir -p {out} && od -An -tu4 -N400 {file} > {out}/weights.txt"
        self.user.run("run", "--output", out, "--as", out.name, "--", "sh", "-c", script, status=None)
        if out.exists() and (out / "weights.txt").stat().st_size:
            # Where several datasets have those rows, one of them may stand for the rest.
            is_only_source = not any(o.records & entry.records for o in model.entries if o is not entry)
            model.models.append(Stray(out, [entry] * is_only_source, out.name))
            if not any(one.has_basis for one in model.entries):
                self.user.run("export", out.name, self.folder / "out", status=3)
            if is_only_source:
                lineage = self.user.json("show", out.name)["lineage"]
                assert f"{entry.name}@1" in [link["dataset"] for link in lineage]
        else:  # its terms forbid the reading
            shutil.rmtree(out, ignore_errors=True)
            self.user.run("remove", out.name, "--yes", status=None)

    @rule(number=one_of_them)
    def empty_cache(self, number):
        if self.model.cached:
            (entry,) = self.model.cached[number % len(self.model.cached)].sources
            if entry.still_known or (entry.copy and self.model.level(entry) > OPEN):
                self.user.run("copies", entry.name, "--delete", status=None)
                assert not (self.folder / "hf" / "datasets" / f"{entry.name}.txt").exists()
                self.model.cached = [one for one in self.model.cached if one.path.exists()]
                for one in self.model.entries:
                    one.still_known &= bool(self.model.outliving(one))

    @rule(number=one_of_them, forget=st.booleans())
    def remove(self, number, forget):
        """What outlives restricted data is named, is a finding, and is still found by a scan."""
        entry, model = self.pick(number), self.model
        if not entry.copy:
            return
        left = model.outliving(entry) if model.level(entry) > OPEN else []
        remains = self.user.json("remove", entry.name, "--yes", *["--forget"] * forget)["remains"]
        model.remove(entry, forget)
        for stray in left:
            assert f"{stray.name}@1" in remains["datasets"] or str(stray.path) in remains["copies"]
        if left:
            findings = self.user.json("verify", "--quick", status=1)["findings"]
            assert (entry.name, "outlived") in [(one["dataset"], one["kind"]) for one in findings]
        if entry.still_known:
            found = self.user.json("scan", self.folder / entry.name, status=1)["findings"]
            assert entry.name in [one["dataset"] for one in found] or entry.content in model.allowed_contents

    @rule(number=one_of_them)
    def export(self, number):
        """No restricted record leaves with exit 0 unless a basis or an allowance covers it, and is shown."""
        entry, model, out = self.pick(number), self.model, self.folder / "out"
        ran = self.user.run("export", entry.name, out, "--json", status=None)
        if ran.status:
            assert not out.exists()
            assert not (entry.copy and model.must_permit(entry)), ran.text
            return
        sent = "".join(file.read_text() for file in (out / "data").rglob("*.csv"))
        provenance = next(out.rglob("provenance.json")).read_text()
        shutil.rmtree(out)
        assert not model.must_refuse(entry, "redistribute")
        left = {record for one in model.entries for record in one.records if text_of(record) in sent}
        assert left == entry.records
        for holder in model.restricted_holders(left):
            by_basis = model.permitted(entry) and model.level(holder) == UNCLEAR and "The owner" in ran.out
            allowed = entry.content in model.allowed_contents and len(holder.records & left) <= MOST_ALLOWED
            assert by_basis or (allowed and "Mine" in ran.out and "Mine" in provenance), ran.out
        for holder in model.removed_holders(left):
            named = f"{holder.name}@1" in ran.out and f"{holder.name}@1" in provenance
            assert named or (model.permitted(entry) and "The owner" in ran.out), ran.out

    @rule(number=one_of_them, use=st.sampled_from(["redistribute", "train"]), slow_face=st.integers(0, 15))
    def ask(self, number, use, slow_face):
        """Every face gives the same verdict, and it is the model's wherever the model knows."""
        entry, user = self.pick(number), self.user
        checked = user.run("check", entry.name, "--use", use, "--json", status=None)
        answer = checked.json["datasets"][0]
        refused = answer["verdict"] in ("unclear", "forbidden")
        assert checked.status == (3 if refused else 0)
        assert refused or not self.model.must_refuse(entry, use)
        assert not (refused and self.model.must_permit(entry))

        listed = next(one for one in user.json("list")["datasets"] if one["name"] == entry.name)
        assert listed["verdicts"][use] == answer["verdict"]
        for face in self.details(entry, slow_face):
            assert face["permissions"][use]["verdict"] == answer["verdict"]
        if entry.copy:
            withheld = refused or answer["acceptance"] not in ("accepted", "not needed")
            user.run("path", entry.name, "--use", use, status=3 if withheld else 0)
            assert refused_in_python(datamgr.load, entry, use) == withheld

    def details(self, entry, slow_face):
        yield self.user.json("show", entry.name)
        if slow_face == 15:
            yield asyncio.run(drawn_details(self.user, entry.name)).model_dump(mode="json")
        elif slow_face > 10 and entry.copy:
            self.user.run("audit", "export", self.folder / "audit")
            audited = json.loads((self.folder / "audit/data/audit.json").read_bytes())["datasets"]
            shutil.rmtree(self.folder / "audit")
            yield next(one for one in audited if one["name"] == entry.name)


def refused_in_python(function, entry, use):
    try:
        with warnings.catch_warnings(action="ignore"):
            function(entry.name, "rows", use=use, guard=False)
    except datamgr.RefusedError:
        return True
    return False


@pytest.mark.timeout(300 + 5 * SEQUENCES)
def test_nothing_restricted_leaves_unshown_and_every_face_agrees(server, tmp_path, monkeypatch):
    run_state_machine_as_test(
        lambda: Lab(server, tmp_path, monkeypatch),
        settings=settings(
            max_examples=SEQUENCES,
            stateful_step_count=12,
            suppress_health_check=list(HealthCheck),
            phases=[Phase.generate],  # shrinking takes minutes, and twelve steps can be read as they are
        ),
    )
