// One rank's DUMPI file, as a sequence of records.
#pragma once

#include "importers/dumpi/functions.hpp"
#include "importers/rank_writer.hpp"

namespace motifdeck::importers::dumpi {

struct Status {
    int32_t source;
    int32_t tag;
    bool cancelled;
};

// A call's arguments by kind, each kind in the order of the function's layout. An absent array is empty.
struct DumpiRecord {
    size_t function = 0;
    Span span;
    bool timed = false;
    std::array<int64_t, 10> numbers{};
    std::array<std::vector<int64_t>, 6> arrays;
    std::vector<Status> statuses;
    std::string_view text;
};

// Everything here throws Error, without the file's name, for a file that is cut or damaged.
class File {
public:
    explicit File(std::string_view bytes);

    // The next record, or null after the last.
    const DumpiRecord *next();
    // Once all records are read: whether they are the calls that the footer counted.
    bool agrees_with_footer() const;

    int version = 0;
    std::string_view host;
    // By datatype code; 0 if unknown.
    std::vector<int64_t> type_bytes;
    // By function: calls made while recording was off, or from inside another MPI call.
    std::array<uint32_t, counted_functions> ignored{};

private:
    class Cursor {
    public:
        Cursor() = default;
        Cursor(std::string_view bytes, uint64_t offset);
        std::string_view take(size_t bytes);
        template <typename Number>
        Number get();
        // The length of an array whose items take at least this much each.
        size_t length(size_t item_bytes);
        template <typename Number>
        void append(std::vector<int64_t> &values);
        void skip_texts(int depth);
        size_t left() const { return rest_.size(); }

    private:
        std::string_view rest_;
    };

    void read_footer(Cursor footer);
    void read_times(unsigned mask);
    void read_arguments(unsigned mask);

    Cursor body_;
    DumpiRecord record_;
    int64_t latest_s_ = 0;
    std::array<uint32_t, counted_functions> called_{};
    std::array<uint32_t, functions.size()> seen_{};
};

} // namespace motifdeck::importers::dumpi
