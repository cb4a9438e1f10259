// The rates of flows in SimGrid's plain max-min model.
//
// It is given the files that `hpcsite fabric simulate` writes for --links and --flows, and takes
// from them the links' speeds and the flows' routes. It prints the seconds that SimGrid took to
// start the flows and share the links among them, and then each flow's rate in GB/s.
#include <chrono>
#include <cstdio>
#include <fstream>
#include <map>
#include <simgrid/s4u.hpp>
#include <sstream>

namespace sg = simgrid::s4u;
using Row = std::vector<std::string>;

// No flow ends within the moment that is simulated.
constexpr double BYTES = 1e12, MOMENT = 1;

static Row split(const std::string &text, char mark) {
    Row cells;
    std::istringstream stream(text);
    for (std::string cell; std::getline(stream, cell, mark);)
        cells.push_back(cell);
    return cells;
}

static std::vector<Row> rows(const char *path) {
    std::vector<Row> rows;
    std::ifstream file(path);
    std::string line;
    for (std::getline(file, line); std::getline(file, line);)
        rows.push_back(split(line, ','));
    return rows;
}

int main(int argc, char **argv) {
    sg::Engine engine(&argc, argv);
    for (auto setting : {"network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0"})
        sg::Engine::set_config(setting);

    auto *zone = sg::create_full_zone("fabric");
    std::vector<sg::Link *> links;
    for (const Row &link : rows(argv[1]))
        links.push_back(zone->create_link(link[0], std::stod(link[3]) * 1e9)->seal());
    const auto flows = rows(argv[2]);
    std::map<std::string, sg::Host *> hosts;
    for (const Row &flow : flows)
        for (const auto &name : {flow[1], flow[2]})
            if (!hosts.count(name))
                hosts[name] = zone->create_host(name, 1e9)->seal();
    for (const Row &flow : flows) {
        std::vector<sg::LinkInRoute> route;
        for (const auto &link : split(flow[5], ' '))
            route.emplace_back(links[std::stoul(link)]);
        zone->add_route(hosts[flow[1]]->get_netpoint(), hosts[flow[2]]->get_netpoint(), nullptr,
                        nullptr, route, false);
    }
    zone->seal();

    const auto began = std::chrono::steady_clock::now();
    std::vector<sg::CommPtr> comms;
    for (const Row &flow : flows)
        comms.push_back(sg::Comm::sendto_async(hosts[flow[1]], hosts[flow[2]], BYTES));
    engine.run_until(MOMENT);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;

    std::printf("%f\n", took.count());
    for (const auto &comm : comms)
        std::printf("%.12g\n", (BYTES - comm->get_remaining()) / MOMENT / 1e9);
    std::fflush(stdout);
    std::_Exit(0);
}
