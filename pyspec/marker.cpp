#include "pyspec/marker.h"

#include <fmt/core.h>

#include "pyspec/lexing.h"
#include "pyspec/name.h"
#include "pyspec/specifier.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::pyspec {
namespace {

struct Operand {
  enum class Kind { literal, text, version, extra };

  Kind kind;
  std::string value;
};

// The names with dots are older spellings, which published packages still have.
std::optional<Operand> marker_variable(std::string_view name, const Target& target, std::string_view extra) {
  if (name == "extra") {
    return Operand{Operand::Kind::extra, std::string(extra)};
  }
  if (name == "python_version") {
    return Operand{Operand::Kind::version, target.python.text()};
  }
  if (name == "python_full_version" || name == "implementation_version") {
    return Operand{Operand::Kind::version, fmt::format("{}.{}", target.python.text(), target.python_patch)};
  }
  if (name == "platform_release") {
    return Operand{Operand::Kind::version, ""};
  }
  const std::initializer_list<std::pair<std::string_view, std::string_view>> texts{
      {"implementation_name", "cpython"},
      {"os_name", "posix"},
      {"os.name", "posix"},
      {"platform_machine", target.machine},
      {"platform.machine", target.machine},
      {"platform_python_implementation", "CPython"},
      {"platform.python_implementation", "CPython"},
      {"python_implementation", "CPython"},
      {"platform_system", "Linux"},
      {"platform_version", ""},
      {"platform.version", ""},
      {"sys_platform", "linux"},
      {"sys.platform", "linux"},
  };
  for (const auto& [known, value] : texts) {
    if (name == known) {
      return Operand{Operand::Kind::text, std::string(value)};
    }
  }
  return std::nullopt;
}

// Text has no order: as in `packaging`, `<=` and `>=` mean `==` there.
bool comparison_holds(Operand left, std::string_view comparison, Operand right) {
  const Operand::Kind kind = left.kind == Operand::Kind::literal ? right.kind : left.kind;
  if (kind == Operand::Kind::extra) {
    left.value = normalise_name(left.value);
    right.value = normalise_name(right.value);
  }
  if (comparison == "in" || comparison == "not in") {
    return contains(right.value, left.value) == (comparison == "in");
  }
  if (kind == Operand::Kind::version) {
    if (const auto specifier = Specifier::parse(std::string(comparison) + right.value)) {
      return specifier->contains(left.value);
    }
  }
  if (comparison == "!=") {
    return left.value != right.value;
  }
  return (comparison == "==" || comparison == "<=" || comparison == ">=") && left.value == right.value;
}

// Evaluates as it reads, and reads everything, so whether a text is well formed does not depend on the target.
class MarkerEvaluation {
 public:
  MarkerEvaluation(std::string_view text, const Target& target, std::string_view extra)
      : rest_(text), target_(target), extra_(extra) {}

  [[nodiscard]] bool has_met_nesting_limit() const { return too_deep_; }

  [[nodiscard]] const std::optional<std::set<std::string>>& named_extras() const { return named_extras_; }

  std::optional<bool> result() {
    const bool value = read_or(0);
    return well_formed_ && rest_.empty() ? std::optional(value) : std::nullopt;
  }

 private:
  bool read_or(std::size_t depth) {
    bool value = read_and(depth);
    while (well_formed_ && take_keyword("or")) {
      value |= read_and(depth);
    }
    return value;
  }

  bool read_and(std::size_t depth) {
    bool value = read_term(depth);
    while (well_formed_ && take_keyword("and")) {
      value &= read_term(depth);
    }
    return value;
  }

  bool read_term(std::size_t depth) {
    if (take_token(rest_, "(")) {
      too_deep_ |= depth == marker_nesting_limit;
      const bool value = !too_deep_ && read_or(depth + 1);
      well_formed_ &= !too_deep_ && take_token(rest_, ")");
      return value;
    }
    const auto left = take_operand();
    const std::string_view comparison = take_operator();
    const auto right = take_operand();
    well_formed_ &= left && !comparison.empty() && right;
    if (!well_formed_) {
      return false;
    }
    note_extra(held(left), comparison, held(right));
    note_extra(held(right), comparison, held(left));
    return comparison_holds(held(left), comparison, held(right));
  }

  void note_extra(const Operand& side, std::string_view comparison, const Operand& other) {
    if (side.kind != Operand::Kind::extra || !named_extras_) {
      return;
    }
    if (comparison == "==" && other.kind == Operand::Kind::literal) {
      named_extras_->insert(normalise_name(other.value));
    } else {
      named_extras_.reset();
    }
  }

  std::optional<Operand> take_operand() {
    for (const std::string_view quote : {"\"", "'"}) {
      if (take_token(rest_, quote)) {
        const std::string value(take_while(rest_, [&](char c) { return c != quote.front(); }));
        return take(rest_, quote) ? std::optional(Operand{Operand::Kind::literal, value}) : std::nullopt;
      }
    }
    return marker_variable(take_while(rest_, is_name_character), target_, extra_);
  }

  std::string_view take_operator() {
    if (take_keyword("not")) {
      return take_keyword("in") ? "not in" : "";
    }
    return take_keyword("in") ? "in" : take_comparison(rest_);
  }

  bool take_keyword(std::string_view keyword) {
    take_while(rest_, is_blank);
    std::string_view ahead = rest_;
    return take_while(ahead, is_name_character) == keyword && take(rest_, keyword);
  }

  std::string_view rest_;
  const Target& target_;
  std::string_view extra_;
  bool well_formed_ = true;
  bool too_deep_ = false;
  std::optional<std::set<std::string>> named_extras_ = std::set<std::string>();
};

}  // namespace

std::optional<Marker> Marker::parse(std::string_view text) {
  text = trim(text);
  return MarkerEvaluation(text, Target{}, {}).result().has_value() ? std::optional(Marker(text)) : std::nullopt;
}

bool Marker::nests_too_deeply(std::string_view text) {
  const Target any;
  MarkerEvaluation evaluation(text, any, {});
  return !evaluation.result().has_value() && evaluation.has_met_nesting_limit();
}

std::optional<std::set<std::string>> Marker::named_extras() const {
  const Target any;
  MarkerEvaluation evaluation(text_, any, {});
  evaluation.result();
  return evaluation.named_extras();
}

bool Marker::holds(const Target& target, std::string_view extra) const {
  return MarkerEvaluation(text_, target, extra).result().value_or(false);
}

}  // namespace cswbuild::pyspec
