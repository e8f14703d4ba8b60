#include "io/lifecycle.hpp"

namespace motifdeck::pmpi {

void files_begin(Recorder & /*recorder*/) {}
void files_end(Recorder & /*recorder*/) {}

} // namespace motifdeck::pmpi
