#include "deck/syntax/deck.hpp"

#include "deck/syntax/motif.hpp"

namespace motifdeck {

Statement &Statement::with(std::string key, std::string value) {
    constexpr size_t usual_keys = 5;
    if (const std::string *old = find(key)) {
        *const_cast<std::string *>(old) = std::move(value);
    } else {
        args.reserve(usual_keys);
        args.push_back({std::move(key), std::move(value)});
    }
    return *this;
}

Statement &Statement::with(std::string key, int64_t value) { return with(std::move(key), std::to_string(value)); }

void Row::push(int64_t value, int64_t times) {
    if (!runs.empty() && runs.back().value == value) {
        runs.back().times += times;
    } else if (times > 0) {
        runs.push_back({value, times});
    }
}

Statement op(std::string name) {
    Statement statement;
    statement.head = std::move(name);
    return statement;
}

Statement loop(std::string count, std::string index, std::vector<Statement> body) {
    Statement statement;
    statement.kind = Kind::loop;
    statement.head = std::move(count);
    statement.with("index", std::move(index));
    statement.body = std::move(body);
    return statement;
}

Statement let(std::string name, std::string value, std::vector<Statement> body) {
    Statement statement = loop("1", std::move(name), std::move(body));
    statement.with("value", std::move(value));
    return statement;
}

} // namespace motifdeck
