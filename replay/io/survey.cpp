#include "io/survey.hpp"

#include "deck/random.hpp"
#include "together.hpp"

#include <numeric>
#include <utility>

namespace motifdeck::io {
namespace {

// A replay must start at once however long it is, so the survey ends after this many calls in a row that ask for no
// new input, or this many files.
constexpr int64_t most_idle_calls = 1 << 23;
constexpr size_t most_surveyed_files = 1 << 18;
constexpr size_t most_stretches = 1 << 16;

class Surveyor {
public:
    Survey finish(EventStream &events) {
        while (const Event *event = events.next()) {
            if (++idle_calls_ > most_idle_calls || survey_.files.size() > most_surveyed_files) {
                survey_.whole = false;
                break;
            }
            if (is_io(event->op)) {
                follow(*event);
            }
        }
        return std::move(survey_);
    }

private:
    struct Use {
        FileFacts *facts = nullptr;
        int64_t position = 0;
        bool appends = false;
    };

    FileFacts &facts(int64_t key) {
        FileFacts &found = survey_.files[key];
        found.key = key;
        return found;
    }

    FileFacts &named(int64_t file, int64_t line) {
        FileFacts &found = facts(file_key(file, survey_.files.count(file_key(file, true)) != 0));
        needs_file(found, line);
        return found;
    }

    static void needs_file(FileFacts &file, int64_t line) {
        if (file.create_line == FileFacts::never) {
            file.needs_file_line = std::min(file.needs_file_line, line);
        }
    }

    void follow(const Event &event) {
        const int64_t line = event.site;
        if (event.op == Op::open) {
            open(event);
        } else if (event.op == Op::stat) {
            named(event.file, line);
        } else if (event.op == Op::unlink) {
            FileFacts &file = named(event.file, line);
            file.traits |= FileFacts::unlinked;
            hold(file, 0);
        } else if (event.op == Op::rename) {
            FileFacts &source = named(event.file, line);
            rename(source, facts(file_key(event.made, is_hdf5(source.key))), line);
        } else if (event.op == Op::resize) {
            FileFacts &file = *uses_.at(event.handle).facts;
            file.traits |= FileFacts::resized;
        } else if (event.op == Op::read || event.op == Op::write) {
            access(event, uses_.at(event.handle));
        }
    }

    void open(const Event &event) {
        FileFacts &file = facts(file_key(event.file, event.api == Api::hdf5 && has_hdf5));
        if (event.has(Flag::create)) {
            file.create_line = std::min<int64_t>(file.create_line, event.site);
        }
        needs_file(file, event.site);
        if (event.has(Flag::truncate)) {
            file.traits |= FileFacts::truncated;
            hold(file, 0);
        }
        file.traits |= event.has(Flag::append) ? FileFacts::appended : FileFacts::Trait();
        uses_.resize(std::max<size_t>(uses_.size(), event.made + 1));
        uses_[event.made] = {&file, 0, event.has(Flag::append)};
    }

    void rename(FileFacts &source, FileFacts &target, int64_t line) {
        source.traits |= FileFacts::renamed;
        target.traits |= FileFacts::renamed;
        target.create_line = std::min(target.create_line, line);
        target.write_line = std::min(target.write_line, line);
        target.write_end = std::max(target.write_end, source.write_end);
        const int64_t moved_bytes = held_[source.key];
        target.written_bytes = std::max(target.written_bytes, moved_bytes);
        hold(source, 0);
        hold(target, moved_bytes);
    }

    void access(const Event &event, Use &use) {
        FileFacts &file = *use.facts;
        Transfer transfer(event, use.position);
        if (transfer.writes && use.appends) {
            transfer.offset = held_[file.key];
        }
        use.position = transfer.end();
        file.traits |= transfer.collective && transfer.has_gaps() ? FileFacts::viewed : FileFacts::Trait();
        if (transfer.bytes == 0) {
            return;
        }
        if (transfer.writes) {
            survey_.largest_write_bytes = std::max(survey_.largest_write_bytes, transfer.bytes);
            file.write_line = std::min<int64_t>(file.write_line, event.site);
            file.write_end = std::max(file.write_end, transfer.end());
            hold(file, std::min(file.write_end, held_[file.key] + transfer.bytes));
            file.written_bytes = std::max(file.written_bytes, held_[file.key]);
            return;
        }
        survey_.largest_read_bytes = std::max(survey_.largest_read_bytes, transfer.bytes);
        if (!file.is_written()) {
            file.needs_bytes_line = std::min<int64_t>(file.needs_bytes_line, event.site);
            idle_calls_ = transfer.end() > file.read_end ? 0 : idle_calls_;
        }
        file.read_start = std::min(file.read_start, transfer.offset);
        file.read_end = std::max(file.read_end, transfer.end());
        // Gaps count too, as they are made along with the pieces.
        file.read_bytes = std::min(file.read_end - file.read_start, file.read_bytes + transfer.end() - transfer.offset);
        Stretches &reads = survey_.reads[file.key];
        reads.add(transfer.offset, transfer.end());
        if (reads.all().size() > most_stretches) {
            reads.add(file.read_start, file.read_end);
            file.read_bytes = file.read_end - file.read_start;
        }
    }

