// Merlin's fat tree, with a table of the ports by which some destinations leave some switches.
//
// Each line of the file `routes` is "SWITCH DESTINATION PORT...". Where it lists several ports, a packet takes the one
// whose buffer is emptiest.
#include <sst/core/sst_config.h>

#include <fstream>
#include <merlin/topology/fattree.h>
#include <sstream>
#include <unordered_map>

namespace motifdeck {

class TabledFatTree : public SST::Merlin::topo_fattree {
public:
    SST_ELI_REGISTER_SUBCOMPONENT(TabledFatTree, "motifdeck_routes", "fattree", SST_ELI_ELEMENT_VERSION(1, 0, 0),
                                  "A fat tree that follows the file `routes`", SST::Merlin::Topology)

    TabledFatTree(SST::ComponentId_t id, SST::Params &params, int ports, int router, int networks)
        : topo_fattree(id, params, ports, router, networks) {
        static const std::unordered_map<int, Table> tables = read_tables();
        if (const auto found = tables.find(router); found != tables.end()) {
            table_ = found->second;
        }
    }

    void route_packet(int port, int channel, SST::Merlin::internal_router_event *packet) override {
        topo_fattree::route_packet(port, channel, packet);
        if (const auto found = table_.find(packet->getDest()); found != table_.end()) {
            const auto room = [&](int out) { return credits_[out * channels_ + packet->getVC()]; };
            const std::vector<int> &ports = found->second;
            packet->setNextPort(
                *std::max_element(ports.begin(), ports.end(), [&](int a, int b) { return room(a) < room(b); }));
        }
    }

    void setOutputBufferCreditArray(const int *credits, int channels) override {
        topo_fattree::setOutputBufferCreditArray(credits, channels);
        credits_ = credits;
        channels_ = channels;
    }

    // As in Merlin's dragonfly, so that a router can give its nodes' links a bandwidth of their own.
    std::string getPortLogicalGroup(int port) const override { return getPortState(port) == R2N ? "host" : "network"; }

private:
    using Table = std::unordered_map<int, std::vector<int>>;

    static std::unordered_map<int, Table> read_tables() {
        std::unordered_map<int, Table> tables;
        std::ifstream file("routes");
        for (std::string line; std::getline(file, line);) {
            std::istringstream numbers(line);
            int router = 0;
            int destination = 0;
            numbers >> router >> destination;
            for (int port = 0; numbers >> port;) {
                tables[router][destination].push_back(port);
            }
        }
        return tables;
    }

    Table table_;
    const int *credits_ = nullptr;
    int channels_ = 0;
};

} // namespace motifdeck
