#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"
#include "support/finding.h"
#include "support/stream.h"

namespace cswbuild::cluster {

constexpr std::uint64_t cluster_config_size_limit = 4 * MiB;

/// A certificate authority that one of Cerebras's files names.
struct Certificate {
  std::string source;            ///< For messages: "`/opt/cerebras/config_v2`: namespace `a`".
  std::optional<fs::path> file;  ///< Unset where the config holds the certificate itself.
  std::string data;              ///< What the config holds, decoded.

  /// The PEM certificates, without a private key or whatever else stands beside them. Having none is an error.
  [[nodiscard]] std::string read() const;
};

/// The current cluster of a user node's config, in the form of release 1 or of release 2.
struct ClusterConfig {
  fs::path file;
  std::string name;
  std::string server;  ///< The management address, which is no registry.
  std::string authority;
  std::vector<std::string> namespaces;
  std::vector<Certificate> certificates;
};

/// Each error names `file`. Where the context leads to no cluster and there is only one, takes that, with a warning.
ClusterConfig parse_cluster_config(std::string_view json, const fs::path& file, Findings& findings);

}  // namespace cswbuild::cluster
