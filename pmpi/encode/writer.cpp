#include "encode/writer.hpp"

#include "encode/undisturbed.hpp"

namespace motifdeck::trace {
namespace {

const TimedRecord *batch_end(const TimedRecord *first, const TimedRecord *end) {
    return first + std::min<size_t>(end - first, Encoder::max_batch);
}

} // namespace

void Writer::make_room() {
    ++changes_;
    if (!encoder_.has_room_for_patterns()) {
        seal(false);
        encoder_.forget();
    } else if (encoder_.is_full()) {
        seal(false);
    }
}

void Writer::write(const TimedRecord *first, const TimedRecord *end, TickRate rate) {
    for (; first != end; first = batch_end(first, end)) {
        make_room();
        encoder_.write(first, batch_end(first, end), rate);
    }
}

void Writer::write_list(uint8_t which_mark, List list) {
    for (size_t first = 0; first < list.size(); first += max_list_piece) {
        make_room();
        encoder_.write_list_piece(which_mark, list, first);
    }
}

void Writer::note(Note kind, uint64_t first, uint64_t second, std::string_view text) {
    make_room();
    encoder_.note(kind, first, second, text);
}

int64_t Writer::group(List members) {
    const std::string_view bytes(reinterpret_cast<const char *>(members.begin()), members.size() * sizeof(int64_t));
    const auto key = static_cast<int64_t>(checksum(bytes) >> 1U | 1U);
    if ((members[0] == rank_ || members[members.size() - 1] == rank_) &&
        std::exchange(noted_groups_[key / 2 % noted_groups_.size()], key) != key) {
        std::string text;
        int64_t before = 0;
        for (const int64_t member : members) {
            append_varint(text, difference(member, std::exchange(before, member)));
        }
        note(Note::group, key, 0, text);
    }
    return key;
}

void Writer::seal(bool last) {
    const Undisturbed undisturbed;
    sealed.push_back(make_block(rank_, sequence_, encoder_.pack(packer_, last)));
    sealed_bytes += static_cast<int64_t>(sealed.back().size());
    ++sequence_;
    encoder_.start_chunk();
}

void Writer::finish() {
    seal(true);
    finished_at_ = ++changes_;
}

std::string Writer::draft(const TimedRecord *first, const TimedRecord *end, TickRate rate) {
    std::string payload;
    append_varint(payload, ++drafts_);
    append_text(payload, encoder_.pack(packer_, false));
    if (first != end) {
        Encoder rest(timing_);
        rest.forget();
        for (; first != end; first = batch_end(first, end)) {
            rest.write(first, batch_end(first, end), rate);
            if (rest.is_full() || batch_end(first, end) == end) {
                append_text(payload, rest.pack(packer_, false));
                rest.start_chunk();
            }
        }
    }
    return make_block(rank_, sequence_, payload);
}

} // namespace motifdeck::trace
