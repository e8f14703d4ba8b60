file(GLOB sources CONFIGURE_DEPENDS lower/*.cpp)
add_library(lowering STATIC ${sources})
target_include_directories(lowering PUBLIC . ..)
target_link_libraries(lowering PUBLIC deck)

file(GLOB sources CONFIGURE_DEPENDS write/*.cpp)
add_library(writers STATIC ${sources})
target_link_libraries(writers PUBLIC lowering $<TARGET_NAME_IF_EXISTS:OTF2::otf2>)

# An export for SST builds these where it runs, against that machine's SST.
install(DIRECTORY lower sst DESTINATION motifdeck/exporters)
install(FILES ../spool_file.hpp DESTINATION motifdeck/exporters/sst)

# SimGrid is optional.
find_program(SMPIRUN smpirun)
if(SMPIRUN)
  cmake_path(GET SMPIRUN PARENT_PATH simgrid_bin)
  find_path(SIMGRID_INCLUDE_DIR smpi/smpi.h HINTS ${simgrid_bin}/../include)
  find_library(SIMGRID_LIBRARY simgrid HINTS ${simgrid_bin}/../lib ${simgrid_bin}/../lib64)
endif()
if(SIMGRID_INCLUDE_DIR AND SIMGRID_LIBRARY)
  add_library(simulation MODULE predict/simulation.cpp)
  target_include_directories(simulation SYSTEM PRIVATE ${SIMGRID_INCLUDE_DIR})
  target_link_libraries(simulation PRIVATE lowering ${SIMGRID_LIBRARY})
  install(TARGETS simulation DESTINATION motifdeck)
else()
  message(STATUS "SimGrid was not found: building without motifdeck predict")
endif()
