#include "deck/motifs/families.hpp"

#include "deck/base/text.hpp"

namespace motifdeck::library {

std::vector<std::string> split_words(std::string_view text, char separator) {
    std::vector<std::string> words;
    for (const std::string_view part : split(text, separator)) {
        words.push_back(lower(part));
    }
    return words;
}

int64_t bounded(const MotifCall &call, std::string_view key, int64_t least, int64_t most) {
    const int64_t value = call.integer(key);
    if (value < least || value > most) {
        call.fail(std::string(key) + " is " + std::to_string(value) + ", but must be " +
                  (value < least ? "at least " + std::to_string(least) : "at most " + std::to_string(most)));
    }
    return value;
}

} // namespace motifdeck::library
