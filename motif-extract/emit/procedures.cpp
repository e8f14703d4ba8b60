// Finds statements that come several times, the most saving first.
//
//   [MOTIF] allreduce op=max gap=3us        [PROC] part1 t1=3us
//   [MOTIF] allreduce op=min                  [MOTIF] allreduce op=max gap=t1
//   ...                              ->       ...
//   [MOTIF] allreduce op=max gap=9us        [END]
//   [MOTIF] allreduce op=min                [CALL] part1
//   ...                                     [CALL] part1 t1=9us
//
// Times play no part in the choice, so that the procedures do not depend on timing.
#include "deck/syntax/keys.hpp"
#include "emit/writer.hpp"

#include <deque>
#include <map>
#include <numeric>

namespace motifdeck::extract {
namespace {

// Deeper calls could pass the language's limit on nesting.
constexpr int most_call_depth = 4;
constexpr size_t longest_procedure = 256;
// About this many arguments fill a line.
constexpr double arguments_in_line = 8;

// A value that may differ between the places, and so be a parameter.
struct Blank {
    // Empty for the head.
    std::string key;
    std::string value;
    bool is_time;
};

// A statement without those in it. It is worked out once, as the search goes over the whole deck for each procedure.
struct Description {
    // Of all but the blanks.
    std::vector<uint64_t> hashes;
    std::vector<Blank> blanks;
    int64_t lines = 0;
    int call_depth = 0;
};

// A blank, and where it is just now.
struct Hole {
    Statement *statement;
    const Blank *blank;

    void set(std::string text) const {
        if (blank->key.empty()) {
            statement->head = std::move(text);
        } else {
            statement->with(blank->key, std::move(text));
        }
    }
};

// A statement, with all that is in it.
struct Place {
    std::vector<Statement> *list;
    size_t at;
    // Of all but the holes.
    uint64_t hash = 0;
    // Its range in the list of all holes.
    size_t first_hole = 0;
    size_t holes = 0;
    int64_t lines = 0;
    int call_depth = 0;
};

// Stretches of places that are equal but for their holes.
struct Repeat {
    std::vector<size_t> starts;
    size_t length = 0;
    double gain = 0;
};

class ProcedureMaker {
public:
    explicit ProcedureMaker(std::vector<Statement> &body) : body_(body) {}

    void run() {
        forget_lines(body_);
        for (;;) {
            places_.clear();
            holes_.clear();
            list_places(body_);
            std::vector<size_t> starts(places_.size());
            std::iota(starts.begin(), starts.end(), 0);
            Repeat best{{}, 0, 1};
            grow(starts, 0, 0, best);
            if (best.starts.empty()) {
                break;
            }
            make(best);
        }
        body_.insert(body_.begin(), procedures_.begin(), procedures_.end());
        shorten_guards(body_);
    }

private:
    // A condition round one call becomes a key on it.
    static void shorten_guards(std::vector<Statement> &list) {
        for (Statement &statement : list) {
            if (statement.kind == Kind::when && statement.otherwise.empty() && statement.body.size() == 1 &&
                statement.body[0].kind == Kind::call) {
                statement = Statement(statement.body[0].with("if", statement.head));
            }
            shorten_guards(statement.body);
            shorten_guards(statement.otherwise);
        }
    }

    // Here a statement's line is the number of its description, or 0 until it has one.
    static void forget_lines(std::vector<Statement> &list) {
        for (Statement &statement : list) {
            statement.line = 0;
            forget_lines(statement.body);
            forget_lines(statement.otherwise);
        }
    }

