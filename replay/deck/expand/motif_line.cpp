#include "deck/expand/motif_line.hpp"

#include "deck/base/error.hpp"
#include "deck/base/limits.hpp"
#include "deck/base/text.hpp"
#include "deck/expand/compile_call.hpp"
#include "deck/syntax/keys.hpp"

#include <algorithm>

namespace motifdeck {

const MotifKey *MotifLine::find_key(std::string_view key) const {
    const auto found =
        std::find_if(motif_.keys.begin(), motif_.keys.end(), [&](const MotifKey &k) { return k.name == key; });
    return found == motif_.keys.end() ? nullptr : &*found;
}

std::string_view MotifLine::text(std::string_view key) const {
    if (const std::string *given = statement_.find(key)) {
        return *given;
    }
    const MotifKey *known = find_key(key);
    if (known == nullptr || known->fallback.empty()) {
        fail(std::string(motif_.name) + " needs " + std::string(key) + "=");
    }
    return known->fallback;
}

std::vector<std::string> MotifLine::values(std::string_view key) const {
    const std::string_view all = text(key);
    const size_t count = program_.scope.items(all, {View::sending}).size();
    const std::vector<std::string_view> parts = split(all, ',');
    std::vector<std::string> items;
    items.reserve(count);
    for (size_t item = 0; item < count; ++item) {
        // A parameter or grid() may stand for several items.
        items.push_back(parts.size() == count ? "(" + std::string(parts[item]) + ")"
                                              : "pick(" + std::to_string(item) + "," + std::string(all) + ")");
    }
    return items;
}

std::string MotifLine::value(std::string_view key) const {
    const std::vector<std::string> items = values(key);
    expect_one(key, items.size());
    return items[0];
}

std::vector<int64_t> MotifLine::integers(std::string_view key) const {
    return fixed_items(program_.scope, key, text(key));
}

int64_t MotifLine::integer(std::string_view key) const {
    const std::vector<int64_t> items = integers(key);
    expect_one(key, items.size());
    return items[0];
}

double MotifLine::number(std::string_view key) const {
    const ValueNode *value = program_.scope.value(text(key), {});
    if (!value->constant()) {
        fail(std::string(key) + " cannot change as the deck runs");
    }
    return value->number;
}

std::vector<int64_t> MotifLine::ranks_where(std::string_view key) const {
    return motifdeck::ranks_where(program_, text(key));
}

std::vector<int64_t> MotifLine::row(std::string_view key) const {
    const auto &tables = program_.expansion.names.tables;
    const auto table = tables.find(lower(trim(text(key))));
    std::vector<int64_t> items = table == tables.end() ? integers(key) : std::vector<int64_t>();
    if (const Row *own = table == tables.end() ? nullptr : table->second.find(rank(), none)) {
        for (const Run &run : own->runs) {
            if (run.times > max_slots - static_cast<int64_t>(items.size())) {
                fail(std::string(key) + " lists more than " + std::to_string(max_slots) + " ranks");
            }
            items.insert(items.end(), run.times, run.value);
        }
    }
    items.erase(std::remove(items.begin(), items.end(), none), items.end());
    return items;
}

std::string MotifLine::word(std::string_view key) const {
    const MotifKey *known = find_key(key);
    if (known == nullptr || known->meaning != Meaning::word) {
        return std::string(unquoted(text(key)));
    }
    return lower(known->words[find_word(key, text(key), known->words)]);
}

void MotifLine::expect_one(std::string_view key, size_t items) const {
    if (items != 1) {
        fail(std::string(key) + " takes one value, not a list");
    }
}

void MotifLine::fail(const std::string &message) const { throw Error(message); }

} // namespace motifdeck
