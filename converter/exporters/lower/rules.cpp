#include "lower/rules.hpp"

#include "deck/base/error.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace motifdeck {
namespace {

// The number of points, and then each one's bytes and ns.
std::istream &operator>>(std::istream &words, CostCurve &curve) {
    size_t count = 0;
    words >> count;
    curve.points.resize(count);
    for (auto &[bytes, ns] : curve.points) {
        words >> bytes >> ns;
    }
    return words;
}

} // namespace

int64_t CostCurve::ns(int64_t bytes) const {
    if (points.size() < 2) {
        return points.empty() ? 0 : std::llround(points[0].second);
    }
    const auto size = static_cast<double>(bytes);
    const auto high =
        std::partition_point(points.begin() + 1, points.end() - 1, [&](auto &point) { return point.first <= size; });
    const auto low = high - 1;
    const double slope = (high->second - low->second) / (high->first - low->first);
    return std::llround(std::max(0.0, low->second + slope * (size - low->first)));
}

LoweringRules LoweringRules::parse(const std::string &text) {
    LoweringRules rules;
    std::istringstream words(text);
    for (std::string key; words >> key;) {
        const auto read = [&](const char *name, auto &value) { return key == name && words >> value; };
        if (!read("collectives", rules.collectives) && !read("self_messages", rules.self_messages) &&
            !read("eager_bytes", rules.eager_bytes) && !read("max_message_bytes", rules.max_message_bytes) &&
            !read("storage_servers", rules.storage_servers) && !read("stripe_bytes", rules.stripe_bytes) &&
            !read("ends_with_barrier", rules.ends_with_barrier) && !read("send_cost", rules.send_cost) &&
            !read("recv_cost", rules.recv_cost) && !read("reduce_cost", rules.reduce_cost) &&
            !read("node_cost", rules.node_cost) && !read("untimed_node_ranks", rules.untimed_node_ranks)) {
            throw Error("cannot read the rule " + key + "; export the deck again");
        }
    }
    return rules;
}

} // namespace motifdeck
