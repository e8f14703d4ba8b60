# mpi4py loads MPI after the program has started, and receives objects through matched probes.
# needs: mpi4py
# ranks: 2
from mpi4py import MPI

world = MPI.COMM_WORLD
other = 1 - world.rank
request = world.isend({"from": world.rank}, other, tag=4)  # 0: send to=1 tag=4 request=0
assert world.recv() == {"from": other}  # 0: mprobe from=1 recv_tag=4 made=1
request.wait()  # 0: wait list=[0]
world.Bcast(bytearray(100), root=1)  # 0: bcast root=1 bytes=100