    // The bytes that this rank's writes now take up in the file.
    void hold(const FileFacts &file, int64_t bytes) {
        held_bytes_ += static_cast<double>(bytes - std::exchange(held_[file.key], bytes));
        survey_.peak_bytes = std::max(survey_.peak_bytes, held_bytes_);
    }

    Survey survey_;
    std::vector<Use> uses_;
    std::unordered_map<int64_t, int64_t> held_;
    double held_bytes_ = 0;
    int64_t idle_calls_ = 0;
};

std::vector<int> starts_of(const std::vector<int> &counts) {
    std::vector<int> starts(counts.size());
    std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
    return starts;
}

void exchange_facts(const std::vector<FileFacts> &sent, const std::vector<int> &sent_counts,
                    std::vector<FileFacts> &received, const std::vector<int> &received_counts, MPI_Comm job) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(sizeof(FileFacts), MPI_BYTE, &type);
    MPI_Type_commit(&type);
    MPI_Alltoallv(sent.data(), sent_counts.data(), starts_of(sent_counts).data(), type, received.data(),
                  received_counts.data(), starts_of(received_counts).data(), type, job);
    MPI_Type_free(&type);
}

} // namespace

double FileFacts::input_bytes() const {
    return !is_input() ? 0 : static_cast<double>(is_sparse() ? read_bytes : read_end - read_start);
}

void FileFacts::add(const FileFacts &other) {
    traits |= other.traits;
    for (const auto least : {&FileFacts::read_start, &FileFacts::write_line, &FileFacts::create_line,
                             &FileFacts::needs_bytes_line, &FileFacts::needs_file_line}) {
        this->*least = std::min(this->*least, other.*least);
    }
    read_end = std::max(read_end, other.read_end);
    write_end = std::max(write_end, other.write_end);
    read_bytes += std::min(other.read_bytes, read_end - read_bytes);
    written_bytes += std::min(other.written_bytes, write_end - written_bytes);
    users += other.users;
}

Survey survey_rank(const Source &job, int64_t rank) { return Surveyor().finish(*job.events(rank)); }

void share_survey(Survey &survey, MPI_Comm job) {
    // One rank adds up the facts of each file, so that none has to hold those of all.
    const int ranks = size_of(job);
    const auto keeper = [&](const FileFacts &file) { return mix(0, file.key) % ranks; };
    std::vector<FileFacts> own;
    std::vector<int> own_counts(ranks);
    for (const auto &[key, file] : survey.files) {
        own.push_back(file);
        ++own_counts[keeper(file)];
    }
    std::sort(own.begin(), own.end(), [&](const auto &a, const auto &b) { return keeper(a) < keeper(b); });
    std::vector<int> kept_counts(ranks);
    MPI_Alltoall(own_counts.data(), 1, MPI_INT, kept_counts.data(), 1, MPI_INT, job);
    std::vector<FileFacts> kept(std::accumulate(kept_counts.begin(), kept_counts.end(), size_t{0}));
    exchange_facts(own, own_counts, kept, kept_counts, job);

    std::unordered_map<int64_t, FileFacts> totals;
    for (FileFacts &file : kept) {
        const auto [total, is_first] = totals.emplace(file.key, file);
        if (!is_first) {
            file.place = total->second.users;
            total->second.add(file);
        }
    }
    for (FileFacts &file : kept) {
        const int64_t place = file.place;
        file = totals.at(file.key);
        file.place = place;
    }
    exchange_facts(kept, kept_counts, own, own_counts, job);

    double inputs = 0;
    double outputs = 0;
    for (const FileFacts &file : own) {
        survey.files[file.key] = file;
        const auto users = static_cast<double>(file.users);
        inputs += file.input_bytes() / users;
        outputs += std::max(0.0, static_cast<double>(file.written_bytes) - file.input_bytes()) / users;
    }
    // Both overstate: one counts files that are gone again, and the other bytes that several ranks write.
    double bounds[] = {outputs, survey.peak_bytes};
    MPI_Allreduce(MPI_IN_PLACE, bounds, 2, MPI_DOUBLE, MPI_SUM, job);
    MPI_Allreduce(MPI_IN_PLACE, &survey.whole, 1, MPI_C_BOOL, MPI_LAND, job);
    survey.room_bytes = inputs + (bounds[0] < bounds[1] ? outputs : survey.peak_bytes);
}

} // namespace motifdeck::io
