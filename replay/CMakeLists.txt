# The Makefile beside this file builds the same program without CMake.
file(GLOB sources CONFIGURE_DEPENDS *.cpp io/*.cpp native/*.cpp player/*.cpp workload/*.cpp)
add_executable(motifdeck-replay ${sources})
find_package(Threads REQUIRED)
target_link_libraries(motifdeck-replay PRIVATE deck MPI::MPI_CXX Threads::Threads ${CMAKE_DL_LIBS} rt)

# Parallel HDF5 is of use only if it was built on the same MPI as we are.
set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 QUIET COMPONENTS C)
if(HDF5_FOUND AND HDF5_IS_PARALLEL)
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_INCLUDES ${HDF5_C_INCLUDE_DIRS})
  set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_CXX ${HDF5_C_LIBRARIES})
  set(CMAKE_REQUIRED_QUIET ON)
  check_cxx_source_compiles("#include <hdf5.h>
    int main() { return H5Pset_fapl_mpio(0, MPI_COMM_WORLD, MPI_INFO_NULL); }" hdf5_links)
  list(GET HDF5_C_LIBRARIES 0 hdf5_library)
  file(STRINGS ${hdf5_library} hdf5_open_mpi LIMIT_COUNT 1 REGEX "^ompi_mpi_")
  check_cxx_source_compiles("#include <mpi.h>
    int main() { return OPEN_MPI; }" is_open_mpi)
  if(hdf5_links AND ((hdf5_open_mpi AND is_open_mpi) OR (NOT hdf5_open_mpi AND NOT is_open_mpi)))
    target_compile_definitions(motifdeck-replay PRIVATE MOTIFDECK_HDF5)
    target_include_directories(motifdeck-replay SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS})
    target_link_libraries(motifdeck-replay PRIVATE ${HDF5_C_LIBRARIES})
  endif()
endif()

if(SKBUILD)
  install(TARGETS motifdeck-replay DESTINATION ${SKBUILD_SCRIPTS_DIR})
  # `bundle` and `predict` build from these.
  install(DIRECTORY ./ DESTINATION motifdeck/engine FILES_MATCHING
    PATTERN *.cpp PATTERN *.hpp PATTERN *.h PATTERN Makefile PATTERN python EXCLUDE)
endif()
