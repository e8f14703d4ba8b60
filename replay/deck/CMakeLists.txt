file(GLOB sources CONFIGURE_DEPENDS *.cpp */*.cpp)
add_library(deck STATIC ${sources})
target_include_directories(deck PUBLIC ${PROJECT_SOURCE_DIR}/replay)
