#include "support/yaml.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "support/fs/file.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

constexpr std::string_view yaml_syntax_hint = "check the quotes, brackets and indentation on that line and before it";

constexpr std::string_view no_break_space = "\u00a0";

Error no_break_space_error(const fs::path& file, int line) {
  return error_at(file, line, "a no-break space stands for a space", "type a plain space in its place");
}

int line_of(const YAML::Mark& mark) { return std::max(mark.line, 0) + 1; }

/// Builds the tree from the parser's events, and so meets each limit before the memory or the stack is spent.
class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(fs::path file) : file_(std::move(file)) {}

  Yaml take() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // The parser makes endless empty documents of a stray comma.
    if (std::exchange(document_start_, mark.pos) == mark.pos) {
      throw error_at(file_, line_of(mark), "this is not valid YAML: a stray character", yaml_syntax_hint);
    }
  }
  void OnDocumentEnd() override {}

  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open({.kind = Yaml::Kind::mapping, .line = line_of(mark)}, anchor);
  }
  void OnMapEnd() override { close(); }

  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open({.kind = Yaml::Kind::list, .line = line_of(mark)}, anchor);
  }
  void OnSequenceEnd() override { close(); }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    if (tag == "?" && text.starts_with(no_break_space)) {  // "?" is the tag of plain text.
      throw no_break_space_error(file_, line_of(mark));
    }
    const bool is_merge_key = text == "<<" && tag != "!";  // "!" is the tag of what stands in quotes.
    finish({.kind = Yaml::Kind::scalar, .text = text, .line = line_of(mark), .quoted = tag == "!"}, anchor,
           is_merge_key);
  }
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { finish({.line = line_of(mark)}, anchor); }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end()) {
      throw error_at(file_, line_of(mark), "an alias stands inside the value that it names", "write the value out");
    }
    charge_tree(found->second, open_.size(), line_of(mark));
    Yaml copy = found->second;
    copy.line = line_of(mark);
    attach(std::move(copy), false);
  }

 private:
  /// A list or a mapping whose end is still to come.
  struct Collection {
    Yaml value;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::optional<Yaml> key;  ///< Waits for its value.
    bool key_merges = false;
    std::vector<Yaml> merged;  ///< What `<<` offers, strongest first.
  };

  void charge(const Yaml& value, std::size_t depth, int line) {
    bytes_ += value.key.size() + value.text.size();
    if (depth > yaml_depth_limit) {
      throw error_at(file_, line, fmt::format("this nests deeper than the limit of {} levels", yaml_depth_limit),
                     "flatten it");
    }
    if (++nodes_ > yaml_node_limit || bytes_ > yaml_size_limit) {
      throw error_at(
          file_, line,
          fmt::format("the values exceed the limit of {} items or {} bytes", yaml_node_limit, yaml_size_limit),
          "use fewer values, or fewer aliases");
    }
  }

  void charge_tree(const Yaml& value, std::size_t depth, int line) {
    charge(value, depth, line);
    for (const Yaml& item : value.items) {
      charge_tree(item, depth + 1, line);
    }
  }

  void open(Yaml value, YAML::anchor_t anchor) {
    charge(value, open_.size(), value.line);
    open_.push_back({std::move(value), anchor});
  }

  void close() {
    Collection closed = std::move(open_.back());
    open_.pop_back();
    if (!closed.merged.empty()) {
      std::set<std::string> keys;
      std::ranges::transform(closed.value.items, std::inserter(keys, keys.end()), &Yaml::key);
      for (Yaml& item : closed.merged) {
        if (keys.insert(item.key).second) {
          closed.value.items.push_back(std::move(item));
        }
      }
    }
    remember(closed.value, closed.anchor);
    attach(std::move(closed.value), false);
  }

  void finish(Yaml value, YAML::anchor_t anchor, bool is_merge_key = false) {
    charge(value, open_.size(), value.line);
    remember(value, anchor);
    attach(std::move(value), is_merge_key);
  }

  void remember(const Yaml& value, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      charge_tree(value, 0, value.line);
      anchored_[anchor] = value;
    }
  }

  void attach(Yaml value, bool is_merge_key) {
    if (open_.empty()) {
      set_root(std::move(value));
      return;
    }
    Collection& parent = open_.back();
    if (parent.value.kind == Yaml::Kind::list) {
      parent.value.items.push_back(std::move(value));
    } else if (!parent.key) {
      parent.key = std::move(value);
      parent.key_merges = is_merge_key;
    } else {
      Yaml key = *std::exchange(parent.key, std::nullopt);
      value.key = std::move(key.text);
      value.line = key.line;
      if (parent.key_merges) {
        merge(std::move(value), parent.merged);
      } else {
        parent.value.items.push_back(std::move(value));
      }
    }
  }

  void merge(Yaml value, std::vector<Yaml>& merged) const {
    const int line = value.line;
    std::vector<Yaml> sources = value.kind == Yaml::Kind::list ? std::move(value.items) : std::vector{std::move(value)};
    for (Yaml& source : sources) {
      if (source.kind != Yaml::Kind::mapping) {
        throw error_at(file_, line, "`<<` takes a mapping, or a list of mappings", "write `<<: *name`");
      }
      std::move(source.items.rbegin(), source.items.rend(), std::back_inserter(merged));
    }
  }

  void set_root(Yaml value) {
    if (value.kind == Yaml::Kind::null) {
      return;
    }
    if (root_.kind != Yaml::Kind::null) {
      throw error_at(file_, value.line, "a second document starts here", "remove the `---` before it");
    }
    root_ = std::move(value);
  }

  fs::path file_;
  Yaml root_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Yaml> anchored_;
  int document_start_ = -1;
  std::size_t nodes_ = 0;
  std::uint64_t bytes_ = 0;
};

