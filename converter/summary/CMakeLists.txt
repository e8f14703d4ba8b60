motifdeck_module(motifdeck _summary columns.cpp module.cpp tally.cpp)
