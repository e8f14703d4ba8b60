// A libFuzzer target for the DUMPI reader; fuzz_dumpi.py builds and runs it. An input is the files of
// up to eight ranks with "RANK" between them. One that does not start as a file does is taken as just
// the records, so that changing its length does not spoil an index.
#include "deck/base/error.hpp"
#include "importers/dumpi/dumpi.hpp"

#include <cstdlib>

namespace {

std::string whole_file(std::string_view part) {
    const std::string magic = "\xff\xaa\xdd"
                              "DUMPI";
    if (part.substr(0, magic.size()) == magic) {
        return std::string(part);
    }
    std::string file = magic + std::string(8, '\0') + std::string(part) + "\x01\x25";
    const uint64_t header_at = file.size();
    file += '\x0d' + std::string(22, '\0') + magic;
    for (const uint64_t offset : {header_at, uint64_t{8}, uint64_t{0}, uint64_t{0}}) {
        for (int shift = 56; shift >= 0; shift -= 8) {
            file += static_cast<char>(offset >> shift);
        }
    }
    return file;
}

// Whatever the input, events keep to the vocabulary's rules.
void check_events(const motifdeck::Source &source, int64_t rank) {
    motifdeck::Comms comms(source.info().ranks);
    const auto events = source.events(rank);
    while (const motifdeck::Event *event = events->next()) {
        const motifdeck::Group &peers = comms[event->comm].peers();
        for (const int64_t peer : {event->to, event->from, event->root}) {
            if (peer != motifdeck::none && peers.index(peer) == motifdeck::none) {
                std::abort();
            }
        }
        if (event->gap_ns < 0 || event->duration_ns < 0 || event->bytes < 0 || event->recv_bytes < 0 ||
            event->tag < 0 || event->recv_tag < 0) {
            std::abort();
        }
        comms.follow(*event);
    }
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    std::vector<std::string> files;
    std::string_view rest(reinterpret_cast<const char *>(data), size);
    for (size_t end = 0; end != std::string_view::npos && files.size() < 8;) {
        end = rest.find("RANK");
        files.push_back(whole_file(rest.substr(0, end)));
        rest.remove_prefix(end == std::string_view::npos ? 0 : end + 4);
    }
    try {
        const auto ranks = static_cast<int64_t>(files.size());
        motifdeck::importers::dumpi::Import import("input", ranks, ranks);
        for (int64_t rank = 0; rank < ranks; ++rank) {
            import.add(rank, files[rank], "file");
        }
        const auto source = import.finish();
        for (int64_t rank = 0; rank < source->info().ranks; ++rank) {
            check_events(*source, rank);
        }
    } catch (const motifdeck::Error &) {
        // A refusal is a right answer.
        return 0;
    }
    return 0;
}
