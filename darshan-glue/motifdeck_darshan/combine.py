"""One job's logs as one. Without MPI, Darshan writes a log for each process; here each becomes a rank."""

import filecmp
from itertools import combinations, groupby

import numpy as np
import pandas as pd

from motifdeck_darshan.log import Heat, Log
from motifdeck_deck import Error


def combine(logs: list[Log]) -> Log:
    """Ranks are in order of start, and times count from the first start. Record ids are hashes of paths, so agree."""
    if len(logs) == 1:
        return logs[0]
    logs = sorted(logs, key=lambda log: (log.start_s, log.seconds, log.path.name))
    for log in logs:
        if log.ranks > 1:
            raise Error(
                f"{log.path} is a whole job of {log.ranks} ranks, and only logs of one process each combine; "
                "convert it alone, and join the decks with `motifdeck mix`"
            )
    for _, together in groupby(logs, lambda log: (log.start_s, log.seconds)):
        for one, other in combinations(together, 2):
            if filecmp.cmp(one.path, other.path, shallow=False):
                raise Error(f"{one.path} and {other.path} are the same log; give it once")
    first = logs[0]
    job = Log(first.path, min(log.version for log in logs), ranks=len(logs), start_s=first.start_s, processes=len(logs))
    tables: dict[str, list[pd.DataFrame]] = {}
    for rank, log in enumerate(logs):
        late_s = log.start_s - job.start_s
        job.seconds = max(job.seconds, late_s + log.seconds)
        job.job_ids |= log.job_ids
        job.names |= log.names
        for names, more in ((job.modules, log.modules), (job.partial, log.partial), (job.unreadable, log.unreadable)):
            names += [name for name in more if name not in names]
        for module, table in log.counters.items():
            # A time of 0 means never.
            times = {name: table[name] + late_s * (table[name] > 0) for name in table if "TIMESTAMP" in str(name)}
            tables.setdefault(module, []).append(table.assign(rank=rank, **{str(k): v for k, v in times.items()}))
        for file, by_rank in log.dxt.items():
            own = job.dxt.setdefault(file, {})[rank] = {
                way: part.copy() for way, part in next(iter(by_rank.values())).items()
            }
            for segments in own.values():
                segments["start"] += late_s
                segments["end"] += late_s
    job.counters = {module: pd.concat(parts, ignore_index=True) for module, parts in tables.items()}
    for key in {key for log in logs for key in log.heat}:
        job.heat[key] = _summed([(log.start_s - job.start_s, log.heat[key]) for log in logs if key in log.heat])
    return job


def _summed(maps: list[tuple[float, Heat]]) -> Heat:
    """In the widest of their bins. Each has the time when it began."""
    # Darshan's narrowest bin is 0.1 s. A bin is widened so that processes far apart in time need no more than this.
    most_bins = 1 << 16
    bin_s = max(0.1, *(heat.bin_s for _, heat in maps), *(late_s / most_bins for late_s, _ in maps))
    bins = [((late_s + np.arange(len(heat.bytes)) * max(0, heat.bin_s)) / bin_s).astype(int) for late_s, heat in maps]
    moved = np.bincount(np.concatenate(bins), np.concatenate([heat.bytes for _, heat in maps]))
    return Heat(bin_s, moved.astype(np.int64))
