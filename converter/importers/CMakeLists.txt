# OTF2 is optional. Where it is found, linking the target OTF2::otf2 also defines MOTIFDECK_OTF2.
find_program(OTF2_CONFIG otf2-config)
if(OTF2_CONFIG)
  cmake_path(GET OTF2_CONFIG PARENT_PATH otf2_bin)
  cmake_path(GET otf2_bin PARENT_PATH otf2_prefix)
endif()
find_path(OTF2_INCLUDE_DIR otf2/otf2.h HINTS ${otf2_prefix}/include)
find_library(OTF2_LIBRARY NAMES otf2 open-trace-format2 HINTS ${otf2_prefix}/lib ${otf2_prefix}/lib64)
if(OTF2_INCLUDE_DIR AND OTF2_LIBRARY)
  file(STRINGS ${OTF2_INCLUDE_DIR}/otf2/OTF2_GeneralDefinitions.h otf2_3 REGEX "define OTF2_VERSION_MAJOR +3")
endif()
if(otf2_3)
  add_library(OTF2::otf2 UNKNOWN IMPORTED GLOBAL)
  set_target_properties(OTF2::otf2 PROPERTIES
    IMPORTED_LOCATION ${OTF2_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${OTF2_INCLUDE_DIR}
    INTERFACE_COMPILE_DEFINITIONS MOTIFDECK_OTF2)
else()
  message(STATUS "OTF2 3 was not found: building without OTF2 import and export")
endif()


file(GLOB sources CONFIGURE_DEPENDS *.cpp darshan/*.cpp dumpi/*.cpp)
add_library(importers STATIC ${sources})
target_include_directories(importers PUBLIC ${PROJECT_SOURCE_DIR}/converter ${PROJECT_SOURCE_DIR}/pmpi)
target_link_libraries(importers PUBLIC deck tsl::robin_map)
if(TARGET OTF2::otf2)
  file(GLOB sources CONFIGURE_DEPENDS otf2/*.cpp)
  target_sources(importers PRIVATE ${sources})
  target_link_libraries(importers PUBLIC OTF2::otf2)
endif()
