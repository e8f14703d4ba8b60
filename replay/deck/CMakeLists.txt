file(GLOB sources CONFIGURE_DEPENDS *.cpp check/*.cpp motifs/*.cpp)
add_library(deck STATIC ${sources})
target_include_directories(deck PUBLIC ${PROJECT_SOURCE_DIR}/replay)

if(SKBUILD)
  motifdeck_module(motifdeck_deck _core python/module.cpp python/decks.cpp python/events.cpp)
endif()
