cmake_minimum_required(VERSION 3.20)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(motifdeck VERSION ${version} LANGUAGES C CXX)

option(MOTIFDECK_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
# Sources compiled in batches build, and lint, several times faster from scratch.
option(CMAKE_UNITY_BUILD "Compile each target's sources in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_FLAGS_RELEASE -O2)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
# An installed program must find the MPI that it was built against, as a module system may hide it.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
add_compile_options(-Wall -Wextra)
if(MOTIFDECK_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

if(DEFINED ENV{MPICXX})
  set(MPI_CXX_COMPILER $ENV{MPICXX} CACHE FILEPATH "The MPI compiler wrapper")
endif()
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

# A plain CMake build gives only the library and the replay program; pip adds the Python modules.
if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
endif()

# Makes the module PACKAGE.NAME, as target PACKAGE+NAME, from the sources that follow.
function(motifdeck_module package name)
  pybind11_add_module(${package}${name} NO_EXTRAS ${ARGN})
  set_target_properties(${package}${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(${package}${name} PRIVATE deck)
  install(TARGETS ${package}${name} DESTINATION ${package})
endfunction()

add_subdirectory(replay/deck)
add_subdirectory(replay)
add_subdirectory(pmpi)
if(SKBUILD)
  add_subdirectory(motif-extract)
  add_subdirectory(converter/importers)
  add_subdirectory(converter/exporters)
  add_subdirectory(converter/summary)
endif()
