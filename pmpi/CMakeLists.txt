find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_path(UNWIND_INCLUDE_DIR libunwind.h REQUIRED)
find_library(UNWIND_LIBRARY unwind REQUIRED)
find_package(Threads REQUIRED)

# The format and its writer, without MPI.
add_library(trace STATIC trace/chunk.cpp trace/writer.cpp)
target_include_directories(trace PUBLIC . ${PROJECT_SOURCE_DIR}/replay PRIVATE ${ZSTD_INCLUDE_DIR})
target_link_libraries(trace PUBLIC ${ZSTD_LIBRARY} Threads::Threads)

file(GLOB sources CONFIGURE_DEPENDS record/*.cpp mpi/*.cpp io/*.cpp)
add_library(motifdeck SHARED ${sources})
target_include_directories(motifdeck PRIVATE ${UNWIND_INCLUDE_DIR})
# libunwind also defines C++'s unwinder; with libgcc_s ahead of it, the program keeps its own.
target_link_libraries(motifdeck PRIVATE trace MPI::MPI_CXX gcc_s ${UNWIND_LIBRARY} ${CMAKE_DL_LIBS})
# MPI must load with the library, for programs that load theirs late. The map hides all but the wrappers.
target_link_options(motifdeck PRIVATE LINKER:--no-as-needed LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(motifdeck PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)

if(SKBUILD)
  install(TARGETS motifdeck DESTINATION motifdeck)
  install(FILES forward.conf DESTINATION motifdeck)
  file(GLOB sources CONFIGURE_DEPENDS read/*.cpp)
  add_library(trace_reader STATIC ${sources})
  target_link_libraries(trace_reader PUBLIC trace deck)
endif()
