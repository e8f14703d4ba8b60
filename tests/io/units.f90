! Fortran units, formatted and not, and MPI-IO through the Fortran bindings.
program units
  use mpi
  implicit none
  integer :: rank, fault, k, file
  integer(kind=mpi_offset_kind) :: offset
  real(8) :: field(5000) = 1
  character(len=16) :: name

  call mpi_init(fault)
  call mpi_comm_rank(mpi_comm_world, rank, fault)
  write (name, '(a,i0)') 'unit', rank
  open (10, file=trim(name)//'.txt', status='replace')
  do k = 1, 1000
    write (10, '(i9)') k
  end do
  close (10)
  open (11, file=name, form='unformatted', access='stream', status='replace')
  write (11) field
  rewind (11)
  read (11) field
  close (11)
  call mpi_file_open(mpi_comm_world, 'all', mpi_mode_wronly + mpi_mode_create, mpi_info_null, file, fault)
  offset = 800*rank
  call mpi_file_write_at_all(file, offset, field, 100, mpi_double_precision, mpi_status_ignore, fault)
  call mpi_file_close(file, fault)
  call mpi_finalize(fault)
end program
