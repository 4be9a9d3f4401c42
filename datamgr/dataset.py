"""One version of one dataset: what the catalog says of it, and what is held."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from datamgr.cached import cached_property
from datamgr.catalog.catalog import shipped_catalog
from datamgr.catalog.origins import SourceSpec
from datamgr.catalog.pins import Pins
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.suggestions import suggest
from datamgr.catalog.terms import Link, Terms
from datamgr.catalog.verdicts import is_restricted
from datamgr.errors import UsageError
from datamgr.store.files import FileRecord
from datamgr.store.holdings import Holding, Made, TableRecord


@dataclass(frozen=True)
class Dataset:
    recipe: Recipe
    pins: Pins
    lineage: list[Link]  # all that binds it but its twins: see terms/binding.py
    holding: Holding | None
    managed: Path  # datamgr's own folder for it
    find_twins: Callable[["Dataset"], list[Link]] = field(compare=False, repr=False)
    has_other_versions: bool = False

    @cached_property
    def twins(self) -> list[Link]:
        """What binds it by its content or its place. These links are worked out afresh each time."""
        return self.find_twins(self)

    @property
    def binding(self) -> list[Link]:
        """Everything that a verdict rests on."""
        return [*self.lineage, *self.twins]

    @property
    def terms(self) -> list[Terms]:
        """Those of `binding`, once each."""
        return list({link.terms.id: link.terms for link in self.binding}.values())

    @property
    def ancestors(self) -> list[str]:
        return list(dict.fromkeys(link.dataset for link in self.lineage if link.dataset != self.ref))

    @property
    def made(self) -> Made | None:
        return self.holding.made if self.holding else None

    @property
    def is_unstated_output(self) -> bool:
        """Whether a run made it from inputs that are not all known."""
        own = (link.terms.id for link in self.lineage if link.dataset == self.ref)
        return bool(self.made) and "unstated" in own

    @property
    def superseded(self) -> bool:
        return bool(self.made and self.made.superseded_by)

    @property
    def name(self) -> str:
        return self.recipe.name

    @property
    def ref(self) -> str:
        return self.recipe.ref

    @property
    def unambiguous_name(self) -> str:
        """For a command that a message suggests, which must not act on another version."""
        return self.ref if self.has_other_versions else self.name

    @property
    def names(self) -> dict[str, Any]:
        return {"name": self.name, "version": self.recipe.version, "unambiguous_name": self.unambiguous_name}

    @property
    def restricted(self) -> bool:
        return is_restricted(self.lineage) or is_restricted(self.binding)

    @property
    def shipped(self) -> bool:
        return shipped_catalog().recipes.get(self.ref) == self.recipe

    @property
    def has_usual_part(self) -> bool:
        """Whether all that a plain fetch takes is held."""
        held, default = self.holding, set(self.recipe.default_include)
        if held is None or not held.complete:
            return False
        return not held.include or (bool(default) and default.issubset(held.include))

    @property
    def names_are_sensitive(self) -> bool:
        """Whether its file names could identify patients. Those that a recipe spells out cannot."""
        return self.restricted and not self.shipped and not self.recipe.official.named_files

    @property
    def folder(self) -> Path:
        return Path(self.holding.folder) if self.holding and self.holding.folder else self.managed

    def held_facts(self, *fields: str) -> dict[str, Any]:
        """These fields of its holding, for a result. Each is None where nothing is held."""
        return {name: getattr(self.holding, name) if self.holding else None for name in fields}

    def locate(self, file: FileRecord) -> str:
        """Text rather than a Path, which costs more to make than a small file does to hash."""
        if file.location is not None and self.holding:
            return f"{self.holding.folder}{os.sep}{file.location}"
        return f"{self.managed}{os.sep}{file.path}"

    @property
    def links_are_public(self) -> bool:
        """Whether a link that lets anyone download it, as a Drive id does, may be shown and published."""
        return self.shipped or not self.restricted

    def in_recipe_order(self, tables: list[TableRecord]) -> list[TableRecord]:
        order = {table.name: place for place, table in enumerate(self.recipe.all_tables)}
        return sorted(tables, key=lambda one: (one.build is not None, order.get(one.name, -1), one.name))

    def source(self, source_id: str | None) -> SourceSpec:
        if source_id is None:
            return self.recipe.official
        sources, wanted = self.recipe.sources, source_id.lower()
        found = [s for s in sources if s.id.lower() == wanted] or [s for s in sources if s.kind == wanted]
        if not found:
            hint = suggest(source_id, (source.id for source in sources))
            raise UsageError(f"{self.name} has no source called {source_id!r}.{hint}")
        return found[0]
