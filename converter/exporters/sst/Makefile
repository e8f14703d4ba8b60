# Builds the libraries that SST loads to run this export. Ember installs no headers, so they need the source of the
# sst-elements that is installed.
#   make SST_ELEMENTS=/path/to/sst-elements     if that source has moved since it was built
#   make BUILD=/path/to/folder                  to share one build among the exports of one motifdeck

BUILD ?= build
CXXFLAGS ?= -O1
EMBER := $(if $(SST_ELEMENTS),$(SST_ELEMENTS)/src/sst/elements/ember,$(shell sst-config SST_ELEMENT_SOURCE ember))
ifeq ($(wildcard $(EMBER)/mpi/embermpigen.h),)
$(error the source of sst-elements is missing; set SST_ELEMENTS to its folder)
endif

COMPILE := $(shell sst-config --CXX) -std=c++17 -fPIC -I.
WITH_SST := $(shell sst-config --ELEMENT_CXXFLAGS) -w -I$(EMBER) -I$(EMBER)/.. -I$(EMBER)/../../..
LINK := $(shell sst-config --ELEMENT_LDFLAGS)
FOLDERS := $(sort $(patsubst %/,%,$(dir $(wildcard */*.cpp */*/*.cpp))))
OBJECTS := $(FOLDERS:%=$(BUILD)/%.o)

all: $(BUILD)/libmotifdeck.so $(BUILD)/libmotifdeck_routes.so

# Nothing depends on the sources' dates, which every export renews.
$(BUILD)/libmotifdeck.so: $(OBJECTS)
	$(COMPILE) $(WITH_SST) $(CXXFLAGS) motif.cpp $^ $(LINK) -o $@

# A macro in Merlin's header leaves the fat tree's virtual functions private.
$(BUILD)/libmotifdeck_routes.so:
	@mkdir -p $(@D)
	$(COMPILE) $(WITH_SST) $(CXXFLAGS) -fno-access-control routes.cpp $(LINK) -o $@

# A folder's sources compile as one, which is several times faster.
$(OBJECTS): $(BUILD)/%.o:
	@mkdir -p $(@D)
	$(COMPILE) $(CXXFLAGS) $(addprefix -include ,$(sort $(wildcard $*/*.cpp))) -x c++ -c /dev/null -o $@

.INTERMEDIATE: $(OBJECTS)
.PHONY: all
