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
# A halo on a square grid, fitted to runs of 4, 9 and 16 ranks.
FITTED = """
[DECK] 2
[JOB_NAME] solver
[PARAMS] px,py=grid(ranks,2) width=log2(ranks) steps=500
[NOTE] ranks_per_gpu=2 nccl_traffic=1 mapped_bytes=1237 MPI_Secret=2 MPI_Iallreduce=3
[MEMORY] device
[FIT] checked=4,9,16 error=0.01*width axes_undecided=ranks>16 needs=square assumed=weak_scaling,even_grid
      messages=4000,12000,24000 bytes=4004000,12012000,24024000 collectives=80,285,640 compute=0.26s,0.115s,0.06s
[PROC] solve turns=1
  [MOTIF] allreduce bytes=8*px iterations=turns
[END]
[LOOP] steps
  [MOTIF] halo2d grid=px,py bytes=1001 gap=2ms/ranks
[END]
[CALL] solve turns=10*width
"""


def saved(folder, text, name="given.deck"):
    (folder / name).write_text(text)
    return folder / name


def altered(results, name, change):
    """A copy of a results file, after `change` has had its fields."""
    fields = json.loads(results.read_text())
    change(fields)
    return saved(results.parent, json.dumps(fields), name)
