#include "cluster/client/schema_fit.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "cluster/client/text_proto.h"
#include "support/text.h"

namespace cswbuild::cluster {
namespace {

bool looks_like_proto_number(std::string_view word, bool fractional) {
  const std::string digits = to_lower(word.substr(word.starts_with('-') || word.starts_with('+') ? 1 : 0));
  if (fractional && (digits == "inf" || digits == "infinity" || digits == "nan")) {
    return true;
  }
  const std::string_view decimal = fractional ? "0123456789.e+-f" : "0123456789";
  return digits.find_first_of("0123456789") <= 1 &&
         digits.find_first_not_of(digits.starts_with("0x") ? "0123456789abcdefx" : decimal) == std::string::npos;
}

/// What the field takes, if `value` is not that.
std::optional<std::string> wanted_instead(const TextValue& value, const Schema::Field& field, const Schema& schema) {
  const auto unless = [](bool fits, std::string wanted) { return fits ? std::nullopt : std::optional(wanted); };
  const bool word = value.kind == TextValue::Kind::word;
  if (schema.messages.contains(field.type)) {
    return unless(value.kind == TextValue::Kind::message, "fields in braces");
  }
  if (field.type == "string" || field.type == "bytes") {
    return unless(value.kind == TextValue::Kind::string, "a string in quotes");
  }
  if (field.type == "bool") {
    return unless(value.as_bool().has_value(), "`true` or `false`");
  }
  const bool fractional = field.type == "float" || field.type == "double";
  const bool number = word && looks_like_proto_number(value.text, fractional);
  if (field.type == "enum") {
    return unless(number || (word && std::ranges::count(field.choices, value.text) > 0),
                  "one of " + quoted_list(field.choices, 8));
  }
  return unless(number, fractional ? "a number" : "a whole number");
}

/// One pass over a text. A merge can bring copies together, which the next pass finds.
struct SchemaPass {
  std::string_view text;
  const Schema& schema;
  std::set<std::string>& dropped;
  std::set<std::string>& replaced;
  std::vector<TextEdit> edits;

  void check_types(const TextValue& message, const std::string& type, const std::string& prefix) const {
    for (const TextField& field : message.fields) {
      const Schema::Field* known = schema.member(type, field.name);
      if (known == nullptr) {
        continue;
      }
      const std::string path = prefix + field.name;
      if (field.list && !known->repeated) {
        throw malformed_at(text, field.begin, fmt::format("`{}` takes one value, not a list", path));
      }
      for (const TextValue& value : field.values) {
        if (const auto wanted = wanted_instead(value, *known, schema)) {
          throw malformed_at(text, value.begin, fmt::format("`{}` takes {}", path, *wanted));
        }
        check_types(value, known->type, path + ".");
      }
    }
  }

  void merge(const TextField& first, const TextField& copy) {
    const TextValue& from = copy.values.front();
    const std::size_t closer = first.values.front().end - 1;
    edits.push_back({closer, closer, " " + std::string(text.substr(from.begin + 1, from.end - from.begin - 2))});
    edits.push_back(removal_of(text, copy));
  }

  void fit(const TextValue& message, const std::string& type, const std::string& prefix) {
    std::map<std::string_view, const TextField*> kept;
    for (const TextField& field : message.fields) {
      const std::string path = prefix + field.name;
      const Schema::Field* known = schema.member(type, field.name);
      if (known == nullptr) {
        dropped.insert(path);
        edits.push_back(removal_of(text, field));
      } else if (known->repeated || kept.try_emplace(field.name, &field).second) {
        for (const TextValue& value : field.values) {
          fit(value, known->type, path + ".");
        }
      } else if (schema.messages.contains(known->type)) {
        merge(*kept[field.name], field);
      } else {
        replaced.insert(path);
        edits.push_back(removal_of(text, *std::exchange(kept[field.name], &field)));
      }
    }
  }
};

}  // namespace

DerivedArgs fit_to_schema(std::string_view text, const Schema& schema) {
  std::string current(text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  std::set<std::string> dropped;
  std::set<std::string> replaced;
  while (true) {
    const TextValue root = parse_text_proto(current);
    SchemaPass pass{current, schema, dropped, replaced};
    pass.check_types(root, schema.root, "");
    pass.fit(root, schema.root, "");
    if (pass.edits.empty()) {
      return {current, {dropped.begin(), dropped.end()}, {replaced.begin(), replaced.end()}};
    }
    current = apply_edits(current, std::move(pass.edits));
  }
}

}  // namespace cswbuild::cluster
