#include "trace/writer.hpp"

#include "trace/file.hpp"
#include "trace/undisturbed.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

namespace motifdeck::trace {
namespace {

// Growing a file past the process's limit raises a signal, which would end the program.
void check_size_limit(const File &file, uint64_t bytes) {
    rlimit limit{};
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur) {
        file.fail(EFBIG);
    }
}

Journal *map_journal(const std::string &path) {
    const File file(path, O_RDWR | O_CREAT | O_EXCL);
    check_size_limit(file, sizeof(Journal));
    // With its blocks reserved, the mapping cannot fault when the disk fills.
    if (const int error = posix_fallocate(file.fd(), 0, sizeof(Journal))) {
        file.fail(error);
    }
    void *memory = mmap(nullptr, sizeof(Journal), PROT_READ | PROT_WRITE, MAP_SHARED, file.fd(), 0);
    if (memory == MAP_FAILED) {
        file.fail(errno);
    }
    return static_cast<Journal *>(memory);
}

// Small tags usually name a message's role and so get patterns of their own; large ones usually count.
uint32_t tag_class(int64_t tag) { return static_cast<uint32_t>(std::min(static_cast<uint64_t>(tag), uint64_t{32})); }

} // namespace

void Writer::Unmap::operator()(Journal *journal) const { munmap(journal, sizeof(Journal)); }

Writer::Writer(const std::string &folder, const Header &header)
    : header_(header), index_(2 * max_patterns), path_(rank_path(folder, header.rank, file_suffix)),
      journal_path_(rank_path(folder, header.rank, journal_suffix)) {
    magic.copy(header_.signature.data(), header_.signature.size());
    header_.check = header_.own_check();
    entries_.reserve(max_patterns);
    forget();

    File file(path_, O_WRONLY | O_CREAT | O_EXCL);
    try {
        journal_.reset(map_journal(journal_path_));
        file.write(&header_, sizeof header_, 0);
        file.close();
    } catch (const std::system_error &error) {
        if (error.code() != std::errc::file_exists) {
            unlink(journal_path_.c_str());
        }
        unlink(path_.c_str());
        throw;
    }
}

void Writer::forget() {
    entries_.assign(1, Entry());
    entries_[0].expected.marks = 0xff;
    previous_ = entries_.data();
    std::fill(index_.begin(), index_.end(), 0);
}

uint32_t Writer::find(const Shape &shape, uint32_t tags) {
    std::array<uint64_t, sizeof(Shape) / 8> words{};
    std::memcpy(words.data(), &shape, sizeof shape);
    uint64_t hash = tags;
    for (const uint64_t word : words) {
        hash = stir(hash, word);
    }
    for (;; ++hash) {
        uint16_t &number = index_[hash % (2 * max_patterns)];
        if (number == 0) {
            number = static_cast<uint16_t>(entries_.size());
            return number;
        }
        if (entries_[number].tags == tags && is_expected<Shape>(entries_[number].expected, shape)) {
            return number;
        }
    }
}

void Writer::define(const Shape &shape, uint32_t tags) {
    Entry &entry = entries_.emplace_back();
    static_cast<Shape &>(entry.expected) = shape;
    entry.tags = tags;

    const ShapeNumbers numbers = to_numbers(shape);
    const ShapeNumbers defaults = to_numbers(Shape());
    uint64_t given = 0;
    for (size_t field = 0; field < numbers.size(); ++field) {
        given |= numbers[field] != defaults[field] ? 1U << field : 0;
    }
    put<shapes>(static_cast<uint64_t>(shape.op));
    put<shapes>(given);
    for (size_t field = 0; field < numbers.size(); ++field) {
        if (numbers[field] != defaults[field]) {
            put<shapes>(difference(numbers[field], 0));
        }
    }
}