    Description describe(const Statement &statement) const {
        Description own;
        const auto fix = [&](const std::string &text) { own.hashes.push_back(std::hash<std::string>()(text)); };
        const bool is_line =
            statement.kind == Kind::op || statement.kind == Kind::motif || statement.kind == Kind::call;
        own.lines = is_line ? 1 : statement.otherwise.empty() ? 2 : 3;
        size_t width = statement.head.size();
        fix(std::to_string(static_cast<int>(statement.kind)) + (is_line ? statement.head : ""));
        if (statement.kind == Kind::call) {
            const size_t number = std::stoul(statement.head.substr(prefix.size())) - 1;
            own.call_depth = depths_[number];
            for (const Arg &parameter : procedures_[number].args) {
                const std::string *given = statement.find(parameter.key);
                own.blanks.push_back(
                    {parameter.key, given != nullptr ? *given : parameter.value, parameter.key[0] == 't'});
            }
            return own;
        }
        const bool has_group = statement.find("along") != nullptr || statement.find("among") != nullptr;
        for (const KeyInfo &key : keys_of(statement)) {
            const std::string name(key.name);
            const std::string *value = name.empty() ? &statement.head : statement.find(name);
            // These are 0 when left out. Peers may be a table that is read by its name, and a grid is a line's shape.
            const bool may_be_zero = key.meaning == Meaning::time || (name == "comm" && !has_group);
            const bool is_shape = !is_formula(key.meaning) || name == "grid" || name == "along" || name == "among" ||
                                  name == "periodic" || (key.meaning == Meaning::peer && statement.head == "exchange");
            if (value != nullptr ? !is_shape : may_be_zero) {
                fix(name);
                own.blanks.push_back({name, value != nullptr ? *value : "0", key.meaning == Meaning::time});
            } else if (value != nullptr) {
                fix(name + "=" + *value);
                width += name.size() + value->size() + 2;
            }
        }
        // With its sizes and times, such a line goes on in a second.
        own.lines += width > 60 ? 1 : 0;
        return own;
    }

    void add_to(Place &place, Statement &statement) {
        if (statement.line == 0) {
            descriptions_.push_back(describe(statement));
            statement.line = static_cast<int>(descriptions_.size());
        }
        const Description &own = descriptions_[statement.line - 1];
        for (const uint64_t hash : own.hashes) {
            place.hash = mix(place.hash, hash);
        }
        for (const Blank &blank : own.blanks) {
            holes_.push_back({&statement, &blank});
        }
        place.holes += own.blanks.size();
        place.lines += own.lines;
        place.call_depth = std::max(place.call_depth, own.call_depth);
        if (statement.kind == Kind::call) {
            return;
        }
        for (std::vector<Statement> *part : {&statement.body, &statement.otherwise}) {
            std::for_each(part->begin(), part->end(), [&](Statement &inner) { add_to(place, inner); });
            place.hash = mix(place.hash, part->size());
        }
    }

    const Hole &hole_of(size_t place, size_t hole) const { return holes_[places_[place].first_hole + hole]; }

    void list_places(std::vector<Statement> &list) {
        for (size_t at = 0; at < list.size(); ++at) {
            add_to(places_.emplace_back(Place{&list, at, 0, holes_.size()}), list[at]);
        }
        for (Statement &statement : list) {
            list_places(statement.body);
            list_places(statement.otherwise);
        }
    }

    std::vector<std::string> values_of(const Repeat &repeat, size_t at, size_t hole) const {
        std::vector<std::string> values;
        std::transform(repeat.starts.begin(), repeat.starts.end(), std::back_inserter(values),
                       [&](size_t start) { return hole_of(start + at, hole).blank->value; });
        return values;
    }

    size_t parameters_of(const Repeat &repeat) const {
        std::set<std::vector<std::string>> parameters;
        for (size_t at = 0; at < repeat.length; ++at) {
            for (size_t hole = 0; hole < places_[repeat.starts[0] + at].holes; ++hole) {
                const Blank &first = *hole_of(repeat.starts[0] + at, hole).blank;
                const auto differs = [&](size_t start) {
                    return hole_of(start + at, hole).blank->value != first.value;
                };
                if (!first.is_time && std::any_of(repeat.starts.begin(), repeat.starts.end(), differs)) {
                    parameters.insert(values_of(repeat, at, hole));
                }
            }
        }
        return parameters.size();
    }

    static double gain_of(const Repeat &repeat, double lines, size_t parameters) {
        // Half of the lines may have a time that matters.
        const auto count = static_cast<double>(repeat.starts.size());
        return count * lines - (lines + 2 + count) -
               count * (static_cast<double>(parameters) + lines / 2) / arguments_in_line;
    }

