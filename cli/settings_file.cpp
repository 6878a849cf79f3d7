#include "cli/settings_file.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <set>
#include <sstream>

#include "support/file.h"
#include "support/text.h"

namespace cswbuild::cli {
namespace {

constexpr std::string_view settings_shape = "write one `name: value` on each line, such as `jobs: 4`";

std::string place_in(const fs::path& file, const YAML::Mark& mark) {
  return fmt::format("`{}`: line {}", file.native(), std::max(mark.line, 0) + 1);
}

/// Follows the parser's events, and so refuses a wrong shape where it starts, before it can nest or expand.
class SettingsReader : public YAML::EventHandler {
 public:
  explicit SettingsReader(fs::path file) : file_(std::move(file)) {}

  Assignments take() { return std::move(assignments_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // The parser makes endless empty documents of a stray comma.
    if (std::exchange(document_start_, mark.pos) == mark.pos) {
      refuse(mark, "this is not valid YAML: a stray character", settings_shape);
    }
  }
  void OnDocumentEnd() override {}

  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
    if (state_ == State::done) {
      refuse(mark, "a second document starts here", "remove the `---` before it");
    }
    if (state_ == State::item) {
      refuse(mark, "a list is never closed, or holds a mapping", "write a list as `[first, \"second\"]`");
    }
    if (state_ != State::start) {
      refuse(mark, "a setting cannot hold a mapping", "put quotes around a value that starts with `{` or holds `: `");
    }
    state_ = State::key;
  }
  void OnMapEnd() override { state_ = State::done; }

  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
    if (state_ != State::value) {
      refuse(mark, "a list cannot stand here", settings_shape);
    }
    if (current_.option->kind != Option::Kind::list) {
      refuse(mark, fmt::format("`{}` takes one value, not a list", current_.option->name), settings_shape);
    }
    state_ = State::item;
  }
  void OnSequenceEnd() override { finish_setting(); }

  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor, const std::string& text) override {
    if (anchor != YAML::NullAnchor) {
      anchored_[anchor] = text;
    }
    if (state_ == State::key) {
      start_setting(mark, text);
    } else if (state_ == State::value || state_ == State::item) {
      add_value(mark, std::string(trim(text)));
    } else {
      refuse(mark, "this is no `name: value` pair", settings_shape);
    }
  }

  void OnNull(const YAML::Mark& mark, YAML::anchor_t) override {
    if (state_ == State::key) {
      refuse(mark, "a value has no name", settings_shape);
    }
    state_ = state_ == State::value ? State::key : state_;
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchored_.contains(anchor)) {
      refuse(mark, "an alias can stand only for a single value", "write the value out");
    }
    OnScalar(mark, {}, YAML::NullAnchor, anchored_.at(anchor));
  }

 private:
  enum class State { start, key, value, item, done };

  [[noreturn]] void refuse(const YAML::Mark& mark, const std::string& cause, std::string_view hint) const {
    throw Error(Failure::usage, cause, std::string(hint), "malformed").within(place_in(file_, mark));
  }

  void start_setting(const YAML::Mark& mark, const std::string& key) {
    const std::string name = replace_all(key, "_", "-");
    const Option* option = find_option(name);
    if (option == nullptr) {
      refuse(mark, fmt::format("there is no setting `{}`", key), hint_for_unknown_option(name, ""));
    }
    if (!seen_.insert(option).second) {
      refuse(mark, fmt::format("`{}` is set twice", key), "keep one of the two");
    }
    current_ = {option, {}, fmt::format("{}: `{}`", place_in(file_, mark), key)};
    state_ = State::value;
  }

  void add_value(const YAML::Mark& mark, std::string value) {
    value_bytes_ += value.size();
    if (value_bytes_ > settings_size_limit) {
      refuse(mark, fmt::format("the values exceed the limit of {} bytes", settings_size_limit), "use fewer aliases");
    }
    if (value.empty()) {
      OnNull(mark, YAML::NullAnchor);
      return;
    }
    if (std::ranges::any_of(value, [](unsigned char c) { return c < ' '; })) {
      refuse(mark, "a value holds a line break or a control character", settings_shape);
    }
    current_.values.push_back(std::move(value));
    if (state_ == State::value) {
      finish_setting();
    }
  }

  void finish_setting() {
    assignments_.push_back(std::exchange(current_, {}));
    state_ = State::key;
  }

  fs::path file_;
  State state_ = State::start;
  int document_start_ = -1;
  std::size_t value_bytes_ = 0;
  std::map<YAML::anchor_t, std::string> anchored_;
  std::set<const Option*> seen_;
  Assignment current_;
  Assignments assignments_;
};

}  // namespace

Assignments parse_settings(std::string_view yaml, const fs::path& file) {
  // The parser notices a quote that is never closed only if the last line has text. UTF-16 must be left as it is.
  std::istringstream stream{std::string(yaml) + (yaml.find('\0') == std::string_view::npos ? "\n#" : "")};
  SettingsReader reader(file);
  try {
    for (YAML::Parser parser(stream); parser.HandleNextDocument(reader);) {
    }
  } catch (const YAML::Exception& error) {
    YAML::Mark mark = error.mark;
    mark.line = std::min(mark.line, static_cast<int>(lines(yaml).size()) - 1);
    const std::string cause = error.msg == YAML::ErrorMsg::EOF_IN_SCALAR ? "a quote is never closed" : error.msg;
    throw Error(Failure::usage, "this is not valid YAML: " + cause, std::string(settings_shape), "malformed")
        .within(place_in(file, mark));
  }
  return reader.take();
}

Assignments read_settings_file(const fs::path& file) {
  if (!stat_path(file)) {
    return {};
  }
  std::string yaml;
  try {
    yaml = read_file(file, settings_size_limit);
  } catch (const Error& error) {
    throw Error(Failure::usage, error.what(), "a settings file must be a small YAML file that you can read");
  }
  return parse_settings(yaml, file);
}

}  // namespace cswbuild::cli
