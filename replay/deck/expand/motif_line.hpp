#pragma once

#include "deck/expand/program.hpp"
#include "deck/syntax/motif.hpp"

namespace motifdeck {

// Gives a motif the keys of its line. Its errors have no place; the compiler adds that.
class MotifLine : public MotifCall {
public:
    MotifLine(Program &program, const Statement &statement, const Motif &motif, int line)
        : program_(program), statement_(statement), motif_(motif), line_(line) {}

    int64_t rank() const override { return program_.rank; }
    int64_t ranks() const override { return program_.expansion.ranks; }
    int64_t line() const override { return line_; }
    bool has(std::string_view key) const override { return statement_.find(key) != nullptr; }
    std::vector<std::string> values(std::string_view key) const override;
    std::string value(std::string_view key) const override;
    std::vector<int64_t> integers(std::string_view key) const override;
    int64_t integer(std::string_view key) const override;
    double number(std::string_view key) const override;
    std::vector<int64_t> ranks_where(std::string_view key) const override;
    std::vector<int64_t> row(std::string_view key) const override;
    std::string word(std::string_view key) const override;
    [[noreturn]] void fail(const std::string &message) const override;

private:
    const MotifKey *find_key(std::string_view key) const;
    std::string_view text(std::string_view key) const;
    void expect_one(std::string_view key, size_t items) const;

    Program &program_;
    const Statement &statement_;
    const Motif &motif_;
    int line_;
};

} // namespace motifdeck
