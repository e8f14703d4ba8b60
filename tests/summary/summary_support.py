"""Decks and results for the tests of info, compare, report and bundle."""

import json

# On N ranks: 50 messages of 8000 bytes from each rank to the next, 5 allreduces, 1 MiB written by each rank.
RING = """
[PARAMS] n=1000 steps=50
[LOOP] steps
  [OP] irecv from=(rank-1)%ranks bytes=8*n
  [OP] isend to=(rank+1)%ranks bytes=8*n
  [OP] wait
  [MOTIF] compute time=20us
  [EVERY] 10
    [MOTIF] allreduce bytes=8
  [END]
[END]
[MOTIF] write bytes=1MiB transfer=256KiB
"""


def saved(folder, text, name="given.deck"):
    (folder / name).write_text(text)
    return folder / name


def altered(results, name, change):
    """A copy of a results file, after `change` has had its fields."""
    fields = json.loads(results.read_text())
    change(fields)
    return saved(results.parent, json.dumps(fields), name)
