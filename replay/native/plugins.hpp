// The libraries named by --plugin, and the deck lines that run them. A deck can only choose among these by name.
#pragma once

#include "machine.hpp"
#include "motifdeck_plugin.h"
#include "together.hpp"

namespace motifdeck {

class Plugins {
public:
    // Collective over the launch. Throws SharedError.
    explicit Plugins(const Seat &seat);

    // These throw Error.
    void set_up();
    void run(uint32_t line);
    void clean_up();

private:
    // It stays loaded until the process ends, as MPI may hold its callbacks.
    struct Library {
        std::string name;
        decltype(&motifdeck_setup) setup;
        decltype(&motifdeck_run) run;
        decltype(&motifdeck_cleanup) cleanup;
    };
    struct Use {
        Library library;
        bool here = true;
        std::vector<std::string> words;
        OwnedComm comm;
        // Copies for the library, which may change them.
        std::vector<std::string> arguments;
        std::vector<char *> argv;
        void *state = nullptr;
    };

    static Library load(const Arg &plugin);
    const Library &choose(const Statement &line) const;
    void find_uses(const std::vector<Statement> &body, int64_t rank, bool here);
    void check(int status, const char *function, uint32_t line) const;

    std::string deck_file_;
    std::vector<Library> libraries_;
    std::map<uint32_t, Use> uses_;
};

} // namespace motifdeck
