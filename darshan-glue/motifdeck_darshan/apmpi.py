"""Collective motifs from APMPI's counters, which hold sizes and counts but no peers, communicators or order."""

from dataclasses import dataclass

from motifdeck_darshan import sizes
from motifdeck_darshan.findings import Findings
from motifdeck_darshan.log import Log
from motifdeck_darshan.sizes import KIB, MIB, Runs
from motifdeck_darshan.statements import column, duration, op
from motifdeck_darshan.values import CALL_INDEX
from motifdeck_deck import Job, Kind, Statement

_BINS = ("0_256", "256_1K", "1K_8K", "8K_256K", "256K_1M", "1M_PLUS")
_BIN_EDGES = (256, KIB, 8 * KIB, 256 * KIB, MIB)
_ELEMENTS = {8: "", 4: "float32", 1: "int8"}
_MOVES = ("bcast", "gather", "gatherv", "scatter", "scatterv", "allgather", "allgatherv")
_REDUCTIONS = ("scan", "exscan", "reduce", "allreduce", "reduce_scatter")
# APMPI counts the bytes from all peers of these; a deck gives those of one.
_EXCHANGES = ("alltoall", "alltoallv", "alltoallw")
_SENDS = ("SEND", "SSEND", "RSEND", "BSEND", "ISEND", "ISSEND", "IRSEND", "IBSEND", "SENDRECV", "SENDRECV_REPLACE")
_ONE_SIDED = ("PUT", "GET", "ACCUMULATE", "GET_ACCUMULATE", "FETCH_AND_OP", "COMPARE_AND_SWAP")


@dataclass
class Collectives:
    sizes: dict[str, Runs]
    in_mpi_s: float
    """A typical rank's time in all MPI calls."""

    def statement(self, job: Job, compute_s: float) -> Statement:
        """One loop, with each routine's calls and the compute spread evenly over it."""
        rounds = max(map(sizes.count_of, self.sizes.values()))
        body = [op("compute", time=time)] if (time := duration(compute_s / rounds)) else []
        for name, runs in self.sizes.items():
            calls = sizes.count_of(runs)
            element = next(word for unit, word in _ELEMENTS.items() if all(size % unit == 0 for size, _ in runs))
            period = rounds // calls
            due = CALL_INDEX.joined("<", period * calls)
            due = (CALL_INDEX % period).joined("==", 0).joined("&&", due) if period > 1 else due
            body.append(
                op(
                    name,
                    Kind.MOTIF,
                    bytes=column(job, [(range(job.ranks), runs)]) if name != "barrier" else "",
                    type=element if name in _REDUCTIONS else "",
                    if_=due if calls < rounds else None,
                )
            )
        return Statement(Kind.LOOP, str(rounds), body=body)


def collectives_of(log: Log, volume: float, findings: Findings) -> Collectives | None:
    if log.apmpi is None or log.apmpi.empty:
        return None
    table = log.apmpi.clip(lower=0)

    def total(routines: tuple[str, ...], counter: str) -> int:
        return int(table[[f"MPI_{routine}_{counter}" for routine in routines]].to_numpy().sum())

    findings["p2p_messages"] = total(_SENDS, "CALL_COUNT")
    findings["p2p_bytes"] = total(_SENDS, "TOTAL_BYTES")
    findings["one_sided_calls"] = total(_ONE_SIDED, "CALL_COUNT")
    found: dict[str, Runs] = {}
    for name in ("barrier", *_MOVES, *_REDUCTIONS, *_EXCHANGES):
        runs: Runs = []
        for prefix in (f"MPI_{name.upper()}_", f"MPI_I{name.upper()}_"):
            own = table.filter(regex=f"^{prefix}(CALL|TOTAL|MSG)_")
            typical = own.sort_values(list(own.columns[:2])).iloc[len(own) // 2]
            bins = [int(typical.get(f"{prefix}MSG_SIZE_AGG_{size}", 0)) for size in _BINS]
            calls, moved = int(typical[f"{prefix}CALL_COUNT"]), int(typical.get(f"{prefix}TOTAL_BYTES", 0))
            # Keep whole elements, as the type decides what a reduction costs.
            unit = next((size for size in _ELEMENTS if moved % size == 0 and moved >= size * calls), 1)
            fitted = sizes.fit(calls, moved // unit, bins, [edge // unit for edge in _BIN_EDGES], [])
            runs += [(size * unit, times) for size, times in fitted]
        peers = log.ranks if name in _EXCHANGES else 1
        if runs:
            found[name] = sizes.largest_first((round(size / peers), max(1, round(n * volume))) for size, n in runs)
    findings["assumed_collectives"] = sum(map(sizes.count_of, found.values()))
    return Collectives(found, float(table["seconds"].median())) if found else None
