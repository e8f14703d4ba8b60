"""Takes every word of its author out of a deck: each word that stays is the language's own, or is made here.

The parser has checked every word, phrase and function against the language, in every branch. What is left to replace
is names in formulas, labels and free text, and each key's meaning says which it holds.
"""

import posixpath
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

from motifdeck.deck_values import HEAD, Definitions, Value, arguments, parsed, values
from motifdeck.notes import OTHER_CALLS, note_number, own_notes
from motifdeck_deck import Deck, Error, Form, Formula, Job, Kind, Meaning, is_reserved_name, walk

# These say nothing of a program, and keep a fitted deck's --set readable.
NEUTRAL_NAMES = ("n", "nx", "ny", "nz", "px", "py", "pz", "pw", "steps")


@dataclass
class Renaming:
    """The owner's key: for each kind of name, what each one became."""

    names: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    dropped: list[str] = field(default_factory=list)
    hdf5_lines: int = 0

    def new(self, kind: str, old: str) -> str:
        known = self.names[kind]
        if old not in known:
            known[old] = old if kind == "param" and old in NEUTRAL_NAMES else f"{kind}{len(known) + 1}"
        return known[old]


def _names_index(value: Value) -> bool:
    return value.statement is not None and value.statement.kind == Kind.LOOP and value.meaning == Meaning.LABEL


class _JobSanitiser:
    def __init__(self, job: Job, file: str, renaming: Renaming) -> None:
        self.job, self.file, self.renaming = job, file, renaming
        self.new_names: dict[str, str] = {}
        self.renamed = cache(lambda text: str(parsed(text).rewritten(self._renamed_part)))

    def run(self, keep_hdf5: bool) -> None:
        job = self.job
        self._drop_uncalled()
        self._drop_unused()
        self._drop_notes()
        for statement in job.walk():
            if statement.kind in (Kind.OP, Kind.MOTIF) and statement.head == "plugin":
                raise Error(f"{self.file}:{statement.line}: a bundle cannot carry a plugin; take this line out")
        all_values = list(values(job))
        declared = [("param", name) for names in job.params for name in names.split(",")]
        declared += [("table", name.lower()) for name in job.tables]
        declared += [("index", value.text.lower()) for value in all_values if _names_index(value)]
        declared += [("arg", name) for statement in job.body for name in arguments(statement)]
        for kind, name in declared:
            if name not in self.new_names and not is_reserved_name(name):
                self.new_names[name] = self.renaming.new(kind, name)
        for value in all_values:
            value.text = self._clean(value)
            if (value.meaning, value.text) == (Meaning.WORD, "hdf5") and not keep_hdf5:
                value.text = "mpiio"
                self.renaming.hdf5_lines += 1
        for statement in job.walk():
            if named := arguments(statement):
                statement.args = {self.new_names[k] if k in named else k: v for k, v in statement.args.items()}
        job.name = self.renaming.new("job", job.name)
        job.memory = job.memory.lower()
        job.params = {self.renamed(names): text for names, text in job.params.items()}
        job.tables = {self.new_names[name.lower()]: rows for name, rows in job.tables.items()}

    def _dropped(self, kind: str, names: list[str]) -> None:
        self.renaming.dropped += [f"{kind} {name} of {self.job.name}" for name in names]

    def _drop_uncalled(self) -> None:
        """A procedure stands before its calls, so one pass from the end finds all that can run."""
        called, kept = set(), []
        for top in reversed(self.job.body):
            if top.kind == Kind.PROC and top.head not in called:
                self._dropped("procedure", [top.head])
            else:
                kept.append(top)
                called |= {statement.head for statement in walk([top]) if statement.kind == Kind.CALL}
        self.job.body = kept[::-1]

    def _drop_unused(self) -> None:
        job = self.job
        all_values = list(values(job))
        users = [value for value in all_values if value.holder is not job.params]
        used = {name for procedure, name in Definitions(all_values).behind(users) if not procedure}
        params = {names: text for names, text in job.params.items() if used & set(names.split(","))}
        tables = {name: rows for name, rows in job.tables.items() if name.lower() in used}
        self._dropped("param", [names for names in job.params if names not in params])
        self._dropped("table", [name for name in job.tables if name not in tables])
        job.params, job.tables = params, tables

    def _drop_notes(self) -> None:
        """Of MPI calls whose names may be anyone's word, only the number stays."""
        notes, own = self.job.notes, own_notes(self.job.notes)
        calls = [name for name in notes if name.startswith("mpi_") and name not in own]
        self._dropped("note", [name for name in notes if name not in own])
        self.job.notes = {name: text for name, text in notes.items() if name in own}
        if calls:
            total = sum(note_number(notes.get(name, "0")) for name in (*calls, OTHER_CALLS))
            self.job.notes[OTHER_CALLS] = f"{total:.17g}"

    def _clean(self, value: Value) -> str:
        if value.meaning.is_formula or _names_index(value):
            return self.renamed(value.text)
        bare = value.text.strip('"')
        if value.meaning == Meaning.TEXT:
            return self.renaming.new("file", posixpath.normpath(bare))
        if value.meaning == Meaning.LABEL:
            assert value.statement is not None
            kind = "label" if value.key != HEAD else "phase" if value.statement.kind == Kind.PHASE else "proc"
            return self.renaming.new(kind, bare.lower())
        return bare.lower() if value.meaning == Meaning.WORD else value.text.lower()

    def _renamed_part(self, part: Formula) -> Formula:
        if part.form != Form.NAME or is_reserved_name(part.text):
            return part
        if part.text not in self.new_names:
            raise Error(f"{self.file}: '{part.text}' is no parameter, table or loop index; take it out")
        return part._replace(text=self.new_names[part.text])


def sanitise(deck: Deck, file: str, keep_hdf5: bool) -> Renaming:
    """Change a parsed deck in place. Parsing has already dropped its comments."""
    renaming = Renaming()
    for job in deck.jobs:
        _JobSanitiser(job, file, renaming).run(keep_hdf5)
    return renaming
