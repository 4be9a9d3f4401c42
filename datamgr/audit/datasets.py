"""The store's records of a dataset, as an audit may show them."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from datamgr.audit import custody_rows, model
from datamgr.audit.custody import Custody, Fact
from datamgr.audit.disk import copy_id, has_files_left, look_at, owner_of
from datamgr.audit.findings import sequel, with_successors
from datamgr.cached import cached_property
from datamgr.catalog.attestations import Acceptance
from datamgr.catalog.terms import USES, Terms, Use
from datamgr.copies.remains import remains_of
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.jama.summary import summarise
from datamgr.progress import Progress
from datamgr.reports.text import day
from datamgr.scanning.open_leaks import leaks_of
from datamgr.sharing import survey
from datamgr.store.events import Entry
from datamgr.store.holdings import Deletion, Document, Holding
from datamgr.store.log import account
from datamgr.store.permissions import accounts
from datamgr.store.runs import Run, reach, recorded_runs
from datamgr.tables.records import distinct_rows
from datamgr.terms import gate
from datamgr.terms.binding import with_current_terms
from datamgr.workspace import Workspace

MOST_LISTED = 10_000
_MOST_SAMPLED = 1_000  # files whose permissions are read, where not every file is looked at


class Describer:
    """Makes the entries, and collects the terms and licence texts that they refer to.

    Without `with_files`, it skips whatever takes a look at every file.
    """

    def __init__(self, workspace: Workspace, *, with_files: bool, progress: Progress | None = None) -> None:
        self.progress = progress or Progress()
        self.workspace, self.store, self.with_files = workspace, workspace.store, with_files
        self.terms: dict[str, model.TermsEntry] = {}
        self.texts: dict[str, str] = {}  # by their place in the bundle
        self.held = {dataset.ref: dataset for dataset in workspace.held()}
        self.runs = recorded_runs(self.store.log)
        self._bases, self._incidents = self.store.bases.all(), self.store.incidents.all()
        self._leaks = leaks_of(self.store.log, self.on_record())
        self._runs_of: defaultdict[str | None, list[Run]] = defaultdict(list)
        for run in self.runs:
            for ref in run.lineage:
                self._runs_of[ref].append(run)
            if not (run.reads or run.sent):
                self._runs_of[None].append(run)

    def on_record(self) -> list[str]:
        """Held datasets first, and then whatever else the record mentions."""
        kinds = (self.store.acceptances, self.store.bases, self.store.deletions, self.store.log)
        others = {ref for records in kinds for ref in records.datasets()}
        return [*self.held, *sorted(others - self.held.keys())]

    def entry(self, ref: str) -> model.DatasetEntry:
        dataset = self._dataset(ref)
        gone = [(one, self._as_removed(one, dataset)) for one in self.workspace.deletions(ref)]
        holding = dataset.holding if dataset else None
        if gone and not holding:
            dataset = gone[-1][1]
        files_left = not holding and has_files_left(self.workspace, ref, dataset)
        if gone and dataset and files_left:  # terms that were tightened since apply to the files left
            lineage = [with_current_terms(self.workspace.catalog, link) for link in dataset.lineage]
            dataset = replace(dataset, lineage=lineage)
        name, _, version = ref.partition("@")
        state, relied_on = gate.acceptance(self.workspace, dataset) if dataset else (None, None)
        reached = reach(self._runs_of[ref], [ref])
        bases = (one.within(dataset.terms if dataset else ()) for one in self.store.bases.all(ref))
        links = dataset.binding if dataset else ()
        return model.DatasetEntry(
            ref=ref,
            name=name,
            version=version,
            title=dataset.recipe.title if dataset else "",
            status="held" if holding else "removed" if gone else "never fetched",
            restricted=dataset is None or dataset.restricted,
            holding=self._copy(dataset, holding) if dataset and holding else None,
            lineage=[model.LinkEntry.from_record(link, terms=self._terms_key(link.terms)) for link in links],
            permissions={use: self._permission(dataset, use) for use in USES} if dataset else {},
            acceptance="expired" if state == "revoked" else state,  # the format has no `revoked` here
            acceptances=self._acceptances(ref, dataset, relied_on),
            account_acceptances=self._with_sequels(self.store.colleagues.all(ref), dataset),
            access=self._access(dataset) if dataset and holding and not dataset.superseded else None,
            bases=list(map(model.BasisEntry.from_record, bases)),
            deletions=[self._deletion(*one) for one in gone],
            documents=[self._document(one, dataset) for one in self.store.documents.all(ref)],
            files_left=files_left,
            made=model.MadeEntry.from_record(holding.made) if holding and holding.made else None,
            models=reached.models,
            services=list(map(model.ServiceEntry.from_record, reached.services)),
            account_standing=next((one.sentence for one in reversed(self.store.standings.all(ref))), None),
        )

    def custody(self, entry: model.DatasetEntry) -> Custody:
        ref, log, today = entry.ref, self._changes[entry.ref], self.workspace.today
        facts = [*custody_rows.run_facts(self._runs_of[ref], ref, self._bases), *self._left_elsewhere(entry)]
        facts += (custody_rows.incident_fact(one) for one in self._incidents if one.ref == ref)
        facts += custody_rows.logged_facts(log)
        steps = custody_rows.steps_of(entry, log)
        return custody_rows.custody_of(entry, self.terms.values(), account(), steps, facts, today)

    def custody_of_all(self, entries: list[model.DatasetEntry]) -> list[Custody]:
        """The last is that of the runs that were not seen to read any dataset."""
        facts = custody_rows.run_facts(self._runs_of[None], None, [])
        other_runs = Custody(dataset=None, restricted=False, guarded=False, access=[], facts=facts)
        return [*map(self.custody, entries), other_runs]

    @cached_property
    def _changes(self) -> defaultdict[str | None, list[Entry]]:
        by_dataset = defaultdict(list)
        for line in self.store.log.events(actions=[*custody_rows.STEP_ACTIONS, *custody_rows.FACT_ACTIONS]):
            for ref in (line.dataset, *line.detail.get("superseded", ()), *line.detail.get("datasets", ())):
                by_dataset[ref].append(line)
        return by_dataset

    def _left_elsewhere(self, entry: model.DatasetEntry) -> Iterator[Fact]:
        """Its models, copies and leaks. No path is given."""
        ref, runs = entry.ref, self._runs_of[entry.ref]
        making = (run for run in runs if ref in run.made_from)
        made = {output: {run.started_at.date(): 1} for run in making for output in run.outputs}
        if entry.status == "removed" and entry.restricted:
            remains = remains_of(self.workspace, ref, self.runs)
            made = {other: {} for other in remains.datasets} | made
            for run in (*remains.live_runs, *remains.unfinished_runs):
                yield Fact(kind="runs", detail=f"The run {run} has read it, and may be running.", open=True)
        for other, days in made.items():
            held = self.held.get(other)
            kept = not held.superseded if held else has_files_left(self.workspace, other, None)
            state = "Its files remain." if kept else "It was overwritten." if held else "Its files are gone."
            yield Fact(kind="model", subject=other, detail=f"Made from it. {state}", days=days, open=kept)
        copies = self.store.copies.existing(ref) if entry.restricted else []
        ways = {"found": "a search found the data in them", "written": "a run wrote them after reading it"}
        for how, count in Counter(copy.how(ref) for copy in copies).items():
            yield Fact(kind="copies", detail=f"{count:,} of its copies remain: {ways[how]}.", open=True)
        for leak in (leak for leak in self._leaks if leak.entry.dataset == ref):
            end = f"Found clean on {day(leak.cleared.day)}." if leak.cleared else "Not since found clean."
            days = {line.day: 1 for line in (leak.entry, leak.cleared) if line}
            detail = f"{leak.found.audit_sentence()} {end}"
            yield Fact(kind="leak", detail=detail, days=days, open=not leak.cleared)

    def run_entries(self, scope: model.Scope) -> Iterator[model.RunEntry]:
        chosen = set(scope.datasets or ())
        for run in self.runs:
            in_period = scope.overlaps(run.started_at.date(), (run.ended_at or run.started_at).date())
            if not in_period or (chosen and chosen.isdisjoint(run.lineage)):
                continue
            reads = run.reads
            if chosen and chosen.isdisjoint(run.outputs):  # an output names its parents
                reads = [one for one in reads if chosen & {one.dataset, *one.ancestors}]
            yield model.RunEntry.from_record(run, reads=reads, other_reads=len(run.reads) - len(reads))

    def _dataset(self, ref: str) -> Dataset | None:
        """None where neither a holding nor a recipe is left."""
        try:
            return self.held.get(ref) or self.workspace.dataset(ref)
        except UsageError:
            return None

    def _as_removed(self, deletion: Deletion, now: Dataset | None) -> Dataset | None:
        """The removed copy under the terms that it had, or None if those are lost."""
        recipe = deletion.recipe or (now.recipe if now else None)
        if not (recipe and deletion.lineage):
            return None
        pins = self.workspace.catalog.pins_for(recipe)
        folder = self.workspace.home.folder("data", deletion.dataset)
        return Dataset(recipe, pins, deletion.lineage, None, folder, lambda _: [])

    def _terms_key(self, terms: Terms) -> str:
        # The same id may have been accepted in more than one wording.
        key = f"{terms.id}-{hashlib.sha256(terms.model_dump_json().encode()).hexdigest()[:8]}"
        if key not in self.terms:
            clauses = {use: terms.clause(use) for use in USES}
            departs = self.workspace.catalog.terms.get((terms.declared or "").lower(), terms).id != terms.id
            self.terms[key] = model.TermsEntry.from_record(
                terms, key=key, permissions=clauses, file=f"terms/{key}.txt", departs_from_declared=departs
            )
        return key

    def _permission(self, dataset: Dataset, use: Use) -> model.Permission:
        decision = gate.decision(self.workspace, dataset, use)
        return model.Permission.from_record(decision, known="attested" if decision.basis else "stated")

    def _acceptances(
        self, ref: str, dataset: Dataset | None, relied_on: Acceptance | None
    ) -> list[model.AcceptanceEntry]:
        """Its own, then all of each ancestor that it relies on, was made under, or would expire with."""
        given, holding = self.store.acceptances.all, dataset.holding if dataset else None
        ancestors = [relied_on.dataset] if relied_on else []
        if dataset and holding:
            parents = (link.dataset for link in dataset.lineage if link.via == "parent")
            ancestors += (p for p in parents if holding.made or any(one.expires for one in given(p)[-1:]))
        acceptances = [one for whose in dict.fromkeys([ref, *ancestors]) for one in given(whose)]
        return self._with_sequels(acceptances, dataset)

    def _with_sequels(self, given: list[Acceptance], dataset: Dataset | None) -> list[model.AcceptanceEntry]:
        pairs = with_successors([one.within(dataset.terms if dataset else ()) for one in given])
        return [self._acceptance(one, sequel(one, later) if later else None) for one, later in pairs]

    def _acceptance(self, one: Acceptance, replaced: str | None = None) -> model.AcceptanceEntry:
        keys = list(map(self._terms_key, one.terms))
        return model.AcceptanceEntry.from_record(one, terms=keys, current=replaced is None, sequel=replaced)

    def _access(self, dataset: Dataset) -> model.AccessEntry | None:
        if not accounts.SUPPORTED:
            return None
        found = survey(self.workspace, dataset, None if self.with_files else _MOST_SAMPLED)
        readers = [
            model.ReaderEntry.from_record(one, relied_on=one.relied_on and self._acceptance(one.relied_on))
            for one in found.accounts
            if one.own or one.relied_on or found.needs_acceptance  # who reads open data is nobody's business
        ]
        identity = copy_id(self.workspace, dataset) if self.with_files else None
        return model.AccessEntry.from_record(found, accounts=readers, copy_id=identity)

    def _deletion(self, deletion: Deletion, then: Dataset | None) -> model.DeletionEntry:
        named = then and not then.names_are_sensitive
        keys = dict.fromkeys(self._terms_key(link.terms) for link in (then.lineage if then else ()))
        return model.DeletionEntry.from_record(
            deletion,
            terms=list(keys),
            left_in_place=deletion.remains_in is not None,
            keeper=owner_of(deletion.remains_in),
            remains_at=deletion.remains_in if named else None,
        )

    def _document(self, document: Document, dataset: Dataset | None) -> model.DocumentEntry:
        file = f"terms/{document.kind}-{document.sha256[:16]}.txt"
        self.texts[file] = document.text
        url = document.url if dataset and not dataset.names_are_sensitive else None
        return model.DocumentEntry.from_record(document, url=url, file=file)

    def _copy(self, dataset: Dataset, holding: Holding) -> model.Copy:
        withheld = dataset.names_are_sensitive
        source = next((s for s in holding.recipe.sources if s.id == holding.source), None)
        records = list(self.store.files.of(dataset.ref)) if self.with_files else []
        hashes = "".join(sorted(f"{file.sha256}\n" for file in records))
        look = None
        if self.with_files and not dataset.superseded:
            look = look_at(self.workspace, dataset, records, self.progress)
        repinned = (one for one in self.store.repins.all(dataset.ref) if one.source == holding.source)
        repins = Counter((one.at.date(), one.reason) for one in repinned)
        journal = summarise(self.workspace, dataset) if self.with_files else None
        since = holding.obtained_at.date()
        ran = next(self.store.log.events(datasets=[dataset.ref], action="verify", since=since, last=1), None)
        return model.Copy.from_record(
            holding,
            address=source.public_address if source else None,
            upstream=self.workspace.upstream(dataset),
            in_place=holding.folder is not None,
            part=holding.include is not None,
            file_count=holding.files,
            distinct_rows=distinct_rows(self.workspace, dataset),
            look=look,
            sha256=hashlib.sha256(hashes.encode()).hexdigest() if hashes else None,
            hash_evidence=Counter(file.evidence for file in records),
            verify_ran_on=ran.day if ran else None,
            repins=[model.RepinEntry(on=on, reason=why, files=count) for (on, why), count in repins.items()],
            comparability=journal.facts if journal else {},
            names_withheld=withheld,
            files=[] if withheld else records[:MOST_LISTED],
            tables=self._tables(dataset) if self.with_files and not withheld else [],
        )

    def _tables(self, dataset: Dataset) -> Iterator[model.TableEntry]:
        expected = {pin.name: pin.rows for pin in dataset.pins.tables}
        for one in dataset.in_recipe_order(self.store.tables.all(dataset.ref, limit=MOST_LISTED)):
            rows, built = expected.get(one.name), one.build is not None
            yield model.TableEntry(name=one.name, rows=one.rows, expected_rows=rows, built=built)
