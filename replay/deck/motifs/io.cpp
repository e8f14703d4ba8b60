// The read and write motifs, and StressBench's MPIIO line (docs/io.md).
#include "deck/base/error.hpp"
#include "deck/base/random.hpp"
#include "deck/motifs/families.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

namespace motifdeck {
namespace {

// What one line does to its file. Sizes are expressions.
struct FilePass {
    bool writes = true;
    bool collective = false;
    bool nonblocking = false;
    bool random = false;
    bool read_write = false;
    bool direct = false;
    int64_t block = 0;
    std::string api;
    std::string sync = "no";
    int64_t files = 1;
    int64_t segments = 1;
    std::string bytes;
    // These are empty unless the line gives them.
    std::string transfer;
    std::string offset;
    std::string stride;
    std::string truncate;
    std::string folder;
};

// The consecutive ranks that share one of the line's files.
struct FileSharers {
    int64_t file;
    int64_t first;
    int64_t count;
};

FileSharers file_sharers(int64_t rank, int64_t ranks, int64_t files) {
    const auto first_of = [&](int64_t file) { return (file * ranks + files - 1) / files; };
    const int64_t file = rank * files / ranks;
    return {file, first_of(file), first_of(file + 1) - first_of(file)};
}

std::string given_value(const MotifCall &call, std::string_view key) {
    return call.has(key) ? "(" + call.value(key) + ")" : "";
}

// A value that changes as the deck runs is only kept in range by the expansion.
void require_at_least(const MotifCall &call, std::string_view key, int64_t least) {
    try {
        if (!call.has(key) || call.integer(key) >= least) {
            return;
        }
    } catch (const Error &) {
        return;
    }
    call.fail(std::string(key) + " must be at least " + std::to_string(least));
}

// A path only names a file: the replay keeps every file in its own scratch folder.
std::string first_file_number(const MotifCall &call) {
    if (!call.has("path")) {
        return "(" + call.value("file") + ")";
    }
    const std::string path = std::filesystem::path(call.word("path")).lexically_normal();
    if (path.empty() || path == "." || path == ".." || path.rfind("../", 0) == 0) {
        call.fail("the file '" + call.word("path") + "' does not lie under --io-dir; give a name such as out.dat");
    }
    uint64_t hash = 0;
    for (const char letter : path) {
        hash = mix(hash, static_cast<unsigned char>(letter));
    }
    // Far above the numbers that decks use, with room for a file for each rank.
    constexpr uint64_t names = uint64_t{1} << 27U;
    return std::to_string((names + hash % names) << 24U);
}

// One rank's share of one segment: `length` bytes from `start`, or from where it stands if that is empty.
std::vector<Statement> segment_accesses(const FilePass &pass, const std::string &length, const std::string &start) {
    Statement access = op(std::string(pass.nonblocking ? "i" : "") + (pass.writes ? "write" : "read"));
    access.with("handle", 0).with("block", pass.block).with("stride", pass.block);
    if (pass.collective) {
        access.with("collective", "yes");
    }
    const std::string transfer = "max(1," + pass.transfer + ")";
    const std::string transfers = "ceil(" + length + "/" + transfer + ")";
    if (pass.transfer.empty()) {
        access.with("bytes", length);
        if (!start.empty()) {
            access.with("offset", start);
        }
    } else {
        const std::string done = (pass.random ? "permute(_t," + transfers + ",rank)" : "_t") + "*" + transfer;
        access.with("bytes", "min(" + transfer + "," + length + "-" + done + ")");
        if (!start.empty()) {
            access.with("offset", pass.random ? start + "+" + done : "if(_t==0," + start + ",none)");
        }
    }
    std::vector<Statement> body = {access};
    if (pass.nonblocking) {
        body.push_back(op("wait"));
    }
    if (pass.sync == "each") {
        body.push_back(op("sync").with("handle", 0));
    }
    return pass.transfer.empty() ? body : std::vector<Statement>{loop(transfers, "_t", body)};
}

// In each segment the sharers' blocks follow one another in rank order, as in IOR.
std::vector<Statement> file_accesses(const FilePass &pass, int64_t place, int64_t sharers) {
    const std::string offset = pass.offset.empty() ? "0" : pass.offset;
    const bool in_order = sharers == 1 && pass.offset.empty() && pass.stride.empty() && !pass.random;
    if (pass.segments == 1) {
        const std::string start = offset + "+" + std::to_string(place) + "*" + pass.bytes;
        return segment_accesses(pass, pass.bytes, in_order ? "" : start);
    }
    const std::string segments = std::to_string(pass.segments);
    const std::string block = "ceil(" + pass.bytes + "/" + segments + ")";
    const std::string stride = pass.stride.empty() ? std::to_string(sharers) + "*" + block : pass.stride;
    const std::string length = "max(0,min(" + block + "," + pass.bytes + "-_s*" + block + "))";
    const std::string start = offset + "+_s*" + stride + "+" + std::to_string(place) + "*" + block;
    return {loop(segments, "_s", segment_accesses(pass, length, in_order ? "" : start))};
}

std::vector<Statement> expand_file_pass(const MotifCall &call, const FilePass &pass) {
    const bool parallel = pass.api == "mpiio" || pass.api == "hdf5";
    if (pass.collective && !parallel) {
        call.fail("only api=mpiio and api=hdf5 have collective calls");
    }
    const FileSharers sharers = file_sharers(call.rank(), call.ranks(), pass.files);
    Statement open = op("open");
    open.with("file", first_file_number(call) + "+" + std::to_string(sharers.file)).with("new", 0);
    open.with("api", pass.api).with("access", pass.read_write ? "readwrite" : (pass.writes ? "write" : "read"));
    if (parallel && (pass.direct || pass.sync == "open" || pass.sync == "open_data")) {
        call.fail("direct=yes, sync=open and sync=open_data are for api=posix and api=stdio");
    }
    if (!pass.folder.empty()) {
        open.with("folder", pass.folder);
    }
    for (const auto &[key, wanted] :
         {std::pair{"direct", pass.direct}, {"sync", pass.sync == "open"}, {"dsync", pass.sync == "open_data"}}) {
        if (wanted) {
            open.with(key, "yes");
        }
    }
    if (pass.writes) {
        // Ranks open a shared file at different times, so one could empty it behind another.
        const bool fresh = !parallel && sharers.count == 1 && pass.offset.empty();
        open.with("create", "yes").with("truncate", pass.truncate.empty() ? (fresh ? "yes" : "no") : pass.truncate);
    }
    std::vector<Statement> body;
    const bool own_comm = parallel && pass.files > 1;
    if (own_comm) {
        const std::string last = sharers.count > 1 ? "-" + std::to_string(sharers.first + sharers.count - 1) : "";
        body.push_back(op("comm_group").with("new", 1).with("members", std::to_string(sharers.first) + last));
        open.with("comm", 1);
    }
    body.push_back(open);
    // A table or a distribution must give one value for the whole line.
    FilePass named = pass;
    std::vector<Arg> values;
    for (const auto &[name, value] : {std::pair{"_bytes", &named.bytes},
                                      {"_transfer", &named.transfer},
                                      {"_offset", &named.offset},
                                      {"_stride", &named.stride}}) {
        if (!value->empty()) {
            values.push_back({name, std::exchange(*value, name)});
        }
    }
    std::vector<Statement> accesses = file_accesses(named, call.rank() - sharers.first, sharers.count);
    for (const Arg &value : values) {
        accesses = {let(value.key, value.value, std::move(accesses))};
    }
    body.push_back(accesses.front());
    if (pass.sync == "yes") {
        body.push_back(op("sync").with("handle", 0));
    }
    body.push_back(op("close").with("handle", 0));
    if (own_comm) {
        body.push_back(op("comm_free").with("comm", 1));
    }
    return body;
}

template <bool writes>
std::vector<Statement> expand_read_or_write(const MotifCall &call) {
    FilePass pass;
    pass.writes = writes;
    pass.api = call.word("api");
    pass.read_write = call.has("access");
    pass.direct = call.word("direct") == "yes";
    pass.folder = given_value(call, "folder");
    pass.block = call.integer("block");
    pass.collective = call.word("collective") == "yes";
    pass.random = call.word("order") == "random";
    pass.bytes = "round(" + call.value("bytes") + ")";
    pass.transfer = call.has("transfer") ? "round" + given_value(call, "transfer") : "";
    pass.offset = given_value(call, "offset");
    pass.stride = given_value(call, "stride");
    pass.segments = library::bounded(call, "segments", 1);
    for (const auto &[key, least] : {std::pair{"bytes", 0}, {"transfer", 1}, {"offset", 0}, {"stride", 0}}) {
        require_at_least(call, key, least);
    }
    if constexpr (writes) {
        pass.sync = call.word("sync");
        pass.truncate = call.has("truncate") ? call.word("truncate") : "";
    }
    if (call.has("files") && call.has("layout")) {
        call.fail("give either layout or files, not both");
    }
    pass.files = call.word("layout") == "shared" ? 1 : call.ranks();
    if (call.has("files")) {
        pass.files = std::min(pass.files, library::bounded(call, "files", 1));
    }
    return expand_file_pass(call, pass);
}

std::vector<Statement> expand_stressbench_mpiio(const MotifCall &call) {
    require_at_least(call, "bytes", 0);
    require_at_least(call, "transfer_kib", 1);
    const std::string name = call.word("call");
    const auto says = [&](const char *part) { return name.find(part) != std::string::npos; };
    FilePass pass;
    pass.api = "mpiio";
    pass.writes = says("write");
    pass.collective = says("_all");
    pass.nonblocking = says("file_i");
    pass.bytes = "round(" + call.value("bytes") + ")";
    pass.transfer = call.has("transfer_kib") ? "round(1024*" + given_value(call, "transfer_kib") + ")" : "";
    return expand_file_pass(call, pass);
}

} // namespace

std::vector<Motif> io_motifs() {
    const MotifKey path = {"path", Meaning::text, "", {}, 'f'};
    const std::vector<MotifKey> read_keys = {
        {"bytes", Meaning::size, "1MiB"},
        {"transfer", Meaning::size, ""},
        {"api", Meaning::word, "posix", {"posix", "stdio", "mpiio", "hdf5"}},
        {"layout", Meaning::word, "per_rank", {"per_rank", "shared"}},
        {"files", Meaning::count, ""},
        {"collective", Meaning::word, "no", {"no", "yes"}},
        {"segments", Meaning::count, "1"},
        {"access", Meaning::word, "", {"readwrite"}},
        {"block", Meaning::size, "0"},
        {"stride", Meaning::size, ""},
        {"offset", Meaning::number, ""},
        {"order", Meaning::word, "sequential", {"sequential", "random"}},
        {"direct", Meaning::word, "no", {"no", "yes"}},
        {"file", Meaning::number, "0"},
        {"folder", Meaning::number, ""},
        path,
    };
    std::vector<MotifKey> write_keys = read_keys;
    write_keys.push_back({"sync", Meaning::word, "no", {"no", "yes", "each", "open", "open_data"}});
    write_keys.push_back({"truncate", Meaning::word, "", {"no", "yes"}});
    const std::vector<std::string_view> calls = {
        "mpi_file_write",  "mpi_file_write_all",  "mpi_file_write_at",  "mpi_file_write_at_all",
        "mpi_file_iwrite", "mpi_file_iwrite_all", "mpi_file_iwrite_at", "mpi_file_iwrite_at_all",
        "mpi_file_read",   "mpi_file_read_all",   "mpi_file_read_at",   "mpi_file_read_at_all",
        "mpi_file_iread",  "mpi_file_iread_all",  "mpi_file_iread_at",  "mpi_file_iread_at_all",
    };
    return {
        {"read", read_keys, expand_read_or_write<false>},
        {"write", write_keys, expand_read_or_write<true>},
        {"mpiio",
         {{"bytes", Meaning::size, "1MiB", {}, 's'},
          {"transfer_kib", Meaning::size, "", {}, 'm'},
          {"call", Meaning::word, "mpi_file_write_all", calls, 'n'},
          {"file", Meaning::number, "0"},
          path},
         expand_stressbench_mpiio},
    };
}

} // namespace motifdeck
