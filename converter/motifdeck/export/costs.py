"""The platform's processor costs, as curves for the lowering pass (converter/exporters/lower/rules.hpp)."""

from motifdeck.network.platform import Platform
from motifdeck.network.quantities import Curve, value_at


def _overhead_ns(platform: Platform, size: int) -> float:
    return value_at(platform.overheads, size, 0) if size < platform.eager_limit else 0


def _factors_ns(platform: Platform, size: int) -> float:
    """What the factors add to a lone message between two nodes of one switch."""
    route_ns, wire_ns = 2 * platform.latency, 1e9 * size / platform.node_link_bandwidth
    slower = 1 / value_at(platform.bandwidth_factors, size, 1)
    return route_ns * (value_at(platform.latency_factors, size, 1) - 1) + wire_ns * (slower - 1)


def cost_curves(platform: Platform, takes_factors: bool) -> dict[str, Curve]:
    listed = {size for size, _ in (*platform.overheads, *platform.latency_factors, *platform.bandwidth_factors)}
    sizes = sorted({0, platform.eager_limit - 1, platform.eager_limit, *listed})
    # The last line goes on for ever, so it must lie past every bend.
    sizes.append(2 * sizes[-1])

    def send_ns(size: int) -> float:
        return max(0, _overhead_ns(platform, size) + (0 if takes_factors else _factors_ns(platform, size)))

    def line(base_ns: float, bytes_per_s: float) -> Curve:
        return (0, base_ns), (10**9, base_ns + 1e18 / bytes_per_s)

    return {
        "send_cost": tuple((size, send_ns(size)) for size in sizes),
        "recv_cost": tuple((size, _overhead_ns(platform, size)) for size in sizes),
        "reduce_cost": line(platform.reduce_latency, platform.reduce_bandwidth),
        "node_cost": line(platform.node_latency, platform.node_bandwidth),
    }


def unset_costs(platform: Platform, simulator: str) -> list[str]:
    """For a simulator other than SimGrid, which alone takes these."""
    said = {
        f"{simulator} has no factors by message size, so their time for a lone message is charged to its sender.": (
            platform.latency_factors or platform.bandwidth_factors
        ),
        f"{simulator} cannot slow opposite messages: the platform's duplex is left out.": platform.duplex < 2,
    }
    return [sentence for sentence, applies in said.items() if applies]
