#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pyspec/version.h"

namespace cswbuild::pyspec {

/// One PEP 440 clause, such as ">=1.2" or "!=1.5.*". The versions that it judges are installed already,
/// so a pre-release is treated as any other.
class Specifier {
 public:
  static std::optional<Specifier> parse(std::string_view text);

  /// Text that is no version meets only `===`.
  [[nodiscard]] bool contains(std::string_view version) const;

  /// As it was written, without white space.
  [[nodiscard]] std::string text() const { return operator_ + operand_; }

 private:
  [[nodiscard]] bool equals(const Version& candidate) const;

  std::string operator_;
  std::string operand_;
  Version version_;
  bool wildcard_ = false;
};

/// Clauses that must all hold: ">=1.2,<2". An empty set holds for everything. Law: `parse(s.text())` is `s`.
struct SpecifierSet {
  std::vector<Specifier> clauses;

  /// Passes over empty clauses, as in ">=3.8,".
  static std::optional<SpecifierSet> parse(std::string_view text);

  [[nodiscard]] bool contains(std::string_view version) const;
  [[nodiscard]] std::string text() const;
};

}  // namespace cswbuild::pyspec
