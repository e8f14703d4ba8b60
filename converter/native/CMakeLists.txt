file(GLOB sources CONFIGURE_DEPENDS *.cpp)
pybind11_add_module(motifdeck_native NO_EXTRAS ${sources})
target_link_libraries(motifdeck_native PRIVATE deck extract importers summary trace_reader writers)
install(TARGETS motifdeck_native DESTINATION .)
