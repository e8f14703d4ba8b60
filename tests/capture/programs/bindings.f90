! MPI's three Fortran bindings, with the in-place reductions and splits that other tracers broke.
! counters: no
! messages: 9
subroutine with_header(rank)
  implicit none
  include 'mpif.h'
  integer :: rank, comm, request, error
  double precision :: total(1), got(1)
  call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, comm, error) ! 0: comm_split made=1 list=[2,1,0]
  total = rank + 1
  ! 0: allreduce comm=1 bytes=8 in_place=True !type
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, comm, error)
  if (total(1) /= 6) error stop 1
  ! 0: recv from=2 recv_bytes=8
  call MPI_Irecv(got, 1, MPI_DOUBLE_PRECISION, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, request, error)
  call MPI_Send(total, 1, MPI_DOUBLE_PRECISION, mod(rank + 1, 3), 1, MPI_COMM_WORLD, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error) ! 0: wait list=[0]
  call MPI_Comm_free(comm, error)
end subroutine

subroutine with_module(rank)
  use mpi
  implicit none
  integer :: rank, error, best(2), got(2)
  best = [rank, rank]
  ! 0: allreduce bytes=8 type=int_int reduce=maxloc in_place=True
  call MPI_Allreduce(MPI_IN_PLACE, best, 1, MPI_2INTEGER, MPI_MAXLOC, MPI_COMM_WORLD, error)
  if (best(2) /= 2) error stop 2
  ! 0: sendrecv to=1 from=2 bytes=8
  call MPI_Sendrecv(best, 2, MPI_INTEGER, mod(rank + 1, 3), 2, got, 2, MPI_INTEGER, MPI_ANY_SOURCE, 2, &
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
end subroutine

program bindings
  use mpi_f08
  implicit none
  type(MPI_Comm) :: comm
  type(MPI_Request) :: requests(2)
  integer :: rank, level
  real, asynchronous :: total(2), got(2)
  call MPI_Init_thread(MPI_THREAD_SERIALIZED, level)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call with_header(rank)
  call with_module(rank)
  call MPI_Comm_split(MPI_COMM_WORLD, mod(rank, 2), 0, comm) ! 0: comm_split made=1 list=[0,2]
  total = 1
  call MPI_Allreduce(MPI_IN_PLACE, total, 2, MPI_REAL, MPI_SUM, comm) ! 0: allreduce type=float32 in_place=True
  if (total(2) /= 2 - mod(rank, 2)) error stop 3
  call MPI_Irecv(got, 2, MPI_REAL, MPI_ANY_SOURCE, 3, MPI_COMM_WORLD, requests(1))     ! 0: recv from=2 recv_tag=3
  call MPI_Isend(total, 2, MPI_REAL, mod(rank + 1, 3), 3, MPI_COMM_WORLD, requests(2)) ! 0: send to=1 request=1
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)                                   ! 0: wait list=[0,1]
  call MPI_Finalize()
end program
