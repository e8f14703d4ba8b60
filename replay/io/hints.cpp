#include "io/hints.hpp"

#include "deck/base/error.hpp"
#include "deck/events/vocabulary.hpp"

namespace motifdeck::io {

void add_hint(Hints &hints, const Event &event) {
    const std::string key(hint_keys[static_cast<size_t>(event.hint)]);
    if ((event.hint_word == HintWord::number) == (event.offset == none)) {
        throw Error("give the hint " + key + " either a number, with value=, or a word, with word=");
    }
    hints[key] = event.offset == none ? std::string(hint_words[static_cast<size_t>(event.hint_word)])
                                      : (key == "cb_config_list" ? "*:" : "") + std::to_string(event.offset);
}

Info::~Info() {
    if (info_ != MPI_INFO_NULL) {
        MPI_Info_free(&info_);
    }
}

void Info::add(const Hints &hints) {
    for (const auto &[key, value] : hints) {
        if (info_ == MPI_INFO_NULL) {
            MPI_Info_create(&info_);
        }
        MPI_Info_set(info_, key.c_str(), value.c_str());
    }
}

} // namespace motifdeck::io
