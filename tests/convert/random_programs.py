"""Random MPI programs. Each part is a function that adds its calls, for all ranks, to a Script."""

from itertools import count

from convert.scripted_runs import Script

ROOTED = ("bcast", "reduce", "gather")


class RandomProgram:
    def __init__(self, random):
        self.random = random
        self.n = random.choice([1, 2, 2, 3, 4, 4, 5, 6, 9, 12])
        self.script = Script(self.n, sites=random.random() < 0.7)
        self.sites = count(1, 8)
        scale = random.choice([0, 50, 100_000])
        self.script.gap = lambda rank, site: random.randint(0, scale * (site % 3) * (1 + rank % 2))

    def run(self):
        self.block(0)(0)
        self.script.everyone(next(self.sites), "barrier")
        self.script.everyone(next(self.sites), "compute")
        return self.script.source()

    def sizes(self, unit=1):
        """A source of sizes: fixed, drifting, or anything."""
        base = self.random.choice([0, 1, 3, 100, 127, 5000])
        spread = self.random.choice([0, 0, base // 10, 2 * base + 3])
        return lambda: unit * (base + self.random.randint(0, spread))

    def block(self, depth):
        plain = [self.exchange, self.exchange, self.pair, self.sendrecv, self.collective, self.vector, self.groups]
        plain += [self.neighbours, self.file, self.window, self.odd_requests]
        nested = [self.loop, self.loop, self.loop, self.every, self.sometimes] * 2 * (depth < 3)
        parts = [self.random.choice(plain + nested)(next(self.sites), depth) for _ in range(self.random.randint(1, 4))]
        return lambda i: [part(i) for part in parts]

    def loop(self, site, depth):
        body = self.block(depth + 1)
        most = self.random.randint(1, [24, 6, 3][depth])
        least = self.random.choice([most, most, 0])
        return lambda _: [body(i) for i in range(self.random.randint(least, most))]

    def every(self, site, depth):
        interval, taken = self.random.randint(2, 6), self.block(depth + 1)
        otherwise = self.block(3) if self.random.random() < 0.4 else lambda i: None
        return lambda i: taken(i) if i % interval == 1 else otherwise(i)

    def sometimes(self, site, depth):
        body = self.block(depth + 1)
        return lambda i: self.random.random() < 0.5 and body(i)

    def exchange(self, site, depth):
        """To both sides of a ring or a line, with the receives perhaps in the other order."""
        script, size = self.script, self.sizes(8)
        periodic, crossed, in_turn, moving = (self.random.random() < 0.5 for _ in range(4))

        def part(i):
            steps = (1 + i * moving, -1)
            sizes = {(rank, side): size() for rank in script.ranks for side in (0, 1)}
            for rank in script.ranks:
                requests = []
                for side in (1, 0) if crossed else (0, 1):
                    if periodic or rank - steps[side] in script.ranks:
                        source = (rank - steps[side]) % self.n
                        fields = {"source": source, "recv_tag": side, "recv_bytes": sizes[source, side]}
                        requests.append(script.start(rank, site, "recv", **fields))
                for side in (0, 1):
                    if periodic or rank + steps[side] in script.ranks:
                        fields = {"to": (rank + steps[side]) % self.n, "tag": side, "bytes": sizes[rank, side]}
                        requests.append(script.start(rank, site + 1, "send", **fields))
                if in_turn:
                    for request in self.random.sample(requests, len(requests)):
                        script.wait(rank, site + 2, [request])
                elif requests:
                    script.wait(rank, site + 2, requests)

        return part

    def pair(self, site, depth):
        script, size = self.script, self.sizes()
        fixed = self.random.random() < 0.6 and self.n > 1 and self.random.sample(script.ranks, 2)
        style, mode = self.random.randrange(3), self.random.choice(["standard", "synchronous"])

        def part(i):
            if self.n == 1:
                return
            (src, dst), sent = fixed or self.random.sample(script.ranks, 2), size()
            script.call(src, site, "send", to=dst, tag=i, bytes=sent, mode=mode)
            if style == 2:
                message = script.take(dst, "request")
                script.call(dst, site + 1, "mprobe", source=src, recv_tag=i, recv_bytes=sent, made=message)
                script.call(dst, site + 2, "mrecv", handle=script.release(dst, "request", message))
                return
            if style == 1:
                script.call(dst, site + 1, "probe", source=src, recv_tag=i)
            script.call(dst, site + 2, "recv", source=src, recv_tag=i, recv_bytes=sent)

        return part

    def sendrecv(self, site, depth):
        script, size, periodic = self.script, self.sizes(4), self.random.random() < 0.5

        def part(i):
            sizes = [size() for _ in script.ranks]
            for rank in script.ranks:
                fields = {"to": (rank + 1) % self.n, "bytes": sizes[rank]} if periodic or rank < self.n - 1 else {}
                if periodic or rank > 0:
                    fields |= {"source": (rank - 1) % self.n, "recv_bytes": sizes[rank - 1]}
                if fields:
                    script.call(rank, site, "sendrecv", **fields)

        return part

    def collective(self, site, depth):
        script, size = self.script, self.sizes(8)
        op = self.random.choice(["bcast", "reduce", "allreduce", "scan", "gather", "allgather", "alltoall"])
        words = {"type": "int32", "reduce": "max"} if "reduce" in op and self.random.random() < 0.5 else {}
        moving, blocking = self.random.random() < 0.3, self.random.random() < 0.8

        def part(i):
            fields = words | {"bytes": size()} | ({"root": i * moving % self.n} if op in ROOTED else {})
            for rank in script.ranks:
                if blocking:
                    script.call(rank, site, op, **fields)
                else:
                    script.wait(rank, site + 1, [script.start(rank, site, op, **fields)])

        return part

    def vector(self, site, depth):
        size, op = self.sizes(8), self.vector_op()
        return lambda i: self.vector_call(site, op, size, dict.fromkeys(self.script.ranks, 0))

    def vector_op(self):
        return self.random.choice(["gatherv", "scatterv", "allgatherv", "reduce_scatter", "alltoallv"])

    def vector_call(self, site, op, size, comms):
        """`comms` has each member's slot, in the group's order."""
        sizes = {(a, b): size() for a in comms for b in comms}
        root = max(comms)
        for rank, comm in comms.items():
            out, into = [sizes[rank, peer] for peer in comms], [sizes[peer, rank] for peer in comms]
            fields = {
                "gatherv": {"root": root, "bytes": sizes[rank, root], "recv_list": into * (rank == root)},
                "scatterv": {"root": root, "recv_bytes": sizes[root, rank], "list": out * (rank == root)},
                "alltoallv": {"list": out, "recv_list": into},
            }.get(op, {"bytes": sizes[rank, root], "recv_list": [sizes[peer, root] for peer in comms]})
            self.script.call(rank, site, op, comm=comm, **fields)

    def groups(self, site, depth):
        """A split that may leave ranks out and may change each time, and a collective on each group."""
        script, size, op = self.script, self.sizes(8), self.vector_op()
        colours = [self.random.choice([rank % 2, rank // 2, None]) for rank in script.ranks]
        colours = colours if self.random.random() < 0.5 else [rank % 2 for rank in script.ranks]
        changing = self.random.random() < 0.3

        def part(i):
            if changing:
                self.random.shuffle(colours)
            for colour in sorted(set(colours), key=str):
                members = [rank for rank in script.ranks if colours[rank] == colour]
                if colour is None:
                    for rank in members:
                        script.call(rank, site, "comm_split")
                    continue
                comms = {rank: script.take(rank, "comm") for rank in members}
                for rank, comm in comms.items():
                    script.call(rank, site, "comm_split", made=comm, list=members)
                    script.call(rank, site + 1, "bcast", comm=comm, root=members[0], bytes=4)
                self.vector_call(site + 2, op, size, comms)
                for rank, comm in comms.items():
                    script.call(rank, site + 3, "comm_free", comm=script.release(rank, "comm", comm))

        return part

    def neighbours(self, site, depth):
        script, size, by_owner = self.script, self.sizes(8), self.random.random() < 0.5

        def part(i):
            sizes = [size() for _ in script.ranks]
            for rank in script.ranks:
                comm = script.take(rank, "comm")
                peers = [peer for peer in (rank - 1, rank + 1) if peer in script.ranks]
                script.call(rank, site, "comm_graph", made=comm, list=peers, recv_list=peers)
                fields = {"bytes": sizes[rank]} if by_owner else {"list": [sizes[rank]] * len(peers)}
                op = "neighbor_allgatherv" if by_owner else "neighbor_alltoallv"
                script.call(rank, site + 1, op, comm=comm, recv_list=[sizes[peer] for peer in peers], **fields)
                script.call(rank, site + 2, "comm_free", comm=script.release(rank, "comm", comm))

        return part

    def file(self, site, depth):
        script, size = self.script, self.sizes()
        writers = self.random.choice([script.ranks, [0], script.ranks[::2]])
        placed, writes = self.random.random() < 0.5, self.random.randint(1, 5)

        def part(i):
            for rank in writers:
                fields = {"file": 1000 * site + 20 * i + rank, "access": "write", "create": True}
                script.call(rank, site, "open", made=0, **fields)
                for k in range(writes):
                    offset = {"offset": 4096 * (k * self.n + rank)} if placed else {}
                    script.call(rank, site + 1, "write", handle=0, bytes=size(), **offset)
                script.call(rank, site + 2, "close", handle=0)

        return part

    def window(self, site, depth):
        script, size = self.script, self.sizes(8)

        def part(i):
            script.everyone(site, "win_create", made=0, bytes=1 << 20)
            script.everyone(site + 1, "fence", handle=0)
            for rank in script.ranks:
                script.call(rank, site + 2, "put", handle=0, to=(rank + i) % self.n, offset=8 * rank, bytes=size())
            script.everyone(site + 3, "fence", handle=0)
            script.everyone(site + 4, "win_free", handle=0)

        return part

    def odd_requests(self, site, depth):
        """A receive that is cancelled, and a send whose request is freed."""
        script = self.script

        def part(i):
            for rank in script.ranks:
                after, before = (rank + 1) % self.n, (rank - 1) % self.n
                spare = script.start(rank, site, "recv", source=after, cancelled=True)
                send = script.start(rank, site + 1, "send", to=after, bytes=16)
                script.call(rank, site + 2, "request_free", handle=script.release(rank, "request", send))
                script.call(rank, site + 3, "recv", source=before, recv_bytes=16)
                script.call(rank, site + 4, "cancel", handle=spare)
                script.wait(rank, site + 5, [spare])

        return part
