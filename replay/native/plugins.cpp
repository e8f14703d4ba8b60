#include "native/plugins.hpp"

#include "deck/base/text.hpp"
#include "workload/options.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <iterator>
#include <sstream>

namespace motifdeck {

Plugins::Library Plugins::load(const Arg &plugin) {
    // A bare file name means the current folder, as it does to every other option.
    void *handle = dlopen(std::filesystem::absolute(plugin.value).c_str(), RTLD_NOW);
    if (handle == nullptr) {
        throw Error(std::string("--plugin: ") + dlerror());
    }
    Library library{plugin.key, reinterpret_cast<decltype(&motifdeck_setup)>(dlsym(handle, "motifdeck_setup")),
                    reinterpret_cast<decltype(&motifdeck_run)>(dlsym(handle, "motifdeck_run")),
                    reinterpret_cast<decltype(&motifdeck_cleanup)>(dlsym(handle, "motifdeck_cleanup"))};
    if (library.run == nullptr) {
        throw Error("--plugin: " + plugin.value + " has no function motifdeck_run; see motifdeck_plugin.h");
    }
    return library;
}

Plugins::Plugins(const Seat &seat) : deck_file_(seat.deck.file) {
    together(seat.launch, [&] {
        for (const Arg &plugin : seat.options.plugins) {
            libraries_.push_back(load(plugin));
        }
        if (seat.job_index != none) {
            find_uses(seat.deck.jobs[seat.job_index].body, rank_in(seat.job), true);
        }
    });
    for (auto &[line, use] : uses_) {
        MPI_Comm_split(seat.job, use.here ? 0 : MPI_UNDEFINED, 0, use.comm.place());
    }
}

const Plugins::Library &Plugins::choose(const Statement &line) const {
    const std::string *given = line.find("library");
    if (given == nullptr && libraries_.size() > 1) {
        throw Error(deck_file_, line.line, "several plugins are loaded; choose one with library=NAME");
    }
    const std::string name = given != nullptr ? lower(unquoted(*given)) : "";
    for (const Library &library : libraries_) {
        if (given == nullptr || lower(library.name) == name) {
            return library;
        }
    }
    throw Error(deck_file_, line.line,
                "this line needs a plugin, and a deck cannot load code; if you trust it, add --plugin " +
                    (given != nullptr ? name + "=" : "") + "LIBRARY");
}

void Plugins::find_uses(const std::vector<Statement> &body, int64_t rank, bool here) {
    for (const Statement &statement : body) {
        const std::string *on = statement.kind == Kind::on ? &statement.head : statement.find("on");
        const bool chosen = on == nullptr || RankSet::parse(*on).contains(rank);
        find_uses(statement.body, rank, here && chosen);
        find_uses(statement.otherwise, rank, here && (statement.kind != Kind::on || !chosen));
        if ((statement.kind == Kind::op || statement.kind == Kind::motif) && statement.head == "plugin") {
            Use &use = uses_[statement.line];
            use.library = choose(statement);
            use.here = here && chosen;
            const std::string *args = statement.find("args");
            std::istringstream words(std::string(args != nullptr ? unquoted(*args) : ""));
            use.words = {use.library.name};
            use.words.insert(use.words.end(), std::istream_iterator<std::string>(words), {});
        }
    }
}

void Plugins::check(int status, const char *function, uint32_t line) const {
    if (status != 0) {
        throw Error(deck_file_, static_cast<int>(line),
                    "plugin " + uses_.at(line).library.name + " failed: " + function + " returned " +
                        std::to_string(status));
    }
}

void Plugins::set_up() {
    for (auto &[line, use] : uses_) {
        if (!use.here || use.library.setup == nullptr) {
            continue;
        }
        use.arguments = use.words;
        use.argv.clear();
        for (std::string &argument : use.arguments) {
            use.argv.push_back(argument.data());
        }
        use.argv.push_back(nullptr);
        check(use.library.setup(use.comm, static_cast<int>(use.arguments.size()), use.argv.data(), &use.state),
              "motifdeck_setup", line);
    }
}

void Plugins::run(uint32_t line) {
    const Use &use = uses_.at(line);
    check(use.library.run(use.comm, use.state), "motifdeck_run", line);
}

void Plugins::clean_up() {
    for (auto &[line, use] : uses_) {
        if (use.here && use.library.cleanup != nullptr) {
            check(use.library.cleanup(use.comm, use.state), "motifdeck_cleanup", line);
        }
        use.state = nullptr;
    }
}

} // namespace motifdeck
