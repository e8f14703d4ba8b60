#include "capture/loader.hpp"

#include "capture/call.hpp"
#include "capture/complaints.hpp"
#include "encode/undisturbed.hpp"

#include <cstring>
#include <dlfcn.h>
#include <link.h>
#include <numeric>
#include <unistd.h>

namespace motifdeck::pmpi {
namespace {

// A loaded library's table of symbols, read in place.
class Symbols {
public:
    explicit Symbols(const dl_phdr_info &library) : base_(library.dlpi_addr) {
        for (const ElfW(Phdr) *part = library.dlpi_phdr; part != library.dlpi_phdr + library.dlpi_phnum; ++part) {
            dynamic_ = part->p_type == PT_DYNAMIC ? at<ElfW(Dyn)>(base_ + part->p_vaddr) : dynamic_;
        }
    }

    // Null unless the library itself defines it.
    void *find(const char *name) const {
        const auto *symbols = table<ElfW(Sym)>(DT_SYMTAB);
        const auto *names = table<char>(DT_STRTAB);
        const auto *versions = table<ElfW(Half)>(DT_VERSYM);
        constexpr ElfW(Half) old_version = 0x8000;
        for (auto [number, end] = candidates(name); number < end; ++number) {
            const ElfW(Sym) &symbol = symbols[number];
            if (symbol.st_shndx != SHN_UNDEF && std::strcmp(names + symbol.st_name, name) == 0 &&
                (versions == nullptr || (versions[number] & old_version) == 0)) {
                return at<void>(base_ + symbol.st_value);
            }
        }
        return nullptr;
    }

private:
    template <typename Item>
    static Item *at(ElfW(Addr) address) {
        return reinterpret_cast<Item *>(address); // NOLINT(performance-no-int-to-ptr)
    }

    template <typename Item>
    const Item *table(ElfW(Sxword) tag) const {
        for (const ElfW(Dyn) *entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
            if (const ElfW(Addr) address = entry->d_un.d_ptr; entry->d_tag == tag) {
                // The loader adds the base only where it can write.
                return at<Item>(address < base_ ? base_ + address : address);
            }
        }
        return nullptr;
    }

    // The range of symbols that may have this name: its bucket's chain in a GNU hash table, or else all.
    std::pair<uint32_t, uint32_t> candidates(std::string_view name) const {
        const auto *head = table<uint32_t>(DT_GNU_HASH);
        if (head == nullptr) {
            head = table<uint32_t>(DT_HASH);
            return {0, head != nullptr ? head[1] : 0};
        }
        const uint32_t hash = std::accumulate(name.begin(), name.end(), uint32_t{5381},
                                              [](uint32_t sum, unsigned char letter) { return 33 * sum + letter; });
        const uint32_t *buckets = head + 4 + head[2] * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
        const uint32_t first = buckets[hash % head[0]];
        uint32_t end = first;
        // The lowest bit of a symbol's hash marks the last of its chain.
        for (bool has_ended = first == 0; !has_ended; ++end) {
            has_ended = (buckets[head[0] + end - head[1]] & 1U) != 0;
        }
        return {first, end};
    }

    ElfW(Addr) base_;
    const ElfW(Dyn) *dynamic_ = nullptr;
};

// A library that was loaded with RTLD_LOCAL, as Python's modules are, has its references bound to us before its own
// libraries are searched, and RTLD_NEXT does not see those. Asking each library through dlopen would harm the program:
// even with RTLD_NOLOAD, that runs constructors that have yet to run, and at exit runs them all a second time.
void *find_in_later_libraries(const char *name) {
    struct Search {
        const char *name;
        const char *ours;
        bool is_past_ours = false;
        void *found = nullptr;
    } search{name, library_of(reinterpret_cast<const void *>(&find_next))};
    const auto look = [](dl_phdr_info *library, size_t, void *state) {
        Search &own = *static_cast<Search *>(state);
        own.found = own.is_past_ours ? Symbols(*library).find(own.name) : nullptr;
        own.is_past_ours = own.is_past_ours || std::strcmp(library->dlpi_name, own.ours) == 0;
        return own.found != nullptr ? 1 : 0;
    };
    dl_iterate_phdr(look, &search);
    return search.found;
}

} // namespace

std::vector<std::string> loaded_libraries() {
    std::vector<std::string> paths;
    const auto collect = [](dl_phdr_info *object, size_t, void *found) {
        try {
            if (object->dlpi_name[0] != 0) {
                static_cast<std::vector<std::string> *>(found)->emplace_back(object->dlpi_name);
            }
            return 0;
        } catch (const std::bad_alloc &) {
            return 1;
        }
    };
    dl_iterate_phdr(collect, &paths);
    return paths;
}

uint64_t libraries_loaded_so_far() {
    uint64_t count = 0;
    const auto read = [](dl_phdr_info *object, size_t, void *found) {
        *static_cast<uint64_t *>(found) = object->dlpi_adds;
        return 1;
    };
    dl_iterate_phdr(read, &count);
    return count;
}

const char *library_of(const void *address) {
    Dl_info info{};
    return dladdr(address, &info) != 0 ? info.dli_fname : "";
}

void *find_next(const char *name) {
    if (void *found = dlsym(RTLD_NEXT, name)) {
        return found;
    }
    const trace::Undisturbed undisturbed;
    const Inside inside;
    // The program must not find an error of ours.
    dlerror();
    return find_in_later_libraries(name);
}

void *require_next(const char *name) {
    if (void *found = dlsym(RTLD_NEXT, name)) {
        return found;
    }
    void *found = find_next(name);
    if (found == nullptr) {
        complain(std::string("the program calls ") + name + ", which none of its libraries has");
        _exit(127);
    }
    // We keep the address, so its library must stay. The program is calling into it, so its constructors have run.
    const trace::Undisturbed undisturbed;
    const Inside inside;
    dlopen(library_of(found), RTLD_LAZY | RTLD_NOLOAD);
    return found;
}

} // namespace motifdeck::pmpi
