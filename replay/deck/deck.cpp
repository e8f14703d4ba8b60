#include "deck/deck.hpp"

#include "deck/motif.hpp"

namespace motifdeck {

const std::string *Statement::find(std::string_view key) const {
    for (const Arg &arg : args) {
        if (arg.key == key) {
            return &arg.value;
        }
    }
    return nullptr;
}

Statement &Statement::with(std::string key, std::string value) {
    for (Arg &arg : args) {
        if (arg.key == key) {
            arg.value = std::move(value);
            return *this;
        }
    }
    args.push_back({std::move(key), std::move(value)});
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
