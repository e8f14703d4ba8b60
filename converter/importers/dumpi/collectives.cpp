// DUMPI's records of collectives, as calls.
#include "deck/base/error.hpp"
#include "deck/events/vocabulary.hpp"
#include "importers/dumpi/rank_reader.hpp"

#include <algorithm>

namespace motifdeck::importers::dumpi {

void RankReader::set_reduction(Event &call, int64_t type, int64_t op, int64_t common_bytes) {
    constexpr std::array<Reduce, 14> by_code = {Reduce::user,    Reduce::max,     Reduce::min,     Reduce::sum,
                                                Reduce::prod,    Reduce::logical, Reduce::bitwise, Reduce::logical,
                                                Reduce::bitwise, Reduce::logical, Reduce::bitwise, Reduce::minloc,
                                                Reduce::maxloc,  Reduce::replace};
    call.reduce = op < static_cast<int64_t>(by_code.size()) ? by_code[op] : Reduce::user;
    const Datatype &given = types_[type];
    const bool known = given.element && type_bytes(*given.element) == given.bytes;
    call.type = known ? *given.element : likely_type(std::max<int64_t>(given.bytes, 0), call.reduce);
    if (common_bytes % type_bytes(call.type) != 0) {
        // One of the rare pairs that a deck has no type for.
        call.reduce = Reduce::user;
        call.type = Type::byte;
    }
}

List RankReader::shares(std::vector<int64_t> &list, const std::vector<int64_t> &counts, int64_t type) {
    list.clear();
    for (const int64_t count : counts) {
        list.push_back(bytes(count, type));
    }
    return list;
}

// DUMPI does not record MPI_IN_PLACE, under which the sending arguments are arbitrary. Sizes therefore
// come from the receiving side wherever that has them.
bool RankReader::collective(const DumpiRecord &record) {
    const auto &n = record.numbers;
    const auto &arrays = record.arrays;
    Event call;
    const auto make = [&](Op op, int64_t handle, int64_t root = none) {
        call.op = op;
        call.comm = comm(handle);
        call.root = root;
    };
    const auto reduction = [&](Op op, int64_t handle, int64_t root = none) {
        make(op, handle, root);
        call.bytes = bytes(n[0], n[1]);
        set_reduction(call, n[1], n[2], call.bytes);
    };
    const auto in_place_if = [&](bool shown) {
        if (shown) {
            call.set(Flag::in_place);
        }
        return shown;
    };
    const auto rooted = [&](Op op) {
        make(op, n[4], n[3]);
        call.bytes = n[0] == n[3] ? payload(call, n[5], n[6]) : payload(call, n[1], n[2]);
    };
    const auto even = [&](Op op) {
        make(op, n[4]);
        call.bytes = payload(call, n[2], n[3]);
        in_place_if(n[1] == datatype_null);
    };
    switch (record.function) {
    case id("MPI_Barrier"):
        make(Op::barrier, n[0]);
        break;
    case id("MPI_Bcast"):
        make(Op::bcast, n[3], n[2]);
        call.bytes = payload(call, n[0], n[1]);
        break;
    case id("MPI_Gather"):
        rooted(Op::gather);
        break;
    case id("MPI_Scatter"):
        rooted(Op::scatter);
        break;
    case id("MPI_Gatherv"):
        make(Op::gatherv, n[5], n[4]);
        call.bytes = n[0] == n[4] ? 0 : payload(call, n[2], n[3]);
        call.recv_list = shares(recv_list_, arrays[0], n[6]);
        break;
    case id("MPI_Scatterv"):
        make(Op::scatterv, n[6], n[5]);
        call.bytes = n[0] == n[5] ? 0 : payload(call, n[3], n[4]);
        call.list = shares(list_, arrays[0], n[2]);
        break;
    case id("MPI_Allgather"):
        even(Op::allgather);
        break;
    case id("MPI_Alltoall"):
        even(Op::alltoall);
        break;
    case id("MPI_Allgatherv"):
        make(Op::allgatherv, n[4]);
        call.recv_list = shares(recv_list_, arrays[0], n[3]);
        in_place_if(n[2] == datatype_null);
        break;
    case id("MPI_Alltoallv"):
        make(Op::alltoallv, n[3]);
        call.recv_list = shares(recv_list_, arrays[2], n[2]);
        call.list =
            in_place_if(n[1] == datatype_null || arrays[0].empty()) ? call.recv_list : shares(list_, arrays[0], n[1]);
        break;
    case id("MPI_Alltoallw"): {
        make(Op::alltoallw, n[1]);
        const auto typed = [&](std::vector<int64_t> &list, size_t counts, size_t types) {
            if (arrays[counts].size() != arrays[types].size()) {
                throw Error("a collective's arrays differ in length");
            }
            list.clear();
            for (size_t index = 0; index < arrays[counts].size(); ++index) {
                list.push_back(bytes(arrays[counts][index], arrays[types][index]));
            }
            return List(list);
        };
        call.recv_list = typed(recv_list_, 3, 5);
        call.list = in_place_if(arrays[0].empty()) ? call.recv_list : typed(list_, 0, 2);
        break;
    }
    case id("MPI_Reduce"):
        reduction(Op::reduce, n[4], n[3]);
        break;
    case id("MPI_Allreduce"):
        reduction(Op::allreduce, n[3]);
        break;
    case id("MPI_Scan"):
        reduction(Op::scan, n[3]);
        break;
    case id("MPI_Exscan"):
        reduction(Op::exscan, n[3]);
        break;
    case id("MPI_Reduce_scatter"):
        make(Op::reduce_scatter, n[3]);
        call.recv_list = shares(recv_list_, arrays[0], n[1]);
        set_reduction(call, n[1], n[2], std::max<int64_t>(types_[n[1]].bytes, 0));
        break;
    default:
        return false;
    }
    out_.add(call, record.span);
    return true;
}

} // namespace motifdeck::importers::dumpi