    // Lengthens the stretches that begin at `starts`, which are equal so far, and splits them where they differ.
    void grow(const std::vector<size_t> &starts, size_t length, double lines, Repeat &best) const {
        std::map<uint64_t, std::vector<size_t>> longer;
        for (const size_t start : starts) {
            const Place &first = places_[start];
            if (first.at + length < first.list->size() && length < longest_procedure &&
                places_[start + length].call_depth < most_call_depth) {
                longer[places_[start + length].hash].push_back(start);
            }
        }
        for (const auto &[hash, group] : longer) {
            Repeat repeat{{}, length + 1};
            for (const size_t start : group) {
                repeat.starts.insert(repeat.starts.end(),
                                     repeat.starts.empty() || repeat.starts.back() + length < start ? 1 : 0, start);
            }
            if (repeat.starts.size() > 1) {
                const double more_lines = lines + static_cast<double>(places_[group[0] + length].lines);
                if (gain_of(repeat, more_lines, 0) > best.gain) {
                    repeat.gain = gain_of(repeat, more_lines, parameters_of(repeat));
                    best = repeat.gain > best.gain ? repeat : best;
                }
                grow(group, length + 1, more_lines, best);
            }
        }
    }

    void make(const Repeat &repeat) {
        Statement call;
        call.kind = Kind::call;
        call.head = std::string(prefix) + std::to_string(procedures_.size() + 1);
        std::vector<Statement> calls(repeat.starts.size(), call);
        Statement procedure = call;
        procedure.kind = Kind::procedure;
        std::map<std::vector<std::string>, std::string> parameters;
        int depth = 0;
        for (size_t at = 0; at < repeat.length; ++at) {
            const Place &first = places_[repeat.starts[0] + at];
            depth = std::max(depth, first.call_depth + 1);
            for (size_t hole = 0; hole < first.holes; ++hole) {
                const std::vector<std::string> values = values_of(repeat, at, hole);
                const auto uses = [&](const std::string &value) {
                    return std::count(values.begin(), values.end(), value);
                };
                if (uses(values[0]) == static_cast<int64_t>(values.size())) {
                    continue;
                }
                const Hole &own = hole_of(repeat.starts[0] + at, hole);
                const auto [parameter, is_new] = parameters.emplace(values, (own.blank->is_time ? "t" : "n") +
                                                                                std::to_string(parameters.size() + 1));
                own.set(parameter->second);
                const std::string usual = *std::max_element(
                    values.begin(), values.end(), [&](const auto &a, const auto &b) { return uses(a) < uses(b); });
                for (size_t place = 0; place < values.size() && is_new; ++place) {
                    calls[place].args.insert(calls[place].args.end(), values[place] != usual ? 1 : 0,
                                             {parameter->second, values[place]});
                }
                procedure.args.insert(procedure.args.end(), is_new ? 1 : 0, {parameter->second, usual});
            }
        }
        const Place &first = places_[repeat.starts[0]];
        procedure.body.assign(first.list->begin() + first.at, first.list->begin() + first.at + repeat.length);
        // Later and inner places first, so that the others stay where they are.
        for (size_t number = repeat.starts.size(); number-- > 0;) {
            const Place &place = places_[repeat.starts[number]];
            (*place.list)[place.at] = std::move(calls[number]);
            place.list->erase(place.list->begin() + place.at + 1, place.list->begin() + place.at + repeat.length);
        }
        procedures_.push_back(std::move(procedure));
        depths_.push_back(depth);
    }

    static constexpr std::string_view prefix = "part";

    std::vector<Statement> &body_;
    std::deque<Description> descriptions_;
    std::vector<Place> places_;
    std::vector<Hole> holes_;
    std::vector<Statement> procedures_;
    std::vector<int> depths_;
};

} // namespace

void make_procedures(std::vector<Statement> &body) { ProcedureMaker(body).run(); }

} // namespace motifdeck::extract
