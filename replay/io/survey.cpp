#include "io/survey.hpp"

#include "deck/base/random.hpp"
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
    FileSurvey finish(EventStream &events) {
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

    // How far the rank has written, and whether that is all that the file can hold of its own making.
    struct Extent {
        int64_t end = 0;
        bool exact = false;
    };

    FileFacts &facts(int64_t key) {
        FileFacts &found = survey_.files[key];
        found.key = key;
        return found;
    }

    FileFacts &placed(int64_t key, int64_t folder, int64_t line) {
        FileFacts &found = facts(key);
        if (folder != none) {
            found.folder = std::max(found.folder, folder);
            needs_file(facts(folder_key(folder)), line);
        }
        return found;
    }

    static void makes_file(FileFacts &file, int64_t line) {
        if (file.needs_file_line != FileFacts::never && !is_folder(file.key)) {
            file.traits |= FileFacts::needed_first;
        }
        file.create_line = std::min(file.create_line, line);
    }

    static void needs_file(FileFacts &file, int64_t line) {
        if (file.create_line == FileFacts::never) {
            file.needs_file_line = std::min(file.needs_file_line, line);
        }
    }

    void follow(const Event &event) {
        if (event.op == Op::open) {
            open(event);
        } else if (event.file != none) {
            use_name(event);
        } else if (event.op == Op::resize) {
            resize(event, *uses_.at(event.handle).facts);
        } else if (event.op == Op::read || event.op == Op::write) {
            access(event, uses_.at(event.handle));
        }
    }

    void use_name(const Event &event) {
        const int64_t line = event.site;
        const auto is_known = [&](int64_t key) { return survey_.files.count(key) != 0; };
        const int64_t key = names_folder(event) ? folder_key(event.file) : find_key(event.file, is_known);
        FileFacts &file = placed(key, event.folder, line);
        if (event.op == Op::mkdir) {
            makes_file(file, line);
        } else if (!event.has(Flag::missing)) {
            needs_file(file, line);
        }
        if (event.op == Op::unlink || event.op == Op::rmdir) {
            file.traits |= FileFacts::unlinked;
            empty(file);
        } else if (event.op == Op::rename) {
            rename(file, placed(file_key(event.made, kind_of(key)), event.offset, line), line);
        } else if (event.op == Op::readdir) {
            file.entries = std::max(file.entries, event.count);
        }
    }

    void open(const Event &event) {
        FileFacts &file = placed(key_of_open(event), event.folder, event.site);
        if (event.has(Flag::create)) {
            makes_file(file, event.site);
        }
        needs_file(file, event.site);
        if (event.has(Flag::truncate)) {
            file.traits |= FileFacts::truncated;
            empty(file);
        }
        file.traits |= event.has(Flag::append) ? FileFacts::appended : FileFacts::Trait();
        uses_.resize(std::max<size_t>(uses_.size(), event.made + 1));
        uses_[event.made] = {&file, 0, event.has(Flag::append)};
    }

    void resize(const Event &event, FileFacts &file) {
        file.traits |= FileFacts::resized;
        Extent &extent = extents_[file.key];
        if (event.has(Flag::allocate)) {
            extent.end = std::max(extent.end, std::max<int64_t>(0, event.offset) + event.bytes);
            hold(file, std::max(held_[file.key], event.bytes));
            file.written_bytes = std::max(file.written_bytes, event.bytes);
            file.write_end = std::max(file.write_end, extent.end);
        } else {
            extent = {event.bytes, true};
        }
    }

    void rename(FileFacts &source, FileFacts &target, int64_t line) {
        source.traits |= FileFacts::renamed;
        target.traits |= FileFacts::renamed;
        target.create_line = std::min(target.create_line, line);
        target.write_line = std::min(target.write_line, line);
        target.write_end = std::max(target.write_end, source.write_end);
        const int64_t moved_bytes = held_[source.key];
        target.written_bytes = std::max(target.written_bytes, moved_bytes);
        extents_[target.key] = {extents_[source.key].end, true};
        empty(source);
        hold(target, moved_bytes);
    }

    void empty(const FileFacts &file) {
        extents_[file.key] = {0, true};
        hold(file, 0);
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
        Extent &extent = extents_[file.key];
        if (transfer.writes) {
            if (!file.is_written() && file.needs_bytes_line != FileFacts::never) {
                file.traits |= FileFacts::read_first;
            }
            extent.end = std::max(extent.end, transfer.end());
            survey_.largest_write_bytes = std::max(survey_.largest_write_bytes, transfer.bytes);
            file.write_line = std::min<int64_t>(file.write_line, event.site);
            file.write_end = std::max(file.write_end, transfer.end());
            hold(file, std::min(file.write_end, held_[file.key] + transfer.bytes));
            file.written_bytes = std::max(file.written_bytes, held_[file.key]);
            return;
        }
        survey_.largest_read_bytes = std::max(survey_.largest_read_bytes, transfer.bytes);
        if (transfer.end() > extent.end && extent.exact) {
            file.traits |= FileFacts::overread;
        } else if (transfer.end() > extent.end) {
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

    FileSurvey survey_;
    std::vector<Use> uses_;
    std::unordered_map<int64_t, int64_t> held_;
    std::unordered_map<int64_t, Extent> extents_;
    double held_bytes_ = 0;
    int64_t idle_calls_ = 0;
};

std::vector<int> starts_of(const std::vector<int> &counts) {
    std::vector<int> starts(counts.size());
    for (size_t at = 1; at < counts.size(); ++at) {
        starts[at] = starts[at - 1] + counts[at - 1];
    }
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

// One rank adds up the facts of each file, so that none has to hold those of all.
class FactKeeper {
public:
    explicit FactKeeper(MPI_Comm job) : job_(job) {}

    // Collective. Adds the facts to what earlier calls brought, and puts the totals into the survey.
    void add_up(std::vector<FileFacts> own, FileSurvey &survey) {
        const int ranks = size_of(job_);
        const auto keeper = [&](const FileFacts &file) { return mix(0, file.key) % ranks; };
        std::vector<int> own_counts(ranks);
        for (const FileFacts &file : own) {
            ++own_counts[keeper(file)];
        }
        std::sort(own.begin(), own.end(), [&](const auto &a, const auto &b) { return keeper(a) < keeper(b); });
        std::vector<int> kept_counts(ranks);
        MPI_Alltoall(own_counts.data(), 1, MPI_INT, kept_counts.data(), 1, MPI_INT, job_);
        std::vector<FileFacts> kept(std::accumulate(kept_counts.begin(), kept_counts.end(), size_t{0}));
        exchange_facts(own, own_counts, kept, kept_counts, job_);
        for (FileFacts &file : kept) {
            const auto [total, is_first] = totals_.emplace(file.key, file);
            if (!is_first) {
                file.place = file.users > 0 ? total->second.users : file.place;
                total->second.add(file);
            }
        }
        for (FileFacts &file : kept) {
            const int64_t place = file.place;
            file = totals_.at(file.key);
            file.place = place;
        }
        exchange_facts(kept, kept_counts, own, own_counts, job_);
        for (const FileFacts &file : own) {
            survey.files[file.key] = file;
        }
    }

private:
    MPI_Comm job_;
    std::unordered_map<int64_t, FileFacts> totals_;
};

// Counts each folder's files, and then brings a rank the folders above its own, a level in each round.
void share_folders(FileSurvey &survey, FactKeeper &keeper, MPI_Comm job) {
    for (bool first = true;; first = false) {
        std::unordered_map<int64_t, int64_t> children;
        for (const auto &[key, file] : survey.files) {
            if (first && is_folder(key)) {
                children.emplace(key, 0);
            }
            if (file.folder != none && (first || survey.files.count(folder_key(file.folder)) == 0)) {
                children[folder_key(file.folder)] += first && file.place == 0 ? 1 : 0;
            }
        }
        int wanted = children.empty() ? 0 : 1;
        MPI_Allreduce(MPI_IN_PLACE, &wanted, 1, MPI_INT, MPI_MAX, job);
        if (wanted == 0) {
            return;
        }
        std::vector<FileFacts> asked;
        for (const auto &[key, count] : children) {
            FileFacts &folder = asked.emplace_back();
            folder.key = key;
            folder.children = count;
            folder.users = 0;
            folder.place = survey.files.count(key) != 0 ? survey.files[key].place : none;
        }
        keeper.add_up(std::move(asked), survey);
    }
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
    folder = std::max(folder, other.folder);
    entries = std::max(entries, other.entries);
    children += other.children;
}

FileSurvey survey_rank(const Source &job, int64_t rank) { return Surveyor().finish(*job.events(rank)); }

void share_survey(FileSurvey &survey, MPI_Comm job) {
    std::vector<FileFacts> own;
    own.reserve(survey.files.size());
    for (const auto &[key, file] : survey.files) {
        own.push_back(file);
    }
    FactKeeper keeper(job);
    keeper.add_up(std::move(own), survey);
    share_folders(survey, keeper, job);

    // An empty file takes an inode, of about this size.
    constexpr double entry_bytes = 256;
    double inputs = 0;
    double outputs = 0;
    for (const auto &[key, file] : survey.files) {
        const auto users = static_cast<double>(file.users);
        inputs += (file.input_bytes() + entry_bytes * static_cast<double>(file.entries)) / users;
        outputs += std::max(0.0, static_cast<double>(file.written_bytes) - file.input_bytes()) / users;
    }
    // Both overstate: one counts files that are gone again, and the other bytes that several ranks write.
    double bounds[] = {outputs, survey.peak_bytes};
    MPI_Allreduce(MPI_IN_PLACE, bounds, 2, MPI_DOUBLE, MPI_SUM, job);
    MPI_Allreduce(MPI_IN_PLACE, &survey.whole, 1, MPI_C_BOOL, MPI_LAND, job);
    survey.room_bytes = inputs + (bounds[0] < bounds[1] ? outputs : survey.peak_bytes);
}

} // namespace motifdeck::io