void Writer::append_surprise(const Record &record) {
    const uint32_t tags = tag_class(record.tag) << 8U | tag_class(record.recv_tag);
    uint32_t number = previous_->next;
    if (entries_[number].tags != tags || !is_expected<Shape>(entries_[number].expected, record)) {
        number = find(record, tags);
    }
    if (number == max_patterns) {
        seal(false);
        put<order>(0);
        put<order>(forget_patterns);
        forget();
        number = find(record, tags);
    }
    const bool first_time = number == entries_.size();
    if (first_time) {
        define(record, tags);
    }

    Entry &entry = entries_[number];
    uint64_t changed = 0;
#pragma GCC unroll 8
    for (size_t field = 0; field < value_fields.size(); ++field) {
        const int64_t value = record.*value_fields[field];
        if (value != entry.expected.*value_fields[field]) {
            changed |= 1U << field;
            put<values>(field < first_stepping_field ? value : difference(value, entry.last(field)));
            entry.correct(field, value, first_time);
        }
    }
    put<order>(state_.run);
    // A new pattern is always 1, which compresses better than its number would.
    put<order>(first_time ? 1 : number + 1);
    put_byte<order>(changed);
    state_.run = 0;
    entry.advance();
    previous_->next = number;
    previous_ = &entry;
}

void Writer::any_time(Entry &entry, int64_t gap_ns, int64_t duration_ns) {
    gap_ns = std::min(gap_ns, max_time_ns);
    duration_ns = std::min(duration_ns, max_time_ns);
    if (header_.timing == Timing::summary) {
        Journal::Sums &sums = journal_->sums[&entry - entries_.data()];
        ++sums.calls;
        sums.gap_ns += gap_ns;
        sums.duration_ns += duration_ns;
        return;
    }
    entry.gap_carry_ns -= half_gap_step;
    entry.duration_carry_ns -= half_duration_step;
    put_codes(entry, pair_codes(gap_scale.round(gap_ns, entry.gap_carry_ns),
                                duration_scale.round(duration_ns, entry.duration_carry_ns)));
    entry.gap_carry_ns += half_gap_step;
    entry.duration_carry_ns += half_duration_step;
}

void Writer::put_outlier(Entry &entry, Codes codes) {
    put<outliers>(difference(codes >> 16U, entry.times.median() >> 16U));
    put<outliers>(difference(codes & 0xffffU, entry.times.median() & 0xffffU));
    entry.times.follow_outlier(codes);
}

void Writer::append_list(uint8_t which_mark, List list) {
    for (size_t first = 0; first < list.size(); first += max_list_piece) {
        const size_t end = std::min(list.size(), first + max_list_piece);
        Record piece;
        piece.marks = which_mark;
        piece.count = static_cast<int64_t>(end - first);
        append(piece);
        for (size_t index = first; index < end; ++index) {
            put<values>(difference(list[index], index == 0 ? 0 : list[index - 1]));
        }
    }
}

void Writer::note(Note kind, uint64_t first, uint64_t second, std::string_view text) {
    if (full_) {
        seal(false);
    }
    text = text.substr(0, max_note_text_bytes);
    for (const uint64_t number : {static_cast<uint64_t>(kind), first, second, static_cast<uint64_t>(text.size())}) {
        put<notes>(number);
    }
    for (const char letter : text) {
        put_byte<notes>(letter);
    }
    commit();
}

void Writer::seal(bool last) {
    const Undisturbed undisturbed;
    const std::string_view chunk = packer_.pack(*journal_, state_, header_.timing, entries_.size(), last);
    const ChunkHeader header = {static_cast<uint32_t>(chunk.size()), chunk_check(header_, state_.sequence, chunk)};
    const auto end = static_cast<int64_t>(file_bytes_ + sizeof header + chunk.size());
    File file(path_, O_WRONLY);
    check_size_limit(file, end);
    file.write(&header, sizeof header, file_bytes_);
    file.write(chunk.data(), chunk.size(), end - header.bytes);
    file.close();
    file_bytes_ = end;

    state_ = Commit{state_.sequence + 1};
    commit();
    if (header_.timing == Timing::summary) {
        std::fill_n(journal_->sums.begin(), entries_.size(), Journal::Sums());
    }
    full_ = false;
}

void Writer::finish() {
    const Undisturbed undisturbed;
    seal(true);
    journal_.reset();
    unlink(journal_path_.c_str());
}

} // namespace motifdeck::trace
