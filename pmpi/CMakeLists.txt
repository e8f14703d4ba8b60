find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)
find_package(Threads REQUIRED)

# The format and its writer, without MPI.
file(GLOB sources CONFIGURE_DEPENDS trace/*.cpp encode/*.cpp)
add_library(trace STATIC ${sources})
target_include_directories(trace PUBLIC . ${PROJECT_SOURCE_DIR}/replay PRIVATE ${ZSTD_INCLUDE_DIR})
target_link_libraries(trace PUBLIC Threads::Threads)

# The loader keeps one library of each name, so any that a preload needs would displace the program's own.
# This needs only libc: it finds MPI at run time, and hides its own copies of the rest.
file(GLOB sources CONFIGURE_DEPENDS capture/*.cpp capture/*/*.cpp)
add_library(motifdeck SHARED ${sources})
target_include_directories(motifdeck SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS} ${MPI_CXX_COMPILER_INCLUDE_DIRS})
target_compile_definitions(motifdeck PRIVATE ${MPI_CXX_COMPILE_DEFINITIONS})
target_link_libraries(motifdeck PRIVATE trace tsl::robin_map ${ZSTD_ARCHIVE} ${CMAKE_DL_LIBS})
target_link_options(motifdeck PRIVATE LINKER:-z,defs,--as-needed,--gc-sections,--exclude-libs,ALL
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Packing neighbouring stores into vectors makes these short paths longer.
foreach(target trace motifdeck)
  target_compile_options(${target} PRIVATE -fno-tree-slp-vectorize)
endforeach()
# The sanitizers' own libraries must see the same C++ library as the code that they check.
if(NOT MOTIFDECK_SANITIZE)
  target_link_options(motifdeck PRIVATE -static-libstdc++ -static-libgcc)
endif()
set_target_properties(motifdeck PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib INSTALL_RPATH_USE_LINK_PATH OFF)

if(SKBUILD)
  install(TARGETS motifdeck DESTINATION motifdeck)
  install(FILES forward.conf DESTINATION motifdeck)
  file(GLOB sources CONFIGURE_DEPENDS read/*.cpp)
  add_library(trace_reader STATIC ${sources})
  target_link_libraries(trace_reader PUBLIC trace deck ${ZSTD_LIBRARY})
endif()
