#include "support/text/toml.h"

#include <algorithm>
#include <utility>

#include "support/text/encoding.h"
#include "support/text/json.h"
#include "support/text/lexing.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

constexpr bool is_bare_key_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' || c == '_';
}

class TomlReader {
 public:
  explicit TomlReader(std::string_view text) : text_(text), rest_(text) {}

  Json document() {
    Json root = Json::object();
    for (Json* table = &root; skip_gap(); need(take_token(rest_, "\n") || rest_.empty() || rest_.starts_with('#'))) {
      if (take(rest_, "[")) {
        table = &header(root);
      } else {
        pair(*table, 0);
      }
    }
    return root;
  }

 private:
  void need(bool holds) const {
    if (!holds) {
      throw Error::malformed(fmt::format("line {} is not valid TOML, or nests deeper than {} levels",
                                         std::count(text_.begin(), text_.end() - rest_.size(), '\n') + 1,
                                         json_depth_limit));
    }
  }

  /// Passes over blanks, line ends and comments, and says whether anything follows.
  bool skip_gap() {
    while (take_token(rest_, "\n") || rest_.starts_with('#')) {
      take_while(rest_, [in_comment = rest_.starts_with('#')](char c) { return in_comment && c != '\n'; });
    }
    return !rest_.empty();
  }

  Json& header(Json& root) {
    const bool is_list = take(rest_, "[");
    int depth = 0;
    Json& place = key(root, depth);
    need(take(rest_, is_list ? "]]" : "]") && (place.is_null() || (is_list ? place.is_array() : place.is_object())));
    return is_list ? place.emplace_back(Json::object()) : place.is_null() ? place = Json::object() : place;
  }

  /// Where a dotted key leads from `table`. In a list of tables it goes on from the last.
  Json& key(Json& table, int& depth) {
    take_while(rest_, is_blank);
    const std::string_view bare = take_while(rest_, is_bare_key_character);
    Json& parent = table.is_array() && !table.empty() ? table.back() : table;
    need(++depth <= json_depth_limit && (parent.is_null() || parent.is_object()));
    Json& place = parent[bare.empty() ? quoted() : std::string(bare)];
    return take_token(rest_, ".") ? key(place, depth) : place;
  }

  void pair(Json& table, int depth) {
    Json& place = key(table, depth);
    need(place.is_null() && take_token(rest_, "="));
    place = value(depth);
  }

  Json value(int depth) {
    need(depth <= json_depth_limit);
    if (take_token(rest_, "[")) {
      return items(Json::array(), "]", depth);
    }
    if (take(rest_, "{")) {
      return items(Json::object(), "}", depth);
    }
    const auto word =
        trim(take_while(rest_, [](char c) { return is_bare_key_character(c) || contains(".+: ", {&c, 1}); }));
    if (word == "true" || word == "false") {
      return word == "true";
    }
    need(word.empty() || word.find_first_of("+-0123456789") == 0 || word == "inf" || word == "nan");
    return word.empty() ? Json(quoted()) : Json(parse_unsigned(replace_all(word, "_", "")).value_or(0));
  }

  Json items(Json all, std::string_view end, int depth) {
    for (bool may_go_on = true; !(skip_gap() && take(rest_, end)); may_go_on = skip_gap() && take(rest_, ",")) {
      need(may_go_on);
      all.is_array() ? all.push_back(value(depth + 1)) : pair(all, depth);
    }
    return all;
  }

  std::string quoted() {
    const std::string fence(3, rest_.starts_with('"') ? '"' : '\'');
    const bool is_long = take(rest_, fence + '\n') || take(rest_, fence);
    const std::string end = fence.substr(is_long ? 0 : 2);
    need(is_long || take(rest_, end));
    std::string text;
    while ((is_long && rest_.starts_with(fence + fence[0])) || !take(rest_, end)) {
      need(!rest_.empty() && (is_long || !rest_.starts_with('\n')));
      text += fence[0] == '"' && take(rest_, "\\") ? escaped() : std::string(next(1));
    }
    return text;
  }

  /// What follows a backslash.
  std::string escaped() {
    if (take_token(rest_, "\n")) {
      take_while(rest_, [](char c) { return is_blank(c) || c == '\n'; });
      return {};
    }
    const std::size_t kind = std::string_view("xuUbtnfre\"\\").find(next(1));
    need(kind != std::string_view::npos);
    if (kind > 2) {
      return {"\b\t\n\f\r\x1b\"\\"[kind - 3]};
    }
    const std::string point = from_hex(next(2U << kind)).value_or("");
    need(!point.empty());
    return to_utf8(std::string(4 - point.size(), '\0') + point, "UTF-32BE");
  }

  std::string_view next(std::size_t count) {
    need(count <= rest_.size());
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

Json parse_toml(std::string_view text) { return TomlReader(text).document(); }

}  // namespace cswbuild::inline support