std::string cause_of(const YAML::Exception& error) {
  if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
    return "a quote is never closed";
  }
  if (error.msg == YAML::ErrorMsg::END_OF_MAP) {
    return "a line is wrongly indented, or lacks the `: ` after its name";
  }
  return error.msg == YAML::ErrorMsg::END_OF_SEQ_FLOW ? "a list is never closed" : error.msg;
}

/// What comes with text from a web page, and makes the parser stumble only lines later.
void refuse_pasted_marks(std::string_view text, const fs::path& file) {
  int number = 0;
  for (const std::string_view line : lines(text)) {
    ++number;
    if (line.starts_with("```")) {
      throw error_at(file, number, "this is not valid YAML: a Markdown code fence", "remove that line");
    }
    if (contains(line, ":\u00a0") || trim(line).starts_with(no_break_space)) {
      throw no_break_space_error(file, number);
    }
  }
}

}  // namespace

const Yaml* Yaml::find(std::string_view name) const {
  const auto found = std::ranges::find(items.rbegin(), items.rend(), name, &Yaml::key);
  return kind == Kind::mapping && found != items.rend() ? &*found : nullptr;
}

Yaml parse_yaml(std::string_view bytes, const fs::path& file) {
  std::string text = decode_text(bytes);
  text.erase(text.find_last_not_of(" \t") + 1);
  // The parser notices a quote that is never closed only if the last line has text.
  std::istringstream stream(text.ends_with('\n') ? text + '#' : text);
  TreeBuilder builder(file);
  try {
    for (YAML::Parser parser(stream); parser.HandleNextDocument(builder);) {
    }
  } catch (const YAML::Exception& error) {
    refuse_pasted_marks(text, file);
    const int line = std::min(line_of(error.mark), std::max(static_cast<int>(lines(text).size()), 1));
    throw error_at(file, line, "this is not valid YAML: " + cause_of(error), yaml_syntax_hint);
  }
  return builder.take();
}

Yaml read_yaml(const fs::path& file, std::uint64_t size_limit) {
  std::string text;
  try {
    text = read_file(file, size_limit);
  } catch (const Error& error) {
    throw Error(Failure::usage, error.what(), "it must be a small YAML file that you can read");
  }
  return parse_yaml(text, file);
}

std::optional<bool> yaml_boolean(std::string_view text) {
  const std::string word = to_lower(text);
  if (word == "true" || word == "yes" || word == "on") {
    return true;
  }
  return word == "false" || word == "no" || word == "off" ? std::optional(false) : std::nullopt;
}

std::string place_in(const fs::path& file, int line) { return fmt::format("`{}`: line {}", file.native(), line); }

Error error_at(const fs::path& file, int line, const std::string& cause, std::string_view hint) {
  return Error(Failure::usage, cause, std::string(hint), Code::malformed).within(place_in(file, line));
}

std::vector<std::string> strings_of(const Yaml& value, const fs::path& file) {
  std::vector<std::string> strings;
  for (const Yaml& item : value.kind == Yaml::Kind::list ? value.items : std::vector{value}) {
    if (item.kind == Yaml::Kind::list || item.kind == Yaml::Kind::mapping) {
      throw error_at(file, item.line, fmt::format("`{}` takes a value, or a list of values", value.key),
                     "write a list as `[first, \"second\"]`");
    }
    if (!item.text.empty()) {
      strings.push_back(item.text);
    }
  }
  return strings;
}

}  // namespace cswbuild::inline support
