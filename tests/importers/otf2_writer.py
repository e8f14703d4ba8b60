"""Writes OTF2 archives for the tests, through the OTF2 library itself."""

import ctypes
import ctypes.util
from contextlib import contextmanager
from ctypes import CFUNCTYPE, byref, c_uint8, c_uint64, c_void_p

UNDEFINED = 2**32 - 1
WORLD = 0
BARRIER, BCAST, GATHER, GATHERV, SCATTER, SCATTERV, ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV = range(10)
ALLREDUCE, REDUCE, REDUCE_SCATTER, SCAN, EXSCAN, _, CREATE_HANDLE, DESTROY_HANDLE = range(11, 19)
POSIX, STDIO, MPIIO = range(3)
CHUNK_BYTES = 256 * 1024

_MPI = 4
_COMM_LOCATIONS, _COMM_GROUP, _COMM_SELF = 4, 5, 6
_library = ctypes.CDLL(ctypes.util.find_library("otf2") or ctypes.util.find_library("open-trace-format2"))
_always_flush = CFUNCTYPE(c_uint8)(lambda: 1)
_flush_callbacks = (c_void_p * 2)(ctypes.cast(_always_flush, c_void_p), None)


def _call(name, *arguments):
    """Every number travels as 64 bits, which suits any narrower parameter."""
    function = getattr(_library, f"OTF2_{name}")
    makes = name.endswith(("Writer", "_Open", "_New")) and "Close" not in name
    function.restype = c_uint64 if makes else ctypes.c_int
    result = function(*(c_uint64(value) if isinstance(value, int) else value for value in arguments))
    assert bool(result) == makes, f"{name} gave {result}"
    return result


def _array(values):
    return len(values), (c_uint64 * len(values))(*values)


class Thread:
    """`thread.MpiSend(to, comm, tag, bytes)` and so on, as OTF2 names its records. Each takes 1 us."""

    def __init__(self, archive, rank, location):
        self.archive, self.rank, self.location = archive, rank, location
        self.writer = _call("Archive_GetEvtWriter", archive.handle, location)
        self.now_us = 0
        self.events = 0

    def __getattr__(self, name):
        def record(*values, offset=None):
            attributes = 0
            if offset is not None:
                attributes = _call("AttributeList_New")
                _call("AttributeList_AddUint64", attributes, 0, offset)
            self.now_us += 1
            self.events += 1
            _call(f"EvtWriter_{name}", self.writer, attributes, self.now_us, *values)

        return record

    @contextmanager
    def inside(self, name):
        self.Enter(self.archive.region(name))
        yield
        self.Leave(self.archive.region(name))

    def call(self, name, *records):
        """A region that holds these records, each a name and its values."""
        with self.inside(name):
            for record, *values in records:
                getattr(self, record)(*values)

    def collective(self, name, op, sent, received, comm=WORLD, root=UNDEFINED):
        self.call(name, ("MpiCollectiveBegin",), ("MpiCollectiveEnd", op, comm, root, sent, received))


class Archive:
    def __init__(self, folder, ranks):
        self.anchor = folder / "traces.otf2"
        self.handle = _call("Archive_Open", bytes(folder), b"traces", 0, CHUNK_BYTES, CHUNK_BYTES, 1, 1)
        _call("Archive_SetFlushCallbacks", self.handle, byref(_flush_callbacks), 0)
        _call("Archive_SetSerialCollectiveCallbacks", self.handle)
        _call("Archive_OpenEvtFiles", self.handle)
        self.strings, self.regions, self.files = {}, {}, {}
        self.comms, self.io_handles = [], []
        self.comm(range(ranks))
        # Locations need not be numbered as ranks are.
        self.ranks = [Thread(self, rank, 10 * (ranks - rank)) for rank in range(ranks)]
        self.threads = list(self.ranks)
        for rank in self.ranks:
            rank.call("MPI_Init")

    def thread(self, rank):
        self.threads.append(Thread(self, rank, 1000 + len(self.threads)))
        return self.threads[-1]

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings))

    def region(self, name):
        return self.regions.setdefault(self.string(name), len(self.regions))

    def comm(self, *sides):
        """With no members, one that holds only its caller; with two sides, an inter-communicator."""
        self.comms.append(sides)
        return len(self.comms) - 1

    def io_handle(self, path, paradigm, comm=UNDEFINED, parent=UNDEFINED):
        file = self.files.setdefault(self.string(path), len(self.files))
        self.io_handles.append((file, paradigm, 0, comm, parent))
        return len(self.io_handles) - 1

    def close(self, finalize=True):
        for rank in self.ranks if finalize else []:
            rank.call("MPI_Finalize")
        _call("Archive_OpenDefFiles", self.handle)
        for thread in self.threads:
            _call("Archive_CloseEvtWriter", self.handle, thread.writer)
            _call("Archive_CloseDefWriter", self.handle, _call("Archive_GetDefWriter", self.handle, thread.location))
        self._define(_call("Archive_GetGlobalDefWriter", self.handle))
        _call("Archive_Close", self.handle)
        return self.anchor

    def _define(self, writer):
        def define(name, *values):
            _call(f"GlobalDefWriter_Write{name}", writer, *values)

        secret, offset, *paradigms = map(self.string, ["secret-name", "Offset", "POSIX", "ISOC", "MPI-IO"])
        define("ClockProperties", 10**6, 0, 10**9, 2**64 - 1)
        for text, ref in self.strings.items():
            define("String", ref, text.encode())
        define("Attribute", 0, offset, offset, 4)
        define("SystemTreeNode", 0, secret, secret, UNDEFINED)
        for rank in self.ranks:
            define("LocationGroup", rank.rank, secret, 1, 0, UNDEFINED)
        for thread in self.threads:
            define("Location", thread.location, secret, 1, thread.events, thread.rank)
        for name, ref in self.regions.items():
            define("Region", ref, name, name, name, 1, _MPI, 0, secret, 0, 0)
        define("Group", 0, secret, _COMM_LOCATIONS, _MPI, 0, *_array([rank.location for rank in self.ranks]))
        group = 0
        for ref, sides in enumerate(self.comms):
            for members in sides or [[]]:
                group += 1
                define("Group", group, secret, _COMM_GROUP if sides else _COMM_SELF, _MPI, 0, *_array(list(members)))
            if len(sides) == 2:
                define("InterComm", ref, secret, group - 1, group, WORLD, 0)
            else:
                define("Comm", ref, secret, group, UNDEFINED, 0)
        for ref, name in enumerate(paradigms):
            define("IoParadigm", ref, name, name, int(ref == MPIIO), 0, 0, 0, 0, 0)
        for name, ref in self.files.items():
            define("IoRegularFile", ref, name, 0)
        for ref, handle in enumerate(self.io_handles):
            define("IoHandle", ref, secret, *handle)
