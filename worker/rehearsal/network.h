#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace cswbuild::worker {

/// Where a host is that a loader tried to reach.
enum class Reach {
  user_node,  ///< Loopback or a socket file, which no worker shares.
  site,       ///< The workers may well reach it.
  internet,
};

/// Judges by the name alone, and asks no name server. `domains` are the site's own.
Reach reach_of(std::string_view host, const std::vector<std::string>& domains);

/// The organisation's domain, such as `example.org`, of this machine's name and of each domain that it searches.
std::vector<std::string> site_domains();

/// The TCP ports on which something listens on this machine.
std::set<unsigned long> listening_ports();

}  // namespace cswbuild::worker
