#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace cswbuild::registry {

/// One way to log in that a `WWW-Authenticate` header offers. The scheme and the parameters' names are in lower case.
struct Challenge {
  std::string scheme;
  std::map<std::string, std::string> parameters;

  /// Empty if there is none such.
  [[nodiscard]] std::string parameter(const std::string& name) const;
};

/// `Bearer realm="https://auth.example",scope="repository:a:pull,push", Basic realm=x` is two. It never fails.
std::vector<Challenge> parse_challenges(std::string_view header);

}  // namespace cswbuild::registry
