#include "io/scratch.hpp"

#include "deck/syntax/deck.hpp"
#include "together.hpp"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/stat.h>

namespace motifdeck::io {
namespace {

namespace fs = std::filesystem;

std::string room_text(double bytes) {
    const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < std::size(units); ++unit) {
        bytes /= 1024;
    }
    char text[64];
    std::snprintf(text, sizeof text, "%.1f %s", bytes, units[unit]);
    return text;
}

Error unusable_io_dir(const std::string &io_dir) {
    return Error{"cannot make a scratch folder in " + io_dir + ": " + std::strerror(errno) +
                 "; give --io-dir a folder that you may write to"};
}

void check_paths_in(const std::vector<Statement> &body, const std::string &file, const fs::path &io_dir) {
    for (const Statement &statement : body) {
        check_paths_in(statement.body, file, io_dir);
        check_paths_in(statement.otherwise, file, io_dir);
        const std::string *given = statement.kind == Kind::motif ? statement.find("path") : nullptr;
        if (given == nullptr || statement.head == "plugin") {
            continue;
        }
        const bool quoted = given->size() > 1 && given->front() == '"';
        const std::string name = quoted ? given->substr(1, given->size() - 2) : *given;
        std::error_code fault;
        const fs::path inside = fs::weakly_canonical(io_dir / name, fault).lexically_relative(io_dir);
        if (inside.empty() || inside == "." || *inside.begin() == "..") {
            throw Error(file, statement.line,
                        "the file '" + name + "' does not lie under --io-dir (" + io_dir.string() +
                            "); give a name such as out.dat, or another --io-dir");
        }
    }
}

} // namespace

Scratch::Folder::~Folder() {
    if (removes) {
        std::error_code ignored;
        fs::remove_all(path, ignored);
    }
}

Scratch::Scratch(MPI_Comm launch, const FileOptions &options, double room_bytes) : keep_(options.keep_files) {
    const bool first = rank_in(launch) == 0;
    together(launch, [&] {
        if (first) {
            folder_.path = fs::absolute(fs::path(options.io_dir) / (std::string(scratch_prefix) + "XXXXXX"));
            if (mkdtemp(folder_.path.data()) == nullptr) {
                throw unusable_io_dir(options.io_dir);
            }
            folder_.removes = true;
        }
    });
    broadcast(folder_.path, 0, launch);
    // A rank that can make the folder again has a disk of its own node's.
    together(launch, [&] {
        if (!first) {
            folder_.removes = mkdir(folder_.path.c_str(), S_IRWXU) == 0;
            if (!folder_.removes && errno != EEXIST) {
                throw unusable_io_dir(options.io_dir);
            }
        }
    });
    int node_local = !first && folder_.removes ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &node_local, 1, MPI_INT, MPI_MAX, launch);
    OwnedComm node;
    if (node_local != 0) {
        MPI_Comm_split_type(launch, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, node.place());
    }
    MPI_Allreduce(MPI_IN_PLACE, &room_bytes, 1, MPI_DOUBLE, MPI_SUM, node_local != 0 ? MPI_Comm(node) : launch);
    together(launch, [&] {
        const double free_bytes = folder_.removes ? static_cast<double>(fs::space(folder_.path).available) : room_bytes;
        if (room_bytes > free_bytes) {
            throw Error("the deck's files need " + room_text(room_bytes) + ", and " + options.io_dir + " has " +
                        room_text(free_bytes) + " free; choose another --io-dir, or a deck with less I/O");
        }
    });
    folder_.removes = folder_.removes && !keep_;
}

void Scratch::abandon() const noexcept {
    // Once it has another name, no rank can put more files in it.
    const std::string doomed = folder_.path + ".failed";
    if (!keep_) {
        std::error_code ignored;
        fs::rename(folder_.path, doomed, ignored);
        // A rank that fails at the same moment may be removing the same entries.
        for (int tries = 0; tries < 100 && fs::exists(doomed, ignored); ++tries) {
            fs::remove_all(doomed, ignored);
        }
    }
}

} // namespace motifdeck::io

void motifdeck::check_file_paths(const Deck &deck, const FileOptions &options) {
    std::error_code fault;
    const auto io_dir = std::filesystem::weakly_canonical(std::filesystem::absolute(options.io_dir, fault), fault);
    for (const Job &job : deck.jobs) {
        io::check_paths_in(job.body, deck.file, io_dir);
    }
}
