# Builds motifdeck-replay with only make and an MPI C++ compiler.
#   make MPICXX=CC                                  another compiler wrapper
#   make HDF5_FLAGS="-I/opt/hdf5/include" HDF5_LIBS="-L/opt/hdf5/lib -lhdf5"    with parallel HDF5

MPICXX ?= mpicxx
CXXFLAGS ?= -O2

FLAGS := -std=c++17 -pthread -I. -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX $(if $(HDF5_LIBS),-DMOTIFDECK_HDF5) $(HDF5_FLAGS)
FOLDERS := $(sort $(patsubst %/,%,$(filter-out deck/python/,$(dir $(wildcard */*.cpp */*/*.cpp)))))
OBJECTS := together.o $(FOLDERS:=.o)
HEADERS := $(wildcard *.h *.hpp $(FOLDERS:=/*.hpp))

# GCC 8 keeps std::filesystem in a library of its own.
FILESYSTEM = $(shell $(MPICXX) $(CXXFLAGS) -include cstddef -x c++ -dM -E /dev/null | sed -n 's/.* _GLIBCXX_RELEASE 8$$/-lstdc++fs/p')

motifdeck-replay: $(OBJECTS)
	$(MPICXX) $(CXXFLAGS) -pthread $(LDFLAGS) $^ -o $@ $(HDF5_LIBS) $(FILESYSTEM) -ldl -lrt

together.o: together.cpp $(HEADERS)
	$(MPICXX) $(FLAGS) $(CXXFLAGS) -c $< -o $@

# A folder's sources compile as one, which is several times faster.
sources = $(sort $(wildcard $*/*.cpp))
.SECONDEXPANSION:
$(FOLDERS:=.o): %.o: $$(sources) $(HEADERS)
	$(MPICXX) $(FLAGS) $(CXXFLAGS) $(addprefix -include ,$(filter-out $<,$(sources))) -c $< -o $@

.PHONY: clean
clean:
	$(RM) motifdeck-replay $(OBJECTS)
