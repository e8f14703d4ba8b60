"""Writes DUMPI files for the tests, one call at a time."""

import struct
from collections import Counter

MAGIC = b"\xff\xaa\xddDUMPI"
NULL, WORLD, SELF = 1, 2, 3
BYTE, INT, DOUBLE, DOUBLE_INT = 5, 9, 14, 23
SUM, MAXLOC = 3, 12
ANY = -1

# Each function's id and arguments: struct's letters, capitals for arrays of them, t for text and S for statuses.
FUNCTIONS = {
    "send": (0, "ihiih"),
    "recv": (1, "ihiihS"),
    "ssend": (4, "ihiih"),
    "isend": (8, "ihiihi"),
    "irecv": (12, "ihiihi"),
    "wait": (13, "iS"),
    "test": (14, "iiS"),
    "request_free": (15, "i"),
    "waitany": (16, "iIiS"),
    "waitall": (18, "iIS"),
    "testsome": (21, "iIiIS"),
    "iprobe": (22, "iihiS"),
    "cancel": (24, "i"),
    "send_init": (26, "ihiihi"),
    "recv_init": (30, "ihiihi"),
    "startall": (32, "iI"),
    "sendrecv": (33, "ihiiihiihS"),
    "contiguous": (35, "ihh"),
    "vector": (36, "iiihh"),
    "indexed": (38, "iIIhh"),
    "barrier": (52, "h"),
    "bcast": (53, "ihih"),
    "gatherv_root": (55, "iiihihIIh"),
    "gatherv": (55, "iiihihh"),
    "alltoallv": (61, "iIIhIIhh"),
    "allreduce": (65, "ihbh"),
    "comm_group": (72, "hh"),
    "group_incl": (76, "hiIh"),
    "group_excl": (77, "hiIh"),
    "comm_size": (81, "hi"),
    "comm_rank": (82, "hi"),
    "comm_dup": (84, "hh"),
    "comm_create": (85, "hhh"),
    "comm_split": (86, "hiih"),
    "comm_free": (87, "h"),
    "intercomm_create": (91, "hihiih"),
    "intercomm_merge": (92, "hih"),
    "cart_create": (99, "hiIIih"),
    "cart_sub": (111, "ihIh"),
    "init": (124, "i"),
    "finalize": (125, ""),
    "put": (143, "ihiiihh"),
    "darray": (217, "iiiIBIIbhh"),
    "struct": (222, "iIIHh"),
    "subarray": (223, "iIIIbhh"),
    "file_open": (230, "htbhh"),
    "file_close": (231, "h"),
    "file_set_view": (240, "hqhhth"),
    "file_write_at_all": (245, "hqihS"),
    "file_read": (248, "hihS"),
}


def _argument(kind, value):
    if kind == "t":
        return struct.pack(">i", len(value)) + value.encode()
    if kind == "S":
        statuses = [struct.pack(">iiBBi", 0, source, cancelled, 0, tag) for source, tag, cancelled in value]
        return struct.pack(">i", len(value)) + b"".join(statuses)
    if kind.isupper():
        return struct.pack(f">i{len(value)}{kind.lower()}", len(value), *value)
    return struct.pack(f">{kind}", value)


class Rank:
    """`rank.send(count, type, to, tag, comm)` and so on. A call takes 1 us, 2 us after the last unless `at_us` says."""

    def __init__(self, start_us=0):
        self.records = []
        self.counts = Counter()
        self.ignored = Counter()
        self.type_sizes = []
        self.now_us = start_us
        self.init(0)

    def __getattr__(self, name):
        function, kinds = FUNCTIONS[name]

        def call(*values, at_us=None, thread=0):
            start = self.now_us + 2 if at_us is None else at_us
            self.now_us = start + 1
            times = b"".join(struct.pack(">HI", us // 10**6 % 65536, us % 10**6 * 1000) for us in (start, start + 1))
            # A status that is left out is an ignored one.
            values = [*values, []][: len(kinds)]
            arguments = b"".join(_argument(kind, value) for kind, value in zip(kinds, values, strict=True))
            self.records.append(struct.pack(">HBH", function, 0x4F, thread) + bytes(12) + times + arguments)
            self.counts[function] += 1

        return call

    def encoded(self, version=13):
        parts = [MAGIC, bytes(8) + b"".join(self.records) + struct.pack(">H", 293)]
        parts.append(struct.pack(">BBBQ", version, 0, 0, 0) + b"\0\x0bsecret-host\0\x0bsecret-user" + bytes(8))
        counts = [
            counter[function] for counter in (self.counts + self.ignored, self.ignored) for function in range(291)
        ]
        parts += [struct.pack(">Q582I", 0xF007FEE7, *counts), _argument("I", self.type_sizes)]
        body, header, footer, types = (sum(map(len, parts[:k])) for k in range(1, 5))
        return b"".join(parts) + MAGIC + struct.pack(">7Q", types, 0, 0, header, body, footer, 0)


def write(folder, ranks, finalize=True, version=13):
    folder.mkdir(exist_ok=True)
    (folder / "run.meta").write_text(f"numprocs={len(ranks)}\nfileprefix=run\n")
    for number, rank in enumerate(ranks):
        if finalize:
            rank.finalize()
        (folder / f"run-{number:04}.bin").write_bytes(rank.encoded(version))
    return folder
