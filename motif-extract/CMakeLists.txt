file(GLOB sources CONFIGURE_DEPENDS *.cpp recognise/*.cpp structure/*.cpp tidy/*.cpp values/*.cpp)
add_library(extract STATIC ${sources})
target_include_directories(extract PUBLIC .)
find_package(Threads REQUIRED)
target_link_libraries(extract PUBLIC deck Threads::Threads)

motifdeck_module(motifdeck_extract _core python/module.cpp)
target_link_libraries(motifdeck_extract_core PRIVATE extract)
