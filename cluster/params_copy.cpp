#include <yaml.h>

#include <utility>

#include "cluster/params.h"

namespace cswbuild::cluster {
namespace {

/// Passes a YAML text on, one event at a time, so that all that is not changed keeps its meaning.
class EventCopier {
 public:
  explicit EventCopier(std::string_view text) {
    yaml_parser_initialize(&parser_);
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text.data()), text.size());
    yaml_emitter_initialize(&emitter_);
    yaml_emitter_set_width(&emitter_, -1);
    yaml_emitter_set_output(
        &emitter_,
        [](void* output, unsigned char* bytes, std::size_t size) {
          static_cast<std::string*>(output)->append(reinterpret_cast<const char*>(bytes), size);
          return 1;
        },
        &output_);
  }
  EventCopier(const EventCopier&) = delete;
  EventCopier& operator=(const EventCopier&) = delete;
  ~EventCopier() {
    yaml_event_delete(&event_);
    yaml_emitter_delete(&emitter_);
    yaml_parser_delete(&parser_);
  }

  /// Drops the current event, and reads the next.
  void drop() {
    yaml_event_delete(&event_);
    require(yaml_parser_parse(&parser_, &event_));
  }

  /// Writes the current event, and reads the next.
  void keep() {
    if (type() == YAML_STREAM_START_EVENT) {
      event_.data.stream_start.encoding = YAML_UTF8_ENCODING;
    }
    yaml_event_t given = std::exchange(event_, {});
    require(yaml_emitter_emit(&emitter_, &given));
    drop();
  }

  void replace_scalar(std::string text) {
    yaml_event_t scalar{};
    require(yaml_scalar_event_initialize(&scalar, event_.data.scalar.anchor, nullptr,
                                         reinterpret_cast<yaml_char_t*>(text.data()), static_cast<int>(text.size()), 0,
                                         1, YAML_DOUBLE_QUOTED_SCALAR_STYLE));
    yaml_event_delete(&event_);
    event_ = scalar;
  }

  [[nodiscard]] yaml_event_type_t type() const { return event_.type; }

  /// Empty unless the current event is a scalar.
  [[nodiscard]] std::string scalar() const {
    return type() == YAML_SCALAR_EVENT
               ? std::string(reinterpret_cast<const char*>(event_.data.scalar.value), event_.data.scalar.length)
               : std::string();
  }

  [[nodiscard]] const std::string& output() const { return output_; }

 private:
  static void require(int succeeded) {
    if (succeeded == 0) {
      throw Error(Failure::usage, "cannot make a copy of the params",
                  "name the debug args with `--debug_args_path` alone");
    }
  }

  yaml_parser_t parser_{};
  yaml_emitter_t emitter_{};
  yaml_event_t event_{};
  std::string output_;
};

struct ParamsEdits {
  const std::map<std::string, std::string>& paths;
  const std::vector<std::string>& keys;

  [[nodiscard]] bool drops(const std::string& path) const {
    return std::ranges::any_of(keys, [&](const std::string& key) { return path.ends_with("." + key); });
  }
};

void copy_params_node(EventCopier& events, const std::string& path, const ParamsEdits& edits);

void copy_params_pair(EventCopier& events, const std::string& parent, const ParamsEdits& edits) {
  const std::string path = parent + "." + events.scalar();
  if (events.type() != YAML_SCALAR_EVENT) {
    copy_params_node(events, path, edits);
  } else if (!edits.drops(path)) {
    events.keep();
  } else {
    events.drop();  // A debug setting's value is one scalar, or one alias.
    events.drop();
    return;
  }
  copy_params_node(events, path, edits);
}

void copy_params_node(EventCopier& events, const std::string& path, const ParamsEdits& edits) {
  if (events.type() == YAML_MAPPING_START_EVENT) {
    for (events.keep(); events.type() != YAML_MAPPING_END_EVENT;) {
      copy_params_pair(events, path, edits);
    }
  } else if (events.type() == YAML_SEQUENCE_START_EVENT) {
    for (events.keep(); events.type() != YAML_SEQUENCE_END_EVENT;) {
      copy_params_node(events, path, edits);
    }
  } else if (const auto found = edits.paths.find(events.scalar()); found != edits.paths.end() && !found->first.empty()) {
    events.replace_scalar(found->second);
  }
  events.keep();
}

}  // namespace

std::string derive_params(std::string_view text, const std::map<std::string, std::string>& paths,
                          const std::vector<std::string>& keys) {
  EventCopier events(text);
  for (events.drop(); events.type() != YAML_NO_EVENT;) {
    copy_params_node(events, "", {paths, keys});
  }
  return events.output();
}

}  // namespace cswbuild::cluster
