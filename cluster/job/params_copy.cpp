#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <sstream>

#include "cluster/job/params.h"

namespace cswbuild::cluster {
namespace {

/// Passes a YAML text on, one event at a time, so that all that is not changed keeps its meaning.
class ParamsCopier : public YAML::EventHandler {
 public:
  ParamsCopier(const std::map<std::string, std::string>& paths, const std::vector<std::string>& keys)
      : paths_(paths), keys_(keys) {}

  [[nodiscard]] std::string text() const { return std::string(output_.c_str()) + "\n"; }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t anchor) override {
    if (begin_node("", anchor)) {
      output_ << YAML::Null;
    }
  }

  void OnAlias(const YAML::Mark& /*mark*/, YAML::anchor_t anchor) override {
    if (begin_node("", YAML::NullAnchor)) {
      output_ << YAML::Alias(std::to_string(anchor));
    }
  }

  void OnScalar(const YAML::Mark& /*mark*/, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    const bool is_key = expects_key();
    if (!begin_node(tag, anchor, value)) {
      return;
    }
    if (const auto path = paths_.find(value); !is_key && !value.empty() && path != paths_.end()) {
      output_ << YAML::DoubleQuoted << path->second;
    } else {
      output_ << (tag == "!" ? YAML::DoubleQuoted : YAML::Auto) << value;
    }
  }

  void OnSequenceStart(const YAML::Mark& /*mark*/, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(tag, anchor, YAML::BeginSeq);
  }

  void OnMapStart(const YAML::Mark& /*mark*/, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(tag, anchor, YAML::BeginMap);
  }

  void OnSequenceEnd() override { close(YAML::EndSeq); }
  void OnMapEnd() override { close(YAML::EndMap); }

 private:
  struct Collection {
    bool is_mapping = false;
    std::string path;       ///< Its keys from the root, each after a dot.
    std::string item_path;  ///< That of the current item.
    std::size_t nodes = 0;
    bool drops_item = false;
  };

  [[nodiscard]] bool expects_key() const { return open_.back().is_mapping && open_.back().nodes % 2 == 0; }

  /// Whether the node is kept. If so, its tag and anchor are written.
  bool begin_node(const std::string& tag, YAML::anchor_t anchor, const std::string& text = {}) {
    Collection& parent = open_.back();
    if (expects_key() && !is_within_dropped()) {
      parent.item_path = parent.path + "." + text;
      parent.drops_item =
          std::ranges::any_of(keys_, [&](const std::string& key) { return parent.item_path.ends_with("." + key); });
    }
    ++parent.nodes;
    if (parent.drops_item) {
      return false;
    }
    if (tag.size() > 1) {
      output_ << YAML::VerbatimTag(tag);
    }
    if (anchor != YAML::NullAnchor) {
      output_ << YAML::Anchor(std::to_string(anchor));
    }
    return true;
  }

  [[nodiscard]] bool is_within_dropped() const { return open_[open_.size() - 2].drops_item; }

  void open(const std::string& tag, YAML::anchor_t anchor, YAML::EMITTER_MANIP beginning) {
    const bool kept = begin_node(tag, anchor);
    if (kept) {
      output_ << beginning;
    }
    const std::string path = open_.back().item_path;
    open_.push_back({.is_mapping = beginning == YAML::BeginMap, .path = path, .item_path = path, .drops_item = !kept});
  }

  void close(YAML::EMITTER_MANIP end) {
    if (!is_within_dropped()) {
      output_ << end;
    }
    open_.pop_back();
  }

  const std::map<std::string, std::string>& paths_;
  const std::vector<std::string>& keys_;
  std::vector<Collection> open_ = std::vector<Collection>(1);  ///< The first stands for the document.
  YAML::Emitter output_;
};

}  // namespace

std::string derive_params(std::string_view text, const std::map<std::string, std::string>& paths,
                          const std::vector<std::string>& keys) {
  std::istringstream input(with_plain_line_ends(text));
  ParamsCopier copier(paths, keys);
  YAML::Parser(input).HandleNextDocument(copier);
  return copier.text();
}

}  // namespace cswbuild::cluster
