#include "deck/events/vocabulary.hpp"

#include <array>
#include <unordered_map>

namespace motifdeck {
namespace {

template <Flag flag>
WordKey flag_key(std::string_view name) {
    return {name,
            {"no", "yes"},
            [](const Event &event) -> size_t { return event.has(flag) ? 1 : 0; },
            [](Event &event, size_t word) {
                event.flags &= ~static_cast<uint32_t>(flag);
                if (word != 0) {
                    event.set(flag);
                }
            }};
}

template <auto member>
WordKey enum_key(std::string_view name, std::vector<std::string_view> words) {
    return {name, std::move(words), [](const Event &event) { return static_cast<size_t>(event.*member); },
            [](Event &event, size_t word) {
                event.*member = static_cast<std::remove_reference_t<decltype(event.*member)>>(word);
            }};
}

std::vector<OpInfo> build_op_table() {
    const NumberKey comm{"comm", &Event::comm, Role::comm};
    const NumberKey to{"to", &Event::to, Role::rank};
    const NumberKey from{"from", &Event::from, Role::rank};
    const NumberKey root{"root", &Event::root, Role::rank};
    const NumberKey tag{"tag", &Event::tag, Role::tag};
    const NumberKey tag_in{"tag", &Event::recv_tag, Role::tag};
    const NumberKey sent{"bytes", &Event::bytes, Role::sent};
    const NumberKey received{"bytes", &Event::recv_bytes, Role::received};
    const NumberKey each{"bytes", &Event::bytes, Role::block};
    const NumberKey shares{"bytes", &Event::bytes, Role::shares};
    const NumberKey size{"bytes", &Event::bytes, Role::size};
    const NumberKey block{"block", &Event::block, Role::number};
    const NumberKey stride{"stride", &Event::stride, Role::number};
    const NumberKey offset{"offset", &Event::offset, Role::number};
    const NumberKey count{"count", &Event::count, Role::number};
    const NumberKey partitions{"partitions", &Event::count, Role::number};
    const NumberKey request{"request", &Event::handle, Role::request};
    const NumberKey new_comm{"new", &Event::made, Role::comm};
    const NumberKey window{"window", &Event::handle, Role::window};
    const NumberKey handle{"handle", &Event::handle, Role::open_file};
    const NumberKey file{"file", &Event::file, Role::number, true};
    const NumberKey folder{"folder", &Event::folder, Role::number, true};

    const WordKey mode = enum_key<&Event::mode>("mode", {"standard", "synchronous", "buffered", "ready"});
    const WordKey layout = enum_key<&Event::layout>("layout", {"contiguous", "strided", "irregular"});
    const WordKey type = enum_key<&Event::type>("type", {"byte", "int8", "int16", "int32", "int64", "float32",
                                                         "float64", "long_double", "complex64", "complex128", "int_int",
                                                         "float_int", "double_int", "double_double"});
    const WordKey reduce = enum_key<&Event::reduce>(
        "op", {"sum", "prod", "min", "max", "minloc", "maxloc", "logical", "bitwise", "replace", "no_op", "user"});
    const WordKey memory = enum_key<&Event::memory>("memory", memory_words);
    const WordKey memory_in = enum_key<&Event::recv_memory>("memory", memory_words);
    const WordKey recv_memory = enum_key<&Event::recv_memory>("recv_memory", memory_words);
    const WordKey in_place = flag_key<Flag::in_place>("in_place");
    const WordKey persistent = flag_key<Flag::persistent>("persistent");
    const WordKey polled = flag_key<Flag::polled>("polled");
    const WordKey cancelled = flag_key<Flag::cancelled>("cancelled");
    const WordKey detached = flag_key<Flag::detached>("detached");
    const WordKey collective = flag_key<Flag::collective>("collective");
    const WordKey local = flag_key<Flag::local>("local");

    const std::vector<WordKey> moves = {in_place, persistent, layout, memory, recv_memory};
    const std::vector<WordKey> reduces = {type, reduce, in_place, persistent, memory, recv_memory};
    const std::vector<ListKey> groups = {{"members", &Event::list}, {"remote", &Event::recv_list}};
    const std::vector<ListKey> peers = {{"peers", &Event::list}};
    const std::vector<NumberKey> remote_access = {window, to, offset, size, block};
    const std::vector<NumberKey> file_access = {handle, size, offset, block, stride};

    std::vector<OpInfo> table(op_count);
    const auto add = [&](Op op, std::string_view name, bool nonblocking, std::vector<NumberKey> numbers,
                         std::vector<WordKey> words = {}, std::vector<ListKey> lists = {}) {
        table[static_cast<size_t>(op)] = {
            op, name, nonblocking, std::move(numbers), std::move(words), std::move(lists)};
    };
    add(Op::compute, "compute", false, {{"time", &Event::gap_ns, Role::time}, {"threads", &Event::count, Role::number}},
        {enum_key<&Event::work>("work", {"clock", "arithmetic", "memory"})});
    add(Op::send, "send", true, {comm, to, tag, sent, block, partitions},
        {mode, layout, detached, persistent, cancelled, memory});
    add(Op::recv, "recv", true, {comm, from, tag_in, received, block, partitions},
        {layout, persistent, cancelled, memory_in});
    add(Op::sendrecv, "sendrecv", true,
        {comm,
         to,
         tag,
         sent,
         from,
         {"recv_tag", &Event::recv_tag, Role::tag},
         {"recv_bytes", &Event::recv_bytes, Role::received},
         block},
        {layout, in_place, detached, memory, recv_memory});
    add(Op::probe, "probe", false, {comm, from, tag_in}, {polled});
    add(Op::mprobe, "mprobe", false, {comm, from, tag_in, received, {"new", &Event::made, Role::request}}, {polled});
    add(Op::mrecv, "mrecv", true, {{"message", &Event::handle, Role::request}, block}, {layout, memory_in});
    add(Op::pready, "pready", false, {request, {"first", &Event::offset, Role::number}, count});
    add(Op::wait, "wait", false, {}, {polled}, {{"requests", &Event::list}});
    add(Op::poll, "poll", false, {count});
    add(Op::cancel, "cancel", false, {request});
    add(Op::request_free, "request_free", false, {request});

    add(Op::barrier, "barrier", true, {comm}, {persistent});
    add(Op::bcast, "bcast", true, {comm, root, each, block}, moves);
    add(Op::reduce, "reduce", true, {comm, root, each}, reduces);
    add(Op::allreduce, "allreduce", true, {comm, each}, reduces);
    add(Op::scan, "scan", true, {comm, each}, reduces);
    add(Op::exscan, "exscan", true, {comm, each}, reduces);
    add(Op::gather, "gather", true, {comm, root, each, block}, moves);
    add(Op::scatter, "scatter", true, {comm, root, each, block}, moves);
    add(Op::allgather, "allgather", true, {comm, each, block}, moves);
    add(Op::alltoall, "alltoall", true, {comm, each, block}, moves);
    add(Op::reduce_scatter_block, "reduce_scatter_block", true, {comm, each}, reduces);
    add(Op::gatherv, "gatherv", true, {comm, root, shares, block}, moves);
    add(Op::scatterv, "scatterv", true, {comm, root, shares, block}, moves);
    add(Op::allgatherv, "allgatherv", true, {comm, shares, block}, moves);
    add(Op::reduce_scatter, "reduce_scatter", true, {comm, shares}, reduces);
    add(Op::alltoallv, "alltoallv", true, {comm, shares, block}, moves);
    add(Op::alltoallw, "alltoallw", true, {comm, shares, block}, moves);
    add(Op::neighbor_allgather, "neighbor_allgather", true, {comm, each, block}, moves);
    add(Op::neighbor_alltoall, "neighbor_alltoall", true, {comm, each, block}, moves);
    add(Op::neighbor_allgatherv, "neighbor_allgatherv", true, {comm, shares, block}, moves);
    add(Op::neighbor_alltoallv, "neighbor_alltoallv", true, {comm, shares, block}, moves);

    add(Op::comm_dup, "comm_dup", true, {comm, new_comm});
    add(Op::comm_split, "comm_split", false, {comm, new_comm}, {}, groups);
    add(Op::comm_group, "comm_group", false, {comm, new_comm}, {}, groups);
    add(Op::comm_inter, "comm_inter", false, {comm, new_comm}, {}, groups);
    add(Op::comm_merge, "comm_merge", false, {comm, new_comm}, {}, groups);
    add(Op::comm_graph, "comm_graph", false, {comm, new_comm}, {},
        {{"destinations", &Event::list}, {"sources", &Event::recv_list}});
    add(Op::comm_free, "comm_free", false, {comm});

    add(Op::win_create, "win_create", false, {comm, {"new", &Event::made, Role::window}, size}, {memory});
    add(Op::win_free, "win_free", false, {window});
    add(Op::put, "put", true, remote_access, {layout, memory});
    add(Op::get, "get", true, remote_access, {layout, memory});
    add(Op::accumulate, "accumulate", true, remote_access, {layout, type, reduce, memory});
    add(Op::get_accumulate, "get_accumulate", true, remote_access, {layout, type, reduce, memory});
    add(Op::fence, "fence", false, {window});
    add(Op::lock, "lock", false, {window, to}, {flag_key<Flag::exclusive>("exclusive")});
    add(Op::unlock, "unlock", false, {window, to});
    add(Op::flush, "flush", false, {window, to}, {local});
    add(Op::win_post, "win_post", false, {window}, {}, peers);
    add(Op::win_start, "win_start", false, {window}, {}, peers);
    add(Op::win_complete, "win_complete", false, {window});
    add(Op::win_wait, "win_wait", false, {window});

    const WordKey directory = flag_key<Flag::directory>("directory");
    const WordKey dsync = flag_key<Flag::dsync>("dsync");
    const WordKey via = enum_key<&Event::via>("via", {"api", "descriptor", "sendfile", "copy_file_range"});
    add(Op::open, "open", false, {comm, file, folder, {"new", &Event::made, Role::open_file}},
        {enum_key<&Event::api>("api", {"posix", "stdio", "mpiio", "hdf5"}),
         enum_key<&Event::access>("access", {"read", "write", "readwrite"}), flag_key<Flag::create>("create"),
         flag_key<Flag::truncate>("truncate"), flag_key<Flag::append>("append"), flag_key<Flag::exclusive>("exclusive"),
         flag_key<Flag::sync>("sync"), dsync, flag_key<Flag::direct>("direct"), directory});
    add(Op::close, "close", false, {handle});
    add(Op::read, "read", true, file_access, {collective, via});
    add(Op::write, "write", true, file_access, {collective, via});
    add(Op::sync, "sync", false, {handle}, {local, dsync});
    add(Op::resize, "resize", false, {handle, size, offset}, {flag_key<Flag::allocate>("allocate")});
    add(Op::stat, "stat", false, {file, folder}, {flag_key<Flag::missing>("missing"), directory});
    add(Op::unlink, "unlink", false, {file, folder});
    add(Op::rename, "rename", false,
        {file, folder, {"new", &Event::made, Role::number, true}, {"new_folder", &Event::offset, Role::number, true}},
        {directory});
    add(Op::mkdir, "mkdir", false, {file, folder});
    add(Op::rmdir, "rmdir", false, {file, folder});
    add(Op::readdir, "readdir", false, {file, folder, {"entries", &Event::count, Role::number}});
    add(Op::fstat, "fstat", false, {handle});
    add(Op::buffer, "buffer", false, {handle, {"size", &Event::block, Role::number}});
    add(Op::hint, "hint", false, {{"value", &Event::offset, Role::number}},
        {enum_key<&Event::hint>("key", hint_keys), enum_key<&Event::hint_word>("word", hint_words)});
    add(Op::set_hints, "set_hints", false, {handle});
    add(Op::exit, "exit", false, {});
    add(Op::join, "join", false, {{"child", &Event::tag, Role::number}});
    for (OpInfo &info : table) {
        if (is_io(info.op) && info.op != Op::hint && info.op != Op::set_hints && info.op != Op::join) {
            info.numbers.push_back({"worker", &Event::worker, Role::number});
        }
    }
    add(Op::plugin, "plugin", false, {});
    return table;
}

} // namespace

const OpInfo &op_info(Op op) {
    static const std::vector<OpInfo> table = build_op_table();
    return table[static_cast<size_t>(op)];
}

std::optional<OpName> find_op(std::string_view lower_case_name) {
    static const auto by_name = [] {
        std::unordered_map<std::string_view, Op> names;
        for (size_t index = 0; index < op_count; ++index) {
            names[op_info(static_cast<Op>(index)).name] = static_cast<Op>(index);
        }
        return names;
    }();
    const bool nonblocking = lower_case_name.substr(0, 1) == "i";
    const auto found = by_name.find(lower_case_name.substr(nonblocking ? 1 : 0));
    if (found == by_name.end() || (nonblocking && !op_info(found->second).nonblocking)) {
        return std::nullopt;
    }
    return OpName{found->second, nonblocking};
}

int64_t type_bytes(Type type) {
    constexpr std::array<int64_t, 14> bytes = {1, 1, 2, 4, 8, 4, 8, 16, 8, 16, 8, 8, 12, 16};
    return bytes[static_cast<size_t>(type)];
}

} // namespace motifdeck
