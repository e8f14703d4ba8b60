"""Writes small Darshan logs (format 3.41), so that tests and benchmarks need no sample files."""

import bz2
import struct
import zlib
from collections import Counter, defaultdict

import numpy as np
from darshan.backend import cffi_backend as backend

# Each module's place in the header, and its version.
MODULES = {
    "POSIX": (1, 4),
    "MPI-IO": (2, 3),
    "STDIO": (9, 2),
    "DXT_POSIX": (10, 1),
    "DXT_MPIIO": (11, 2),
    "APMPI": (14, 1),
    "HEATMAP": (15, 1),
}
BINS = ("0_100", "100_1K", "1K_10K", "10K_100K", "100K_1M", "1M_4M", "4M_10M", "10M_100M", "100M_1G", "1G_PLUS")
EDGES = (100, 1 << 10, 10 << 10, 100 << 10, 1 << 20, 4 << 20, 10 << 20, 100 << 20, 1 << 30)
SECRET = "s3cretproject"


class LogWriter:
    def __init__(self, ranks, seconds=1, start_s=1000):
        self.ranks, self.seconds, self.start_s = ranks, seconds, start_s
        self.ids, self.records, self.partial = {}, defaultdict(list), []

    def _base(self, name, rank):
        name = name if name.startswith(("<", "heatmap:")) else f"/scratch/{SECRET}/{name}"
        return struct.pack(
            "<Qq", self.ids.setdefault(name, (1 << 63) + zlib.crc32(name.encode()) * 7919 + len(name)), rank
        )

    def record(self, module, name, rank, **values):
        """Counters go without the module's prefix."""
        prefix = module.replace("-", "") + "_"
        integers = [values.pop(key.removeprefix(prefix), 0) for key in backend.counter_names(module)]
        reals = [values.pop(key.removeprefix(prefix), 0) for key in backend.fcounter_names(module)]
        assert not values
        self.records[module].append(
            self._base(name, rank) + np.array(integers, "<i8").tobytes() + np.array(reals, "<f8").tobytes()
        )

    def accesses(self, name, rank, writes=(), reads=(), module="POSIX", collective=False, dxt=False, **values):
        """The counters, and perhaps the trace, of one rank's accesses: rows of offset, bytes, start and end."""
        counters, common = Counter(), Counter()
        counters["OPENS" if module == "POSIX" else "COLL_OPENS" if collective else "INDEP_OPENS"] = 1
        lists = [np.array(rows, float).reshape(-1, 4) for rows in (writes, reads)]
        for rows, way, done in zip(lists, ("WRITE", "READ"), ("WRITTEN", "READ"), strict=True):
            if len(rows) == 0:
                continue
            offsets, sizes = rows[:, 0].astype(int), rows[:, 1].astype(int)
            kind = "" if module == "POSIX" else "COLL_" if collective else "INDEP_"
            counters[f"{kind}{way}S"], counters[f"BYTES_{done}"] = len(rows), sizes.sum()
            counters[f"F_{way}_START_TIMESTAMP"], counters[f"F_{way}_END_TIMESTAMP"] = rows[0, 2], rows[-1, 3]
            counters[f"F_{way}_TIME"] = (rows[:, 3] - rows[:, 2]).sum()
            for size, count in zip(*np.unique(sizes, return_counts=True), strict=True):
                counters[f"SIZE_{way}_{'AGG_' * (module != 'POSIX')}{BINS[np.searchsorted(EDGES, size)]}"] += count
                common[size] += count
            if module == "POSIX":
                gaps = offsets[1:] - (offsets + sizes)[:-1]
                counters[f"MAX_BYTE_{done}"] = (offsets + sizes).max() - 1
                counters[f"CONSEC_{way}S"], counters[f"SEQ_{way}S"] = (gaps == 0).sum(), (gaps >= 0).sum()
                counters["STRIDE1_STRIDE"] = gaps.max(initial=0)
        for k, (size, count) in enumerate(common.most_common(4), 1):
            counters[f"ACCESS{k}_ACCESS"], counters[f"ACCESS{k}_COUNT"] = size, count
        counters["F_OPEN_START_TIMESTAMP"] = min(rows[0, 2] for rows in lists if len(rows))
        self.record(module, name, rank, **dict(counters) | values)
        if dxt:
            segments = np.rec.fromarrays(np.concatenate(lists).T, "<i8,<i8,<f8,<f8")
            head = struct.pack("<q64sqq", 0, SECRET.encode(), *map(len, lists))
            self.records[f"DXT_{module.replace('-', '')}"].append(self._base(name, rank) + head + segments.tobytes())

    def heat(self, interface, bin_s, writes):
        bins = np.array([*writes, *[0] * len(writes)], "<i8").tobytes()
        head = struct.pack("<dq16x", bin_s, len(writes))
        self.records["HEATMAP"].append(self._base(f"heatmap:{interface}", 0) + head + bins)

    def apmpi(self, in_mpi_s, **values):
        """The same counters for every rank."""
        counters = np.array([values.get(key.removeprefix("MPI_"), 0) for key in backend.counter_names("APMPI")], "<i8")
        times = np.array([*[0] * 238, in_mpi_s, 0], "<f8")
        self.records["APMPI"].append(self._base("APMPI-HEADER", 0) + struct.pack("<qIxxxxdd", 280520118345, 0, 0, 0))
        for rank in range(self.ranks):
            self.records["APMPI"].append(self._base("APMPI", rank) + counters.tobytes() + times.tobytes() + bytes(128))

    def write(self, path, bzip2=False):
        compress = bz2.compress if bzip2 else zlib.compress
        start_s, end_s = self.start_s, self.start_s + self.seconds
        job = struct.pack("<7q1024s", 31337, start_s, 0, end_s, 0, self.ranks, 424242, b"lib_ver=3.5.0\n")
        parts = [compress(job + f"./{SECRET}\next4\t/scratch".encode())]
        maps, versions = [(0, 0)] * 65, [0] * 64
        names = [struct.pack("<Q", number) + name.encode() + b"\0" for name, number in self.ids.items()]
        for index, records in [(-1, names), *sorted((MODULES[name][0], data) for name, data in self.records.items())]:
            part = compress(b"".join(records), 1)
            maps[index + 1] = (1328 + sum(map(len, parts)), len(part))
            parts.append(part)
        for name in self.records:
            versions[MODULES[name][0]] = MODULES[name][1]
        partial = sum(1 << MODULES[name][0] for name in self.partial)
        head = struct.pack("<8sqqQ130Q64I", b"3.41", 6567223, bzip2, partial, *sum(maps, ()), *versions)
        path.write_bytes(head + b"".join(parts))
        return path


def in_turn(count, size, start=0, stride=None, at_s=0.1, every_s=0.001, takes_s=0.001):
    """Rows for `LogWriter.accesses`."""
    steps = np.arange(count)
    starts = at_s + steps * every_s
    return np.stack([start + steps * (stride or size), np.full(count, size), starts, starts + takes_s], axis=1)
