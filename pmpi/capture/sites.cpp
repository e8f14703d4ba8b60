#include "capture/sites.hpp"

#include "trace/bytes.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <link.h>
#include <unwind.h>

namespace motifdeck::pmpi {
namespace {

constexpr int labelled_frames = 8;

// A code address as it is on every rank, wherever the loader put its file.
struct Place {
    uintptr_t address;
    std::string_view file;
    uintptr_t offset = 0;
};

Place place_of(const void *address) {
    Place place{reinterpret_cast<uintptr_t>(address), "unknown"};
    const auto look = [](dl_phdr_info *object, size_t, void *data) {
        Place &wanted = *static_cast<Place *>(data);
        const uintptr_t offset = wanted.address - object->dlpi_addr;
        for (int index = 0; index < object->dlpi_phnum; ++index) {
            const auto &segment = object->dlpi_phdr[index];
            if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz) {
                const std::string_view path = object->dlpi_name;
                wanted.file = path.empty() ? program_invocation_short_name : path.substr(path.rfind('/') + 1);
                wanted.offset = offset;
                return 1;
            }
        }
        return 0;
    };
    dl_iterate_phdr(look, &place);
    return place;
}

struct Stack {
    Stack() {
        const auto keep = [](_Unwind_Context *context, void *data) {
            Stack &stack = *static_cast<Stack *>(data);
            if (const uintptr_t address = _Unwind_GetIP(context)) {
                stack.frames[stack.depth++] = reinterpret_cast<void *>(address);
            }
            return stack.depth < stack.frames.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
        };
        _Unwind_Backtrace(keep, this);
    }

    // The first few are this library's.
    std::array<void *, 3 * labelled_frames> frames{};
    size_t depth = 0;
};

// The library has its own copy of the unwinder, so that it loads none. When the program's unwinder passes through a
// wrapper, it calls into that copy, whose tables are only filled by its first use.
__attribute__((constructor)) void prepare_unwinder() {
    _Unwind_Backtrace([](_Unwind_Context *, void *) { return _URC_END_OF_STACK; }, nullptr);
}

} // namespace

uint32_t Sites::known_label(Caller caller) {
    const uint64_t key = key_of(caller);
    for (const std::atomic<uint64_t> &cell : set_of(key)) {
        if (const uint64_t difference = cell.load(std::memory_order_relaxed) ^ key; difference <= label_mask) {
            return static_cast<uint32_t>(difference);
        }
    }
    return 0;
}

Site Sites::learn(Caller caller) {
    Stack found;
    auto &stack = found.frames;
    void **end = stack.data() + found.depth;
    void **frame = std::find(stack.data(), end, caller.address);
    if (frame == end) {
        frame = stack.data();
        *frame = const_cast<void *>(caller.address);
        end = frame + 1;
    }
    end = frame + std::min<ptrdiff_t>(end - frame, labelled_frames);

    Site site{};
    uint64_t hash = 0;
    for (; frame != end; ++frame) {
        const Place place = place_of(*frame);
        hash = trace::stir(trace::checksum(place.file, hash), place.offset);
        // Fortran calls arrive through MPI's own libraries.
        if (site.name[0] == 0 && (place.file.substr(0, 6) != "libmpi" || frame + 1 == end)) {
            std::snprintf(site.name.data(), site.name.size(), "%.*s+0x%zx",
                          static_cast<int>(std::min<size_t>(place.file.size(), 100)), place.file.data(), place.offset);
        }
    }
    site.label = static_cast<uint32_t>(hash % label_mask) + 1;

    // The set's oldest entry makes way.
    const uint64_t key = key_of(caller);
    uint64_t content = key | site.label;
    for (std::atomic<uint64_t> &cell : set_of(key)) {
        content = cell.exchange(content, std::memory_order_relaxed);
    }
    return site;
}

} // namespace motifdeck::pmpi
