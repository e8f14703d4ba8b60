#include "capture/io/hints.hpp"

#include "capture/io/file_events.hpp"
#include "deck/events/vocabulary.hpp"

#include <charconv>
#include <strings.h>

namespace motifdeck::pmpi {
namespace {

// The list's size if it is not there.
template <class Words>
size_t place_among(const Words &words, const std::string &text) {
    return std::find_if(words.begin(), words.end(),
                        [&](std::string_view word) { return strcasecmp(word.data(), text.c_str()) == 0; }) -
           words.begin();
}

// None unless the text is a plain number, of a size that a hint can mean.
int64_t hint_number(std::string_view text) {
    constexpr int64_t largest = int64_t{1} << 40U;
    int64_t number = none;
    const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
    return fault == std::errc() && end == text.data() + text.size() && number >= 0 && number <= largest ? number : none;
}

} // namespace

Hints::Hints(MPI_Info info) {
    int keys = 0;
    if (info == MPI_INFO_NULL || mpi.Info_get_nkeys(info, &keys) != MPI_SUCCESS) {
        return;
    }
    for (int index = 0; index < keys; ++index) {
        std::array<char, MPI_MAX_INFO_KEY + 1> key = {};
        std::array<char, MPI_MAX_INFO_VAL + 1> value = {};
        int found = 0;
        mpi.Info_get_nthkey(info, index, key.data());
        mpi.Info_get(info, key.data(), MPI_MAX_INFO_VAL, value.data(), &found);
        std::string text = value.data();
        text.erase(text.find_last_not_of(' ') + 1).erase(0, text.find_first_not_of(' '));

        // MPI tells keys apart by case.
        const size_t hint = std::find(hint_keys.begin(), hint_keys.end(), key.data()) - hint_keys.begin();
        const size_t word = place_among(hint_words, text);
        const bool lists_hosts = std::string_view(key.data()) == "cb_config_list";
        const int64_t number = !lists_hosts               ? hint_number(text)
                               : text.rfind("*:", 0) == 0 ? hint_number(text.substr(2))
                                                          : none;
        if (hint < hint_keys.size() && number != none) {
            values[static_cast<Hint>(hint)] = {HintWord::number, number};
        } else if (hint < hint_keys.size() && word > 0 && word < hint_words.size()) {
            values[static_cast<Hint>(hint)] = {static_cast<HintWord>(word), none};
        } else {
            ++unknown;
        }
    }
}

bool Hints::update(const Hints &other) {
    const auto before = values;
    for (const auto &[hint, value] : other.values) {
        values[hint] = value;
    }
    return values != before;
}

void Hints::record(FileLog &log) const {
    for (const auto &[hint, value] : values) {
        Event event = file_event(Op::hint);
        event.hint = hint;
        std::tie(event.hint_word, event.offset) = value;
        log.add_held(event, 0);
    }
}

} // namespace motifdeck::pmpi
