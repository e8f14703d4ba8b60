"""Takes every word of its author out of a deck: each word that stays is the language's own, or is made here."""

import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass, field

from motifdeck.bundling.values import TOKEN, Value, names_behind, names_in, values
from motifdeck.runs import RECORDING_NOTES
from motifdeck_deck import Deck, Error, Job, Kind

BUILT_IN_NAMES = {"i", "rank", "ranks", "src", "dst", "yes", "no", "none"}
# These say nothing of a program, and keep a fitted deck's --set readable.
NEUTRAL_NAMES = {"n", "nx", "ny", "nz", "px", "py", "pz", "pw", "steps"}
# What motifs take in keys of free text, such as calls=irecv+send+wait and neighbors=-x,+x. The parser leaves such
# text to the motif, which never sees it on a line that does not run.
MOTIF_WORD = re.compile(
    r"counts|evenodd|i?send|i?recv|sendrecv|wait(_recvs?|_sends?)?|contiguous|strided|irregular|faces|edges|all|[xyzw]{1,4}"
)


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


class _JobSanitiser:
    def __init__(self, job: Job, file: str, renaming: Renaming) -> None:
        self.job, self.file, self.renaming = job, file, renaming
        self.new_names: dict[str, str] = {}

    def run(self, keep_hdf5: bool) -> None:
        job = self.job
        for statement in job.walk():
            if statement.kind in (Kind.OP, Kind.MOTIF) and statement.head == "plugin":
                raise Error(f"{self.file}:{statement.line}: a bundle cannot carry a plugin; take this line out")
        self._drop_unused()
        declared = [("param", name) for names in job.params for name in names.split(",")]
        declared += [("table", name) for name in job.tables]
        declared += [("index", value.text) for value in values(job) if value.kind == "index"]
        for kind, name in declared:
            self.new_names.setdefault(name.lower(), self.renaming.new(kind, name.lower()))
        job.name = self.renaming.new("job", job.name)
        job.params = {self._expression(k, job.line): self._expression(v, job.line) for k, v in job.params.items()}
        job.tables = {self.new_names[name.lower()]: rows for name, rows in job.tables.items()}
        for value in values(job):
            value.write(self._clean(value))
            if value.key == "api" and value.text == "hdf5" and not keep_hdf5:
                value.write("mpiio")
                self.renaming.hdf5_lines += 1

    def _drop_unused(self) -> None:
        job = self.job
        used = names_behind((value.text for value in values(job) if value.kind == "value"), job)
        params = {names: text for names, text in job.params.items() if used & set(names.split(","))}
        tables = {name: rows for name, rows in job.tables.items() if name.lower() in used}
        notes = {name: text for name, text in job.notes.items() if name in RECORDING_NOTES}
        for kind, before, after in (
            ("param", job.params, params),
            ("table", job.tables, tables),
            ("note", job.notes, notes),
        ):
            self.renaming.dropped += [f"{kind} {name} of {job.name}" for name in before if name not in after]
        job.params, job.tables, job.notes = params, tables, notes

    def _clean(self, value: Value) -> str:
        bare = value.text.strip('"')
        if value.kind == "word":
            return bare.lower()
        if value.key == "path":
            return self.renaming.new("file", posixpath.normpath(bare))
        if value.kind == "text":
            if strange := sorted(word for word in names_in(bare) if not MOTIF_WORD.fullmatch(word)):
                raise Error(
                    f"{self.file}:{value.statement.line}: {value.key} does not take '{strange[0]}'; take it out"
                )
            return value.text.lower()
        if value.kind == "label":
            return self.renaming.new("label" if value.key else "phase", bare.lower())
        return self._expression(value.text, value.statement.line)

    def _expression(self, text: str, line: int) -> str:
        def renamed(token: re.Match[str]) -> str:
            name = (token["name"] or "").lower()
            # The parser has refused any function that the language lacks.
            if name and text.startswith("(", token.end()):
                return name
            if name and name not in self.new_names and name not in BUILT_IN_NAMES:
                raise Error(f"{self.file}:{line}: '{name}' is no parameter, table or loop index; take it out")
            return self.new_names.get(name, name) or token[0]

        return TOKEN.sub(renamed, text)


def sanitise(deck: Deck, file: str, keep_hdf5: bool) -> Renaming:
    """Change a parsed deck in place. Parsing has already dropped its comments."""
    renaming = Renaming()
    for job in deck.jobs:
        _JobSanitiser(job, file, renaming).run(keep_hdf5)
    return renaming
