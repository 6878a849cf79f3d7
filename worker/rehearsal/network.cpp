#include "worker/rehearsal/network.h"

#include <arpa/inet.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "support/text/text.h"

namespace cswbuild::worker {
namespace {

constexpr auto private_domains = std::to_array<std::string_view>(
    {"cluster", "corp", "home", "home.arpa", "internal", "intranet", "lan", "local", "localdomain", "private", "svc"});

bool is_private_address(std::uint32_t address) {
  const auto is_in = [&](std::uint32_t network, int bits) { return (address ^ network) >> (32 - bits) == 0; };
  return is_in(0x0a000000, 8) || is_in(0xac100000, 12) || is_in(0xc0a80000, 16) || is_in(0x64400000, 10) ||
         is_in(0xa9fe0000, 16);
}

/// The words of each line of a file of the system's, which may not be there.
std::vector<std::vector<std::string>> rows_of(const char* path) {
  std::vector<std::vector<std::string>> rows;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const auto words = split(line, " \t");
    rows.emplace_back(words.begin(), words.end());
  }
  return rows;
}

}  // namespace

Reach reach_of(std::string_view host, const std::vector<std::string>& domains) {
  const std::string name = to_lower(trim(host, "."));
  if (name.starts_with('/') || name.starts_with("127.0.0.1:")) {
    return Reach::user_node;
  }
  if (in_addr address{}; ::inet_pton(AF_INET, name.c_str(), &address) == 1) {
    return is_private_address(ntohl(address.s_addr)) ? Reach::site : Reach::internet;
  }
  if (contains(name, ":")) {
    return name.starts_with('f') ? Reach::site : Reach::internet;
  }
  const auto holds_it = [&](std::string_view domain) { return ("." + name).ends_with("." + std::string(domain)); };
  return !contains(name, ".") || std::ranges::any_of(private_domains, holds_it) ||
                 std::ranges::any_of(domains, holds_it)
             ? Reach::site
             : Reach::internet;
}

std::vector<std::string> site_domains() {
  std::vector<std::string> names;
  if (utsname machine{}; ::uname(&machine) == 0) {
    names.emplace_back(machine.nodename);
  }
  for (const auto& row : rows_of("/etc/resolv.conf")) {
    if (!row.empty() && (row.front() == "search" || row.front() == "domain")) {
      names.insert(names.end(), row.begin() + 1, row.end());
    }
  }
  std::vector<std::string> domains;
  for (const std::string& name : names) {
    if (const auto labels = split(name, "."); labels.size() > 1) {
      domains.push_back(to_lower(std::string(labels[labels.size() - 2]) + "." + std::string(labels.back())));
    }
  }
  return domains;
}

std::set<unsigned long> listening_ports() {
  constexpr std::string_view listening = "0A";
  std::set<unsigned long> ports;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    for (const auto& row : rows_of(table)) {
      if (row.size() > 3 && row[3] == listening) {
        ports.insert(std::stoul(row[1].substr(row[1].rfind(':') + 1), nullptr, 16));
      }
    }
  }
  return ports;
}

}  // namespace cswbuild::worker
