// Sources in Python. An event is a dict of the fields that differ from their defaults.
#include "bindings.hpp"
#include "deck/base/error.hpp"
#include "deck/events/memory_source.hpp"
#include "deck/events/vocabulary.hpp"

#include <algorithm>

namespace motifdeck {
namespace {

// No key of a deck line sets these.
constexpr std::pair<const char *, Flag> keyless_flags[] = {{"setup", Flag::setup}, {"aside", Flag::aside}};

constexpr std::pair<const char *, int64_t Event::*> number_fields[] = {
    {"gap_ns", &Event::gap_ns},
    {"duration_ns", &Event::duration_ns},
    {"comm", &Event::comm},
    {"to", &Event::to},
    {"tag", &Event::tag},
    {"bytes", &Event::bytes},
    {"from", &Event::from},
    {"recv_tag", &Event::recv_tag},
    {"recv_bytes", &Event::recv_bytes},
    {"root", &Event::root},
    {"request", &Event::request},
    {"handle", &Event::handle},
    {"made", &Event::made},
    {"file", &Event::file},
    {"folder", &Event::folder},
    {"worker", &Event::worker},
    {"offset", &Event::offset},
    {"count", &Event::count},
    {"block", &Event::block},
    {"stride", &Event::stride},
};
constexpr std::pair<const char *, List Event::*> list_fields[] = {{"list", &Event::list},
                                                                  {"recv_list", &Event::recv_list}};

// In a deck a reduction's kind is `op`, which here names the operation itself.
py::str field_name(const WordKey &key) { return key.name == "op" ? py::str("reduce") : py::str(key.name); }
py::object decoded(const std::string &name) { return py::bytes(name).attr("decode")("utf-8", "replace"); }
bool is_flag(const WordKey &key) { return key.words[0] == "no"; }

py::dict to_dict(const Event &event) {
    const Event plain;
    py::dict fields;
    fields["op"] = op_info(event.op).name;
    for (const auto &[name, member] : number_fields) {
        if (event.*member != plain.*member) {
            fields[name] = event.*member;
        }
    }
    for (const auto &[name, member] : list_fields) {
        if (!(event.*member).empty()) {
            fields[name] = std::vector<int64_t>((event.*member).begin(), (event.*member).end());
        }
    }
    for (const WordKey &key : op_info(event.op).words) {
        if (key.get(event) != key.get(plain)) {
            fields[field_name(key)] = is_flag(key) ? py::object(py::bool_(true)) : py::str(key.words[key.get(event)]);
        }
    }
    for (const auto &[name, flag] : keyless_flags) {
        if (event.has(flag)) {
            fields[name] = true;
        }
    }
    if (event.thread != 0) {
        fields["thread"] = event.thread;
    }
    if (event.site != 0) {
        fields["site"] = event.site;
    }
    return fields;
}

void push_dict(EventBuffer &buffer, const py::dict &given) {
    const py::dict fields = given.attr("copy")();
    const py::object take = fields.attr("pop");
    Event event;
    const auto name = take("op").cast<std::string>();
    const auto found = find_op(name);
    if (!found || found->nonblocking) {
        throw Error("no operation is called '" + name + "'");
    }
    event.op = found->op;
    for (const auto &[key, member] : number_fields) {
        event.*member = take(key, event.*member).cast<int64_t>();
    }
    const auto list = take("list", py::list()).cast<std::vector<int64_t>>();
    const auto recv_list = take("recv_list", py::list()).cast<std::vector<int64_t>>();
    event.list = list;
    event.recv_list = recv_list;
    for (const WordKey &key : op_info(event.op).words) {
        const py::object value = take(field_name(key), py::none());
        if (value.is_none()) {
            continue;
        }
        const std::string word = is_flag(key) ? (value.cast<bool>() ? "yes" : "no") : value.cast<std::string>();
        const auto at = std::find(key.words.begin(), key.words.end(), word);
        if (at == key.words.end()) {
            throw Error("'" + word + "' is not a choice of " + std::string(key.name));
        }
        key.set(event, at - key.words.begin());
    }
    for (const auto &[name, flag] : keyless_flags) {
        if (take(name, false).cast<bool>()) {
            event.set(flag);
        }
    }
    event.thread = take("thread", 0).cast<uint16_t>();
    event.site = take("site", 0).cast<uint32_t>();
    if (!fields.empty()) {
        throw Error(name + " has no such fields: " + std::string(py::str(fields)));
    }
    buffer.push(event);
}

std::shared_ptr<Source> from_dicts(const std::vector<py::iterable> &ranks, bool complete, int64_t threads) {
    RunInfo info;
    info.ranks = static_cast<int64_t>(ranks.size());
    info.complete = complete;
    info.threads_per_rank = threads;
    auto source = std::make_shared<MemorySource>(info);
    for (int64_t rank = 0; rank < info.ranks; ++rank) {
        for (const py::handle fields : ranks[rank]) {
            push_dict(source->rank(rank), fields.cast<py::dict>());
        }
    }
    return source;
}

} // namespace

void bind_events(py::module_ &module) {
    py::class_<EventStream>(module, "EventStream")
        .def("__iter__", [](const py::object &self) { return self; })
        .def("__next__", [](EventStream &stream) {
            const Event *event = stream.next();
            if (event == nullptr) {
                throw py::stop_iteration();
            }
            return to_dict(*event);
        });
    py::class_<Source, std::shared_ptr<Source>>(module, "Source")
        .def_property_readonly("ranks", [](const Source &source) { return source.info().ranks; })
        .def_property_readonly("complete", [](const Source &source) { return source.info().complete; })
        .def_property_readonly("ranks_per_node", [](const Source &source) { return source.info().ranks_per_node; })
        .def_property_readonly("threads_per_rank", [](const Source &source) { return source.info().threads_per_rank; })
        .def_property_readonly("ranks_per_gpu", [](const Source &source) { return source.info().ranks_per_gpu; })
        .def_property_readonly("omitted", [](const Source &source) { return source.info().omitted; })
        .def("site_name", [](const Source &source, uint32_t site) { return decoded(source.site_name(site)); })
        .def("file_name", [](const Source &source, int64_t file) { return decoded(source.file_name(file)); })
        .def(
            "events",
            [](const Source &source, int64_t rank) {
                if (rank < 0 || rank >= source.info().ranks) {
                    throw py::index_error("no such rank");
                }
                return source.events(rank);
            },
            py::keep_alive<0, 1>());
    module.def("source_from_events", &from_dicts, py::arg("ranks"), py::arg("complete") = true, py::arg("threads") = 0);
}

} // namespace motifdeck
