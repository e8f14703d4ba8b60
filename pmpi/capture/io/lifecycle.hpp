// What the recorder tells the file wrappers. The first two run under its lock.
#pragma once

namespace motifdeck::pmpi {

class Recorder;

// Recording has begun: records what was done to files before MPI_Init.
void files_begin(Recorder &recorder);
// The process is ending: records what is still held back.
void files_end(Recorder &recorder);

// Counts another program that is about to run, whose files are not seen. It takes no lock.
void starting_program();

} // namespace motifdeck::pmpi
