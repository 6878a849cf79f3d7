#include <array>
#include <charconv>

#include "pyspec/lexing.h"
#include "resolver/index/page.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

constexpr std::string_view html_blanks = " \t\r\n\f";

/// Of "amp" or "#x2B". Only ASCII matters in a link; any other entity stays as it is written.
std::optional<char> entity_character(std::string_view entity) {
  constexpr std::array<std::pair<std::string_view, char>, 6> named = {
      {{"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}, {"plus", '+'}}};
  for (const auto& [name, character] : named) {
    if (name == entity) {
      return character;
    }
  }
  if (!entity.starts_with('#')) {
    return std::nullopt;
  }
  const bool hex = entity.starts_with("#x") || entity.starts_with("#X");
  unsigned code = 0;
  const auto [end, error] = std::from_chars(entity.begin() + (hex ? 2 : 1), entity.end(), code, hex ? 16 : 10);
  return error == std::errc() && end == entity.end() && code < 0x80 ? std::optional<char>(code) : std::nullopt;
}

std::string decode_entities(std::string_view text) {
  constexpr std::size_t longest_entity = 10;
  std::string decoded;
  for (auto start = text.find('&'); start != std::string_view::npos; start = text.find('&')) {
    decoded += text.substr(0, start);
    text.remove_prefix(start + 1);
    const auto end = text.substr(0, longest_entity).find(';');
    const auto character = end == std::string_view::npos ? std::nullopt : entity_character(text.substr(0, end));
    decoded += character.value_or('&');
    text.remove_prefix(character ? end + 1 : 0);
  }
  return decoded += text;
}

/// Steps through the tags of a page, as leniently as a browser does.
class HtmlTags {
 public:
  explicit HtmlTags(std::string_view text) : rest_(text) {}

  bool next() {
    attributes_.clear();
    skip_raw_text();
    has_text_ |= !trim(take(start_of_markup())).empty();
    if (rest_.empty()) {
      return false;
    }
    take(1);
    if (rest_.starts_with("!--")) {
      name_ = "!--";
      take(rest_.find("-->"));
      take(3);
      return true;
    }
    if (!rest_.empty() && pyspec::is_letter(rest_.front())) {
      name_ = to_lower(take(rest_.find_first_of(" \t\r\n\f/>")));
      while (read_attribute()) {
      }
    } else {
      name_.clear();
      take(rest_.find('>'));
    }
    if (take(1).empty()) {
      throw Error::malformed("the page ends in the middle of a tag");
    }
    return true;
  }

  [[nodiscard]] const std::string& name() const { return name_; }

  /// Whether there has been any text between the tags.
  [[nodiscard]] bool has_text() const { return has_text_; }

  [[nodiscard]] std::optional<std::string> attribute(std::string_view wanted) const {
    for (const auto& [name, value] : attributes_) {
      if (name.size() == wanted.size() && to_lower(name) == wanted) {
        return decode_entities(value);
      }
    }
    return std::nullopt;
  }

 private:
  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  /// A `<` that starts no tag, comment or declaration is text.
  [[nodiscard]] std::size_t start_of_markup() const {
    auto at = rest_.find('<');
    while (at != std::string_view::npos && at + 1 < rest_.size() && !pyspec::is_letter(rest_[at + 1]) &&
           !contains("/!?", rest_.substr(at + 1, 1))) {
      at = rest_.find('<', at + 1);
    }
    return at;
  }

  /// Nothing in a script or a style sheet is a tag, but its end.
  void skip_raw_text() {
    if (name_ != "script" && name_ != "style") {
      return;
    }
    auto at = rest_.find("</");
    while (at != std::string_view::npos && to_lower(rest_.substr(at + 2, name_.size())) != name_) {
      at = rest_.find("</", at + 2);
    }
    take(at);
  }

  bool read_attribute() {
    constexpr std::size_t attribute_limit = 64;
    take(rest_.find_first_not_of(" \t\r\n\f/"));
    if (rest_.empty() || rest_.front() == '>') {
      return false;
    }
    const std::string_view name = take(rest_.find_first_of(" \t\r\n\f/=>", 1));
    take(rest_.find_first_not_of(html_blanks));
    const std::string_view value = rest_.starts_with('=') ? read_value() : std::string_view();
    if (attributes_.size() < attribute_limit) {
      attributes_.emplace_back(name, value);
    }
    return true;
  }

  std::string_view read_value() {
    take(rest_.find_first_not_of(html_blanks, 1));
    if (!rest_.starts_with('"') && !rest_.starts_with('\'')) {
      return take(rest_.find_first_of(" \t\r\n\f>"));
    }
    const char quote = take(1).front();
    const std::string_view value = take(rest_.find(quote));
    take(1);
    return value;
  }

  std::string_view rest_;
  std::string name_;
  std::vector<std::pair<std::string_view, std::string_view>> attributes_;
  bool has_text_ = false;
};

PublishedFile file_of_link(std::string_view link) {
  const auto [address, fragment] = split_once(link, "#").value_or(std::pair(link, std::string_view()));
  const bool is_hash = contains(fragment, "=") && (fragment.starts_with("sha") || fragment.starts_with("md5="));
  return {.name = percent_decode(name_of(address.substr(0, address.find('?')))),
          .url = std::string(address),
          .hash = std::string(is_hash ? fragment.substr(0, fragment.find('&')) : "")};
}

/// How index servers, and web servers that list a folder, head a list that may be empty.
bool has_listing_title(std::string_view text) {
  const std::string start = to_lower(text.substr(0, 4 * KiB));
  return contains(start, "links for ") || contains(start, ">index of ") || contains(start, ">directory listing for ");
}

}  // namespace

PublishedFiles parse_html_page(std::string_view text, const Url& url, const KeepFile& keep) {
  PublishedFiles files;
  std::optional<Url> base;
  bool is_listing = has_listing_title(text);
  bool is_interactive = false;
  HtmlTags tags(text);
  while (tags.next()) {
    if (tags.name() == "a") {
      PublishedFile file = file_of_link(trim(tags.attribute("href").value_or("")));
      is_listing = is_listing || Release::of_file(file.name);
      if (keep(file.name)) {
        file.yanked = tags.attribute("data-yanked");
        file.requires_python = tags.attribute("data-requires-python").value_or("");
        files.push_back(std::move(file));
      }
    } else if (tags.name() == "base" && !base && tags.attribute("href")) {
      base = url.resolve(held(tags.attribute("href")));
    } else if (tags.name() == "meta" && tags.attribute("name") == "pypi:repository-version") {
      check_api_version(tags.attribute("content").value_or("1"));
      is_listing = true;
    } else if (tags.name() == "form" || tags.name() == "input" || tags.name() == "script" ||
               (tags.name() == "meta" && to_lower(tags.attribute("http-equiv").value_or("")) == "refresh")) {
      is_interactive = true;
    }
  }
  if (!is_listing && (is_interactive || tags.has_text() || trim(text).empty())) {
    throw Error::malformed("it sent a page that is no list of files, perhaps a login page");
  }
  if (base && base->scheme == "file" && url.scheme != "file") {
    throw Error::malformed("its links start from a folder on this machine");
  }
  for (PublishedFile& file : files) {
    file = anchored(std::move(file), base ? *base : url);
  }
  return files;
}

}  // namespace cswbuild::resolver
