file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(summary STATIC ${sources})
target_include_directories(summary PUBLIC ..)
target_link_libraries(summary PUBLIC deck tsl::robin_map)
