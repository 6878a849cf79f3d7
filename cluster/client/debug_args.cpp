#include "cluster/client/debug_args.h"

#include <fmt/core.h>

#include <algorithm>

#include "cluster/client/schema_fit.h"
#include "cluster/client/text_proto.h"
#include "support/text.h"

namespace cswbuild::cluster {
namespace {

constexpr std::string_view skip_build_path = "debug_usr.skip_image_build";
constexpr std::string_view skip_mount_path = "debug_usr.skip_user_venv_mount";
constexpr std::string_view flag_label_path = "debug_mgr.labels.build_custom_worker";

TextPath flag_label_steps() { return {{"debug_mgr"}, {"labels", "build_custom_worker"}, {"value"}}; }

std::optional<bool> flag_word_value(std::string_view word) {
  return TextValue{.kind = TextValue::Kind::word, .text = to_lower(trim(word, " \"'"))}.as_bool();
}

std::optional<bool> last_flag_at(std::string_view text, const TextValue& root, const TextPath& path, bool quoted) {
  std::optional<bool> flag;
  for (const TextField* field : find_fields(root, path)) {
    flag.reset();
    if (!field->list) {
      flag = quoted ? flag_word_value(field->values.front().text) : field->values.front().as_bool();
    }
    if (!flag) {
      throw malformed_at(text, field->begin,
                         fmt::format("`{}` takes `true` or `false`", quoted ? flag_label_path : flag_path));
    }
  }
  return flag;
}

void note_path(std::vector<std::string>& paths, std::string_view path) {
  if (std::ranges::find(paths, path) == paths.end()) {
    paths.emplace_back(path);
  }
}

/// As `--debug_args` spells it: a map's key stands for the entry's value.
std::string dotted_path_of(const TextPath& path) {
  std::string dotted;
  for (std::size_t i = 0; i < path.size(); ++i) {
    dotted += i == 0 ? path[i].name : "." + path[i - 1].key.value_or(path[i].name);
  }
  return dotted;
}

/// The fields that the client's own build would have filled.
std::vector<TextPath> image_paths(const Client& client) {
  if (client.image_field() == ImageField::container) {
    return {{{"debug_mgr"}, {"task_spec_hints", "worker"}, {"value"}, {"container_image"}}};
  }
  if (client.image_field() == ImageField::streamer) {
    return {text_path("debug_mgr.custom_streamer_image")};
  }
  std::vector<TextPath> paths;
  for (const auto& [name, field] : client.schema.messages.at(client.schema.find("debug_mgr")->type)) {
    if (name.ends_with("_sidecar") && client.schema.member(field.type, "image") != nullptr) {
      paths.push_back({{"debug_mgr"}, {name}, {"image"}});
    }
  }
  return paths;
}

void impose(DerivedArgs& args, const TextPath& path, const TextValue& value) {
  const TextValue root = parse_text_proto(args.text);
  const bool is_string = value.kind == TextValue::Kind::string;
  for (const TextField* field : find_fields(root, path)) {
    const TextValue& given = field->values.front();
    if (is_string ? given.text != value.text : given.as_bool() != value.as_bool()) {
      note_path(args.replaced, dotted_path_of(path));
    }
  }
  args.text = set_field(args.text, path, is_string ? text_proto_string(value.text) : value.text);
  note_path(args.imposed, dotted_path_of(path));
}

void impose_switch(DerivedArgs& args, std::string_view path, bool on) {
  impose(args, text_path(path), {.kind = TextValue::Kind::word, .text = on ? "true" : "false"});
}

/// Off in both spellings, so that the derived file starts neither the pre-step nor a 1.x cluster's build.
void retire_flag(DerivedArgs& args) {
  const TextValue root = parse_text_proto(args.text);
  std::vector<TextEdit> edits;
  for (const TextField* field : find_fields(root, text_path(flag_path))) {
    edits.push_back(removal_of(args.text, *field));
    note_path(args.dropped, flag_path);
  }
  const bool labelled = !find_fields(root, flag_label_steps()).empty();
  args.text = apply_edits(args.text, std::move(edits));
  if (labelled) {
    args.text = set_field(args.text, flag_label_steps(), "\"false\"");
  }
}

void switch_off_cluster_build(DerivedArgs& args, const Client& client) {
  if (client.schema.find(skip_build_path) != nullptr) {
    impose_switch(args, skip_build_path, true);
  }
  if (client.schema.find(skip_mount_path) == nullptr) {
    return;
  }
  if (!client.can_skip_venv_mount) {
    impose_switch(args, skip_mount_path, false);
  } else if (find_fields(parse_text_proto(args.text), text_path(skip_mount_path)).empty()) {
    args.text = set_field(args.text, text_path(skip_mount_path), "true");
  }
}

std::string without_camel_case(std::string_view name) {
  std::string plain;
  for (const char c : name) {
    plain += c >= 'A' && c <= 'Z' ? "_" + to_lower({&c, 1}) : std::string(1, c);
  }
  return plain;
}

/// A word's path in the schema's own spelling, if the schema has it. The client reads words as JSON, where a name may
/// be in camel case and a map's key is a step of the path.
std::optional<std::string> schema_path_of_word(std::string_view path, const Schema& schema) {
  std::string type = schema.root;
  std::string spelt;
  bool at_key = false;
  for (const std::string_view step : split(path, ".")) {
    std::string name(step);
    if (!at_key && schema.member(type, name) == nullptr) {
      name = without_camel_case(step);
    }
    const Schema::Field* field = schema.member(type, at_key ? "value" : name);
    if (field == nullptr) {
      return std::nullopt;
    }
    spelt += spelt.empty() ? name : "." + name;
    type = field->type;
    at_key = field->repeated && schema.member(type, "key") != nullptr;
  }
  return spelt;
}

}  // namespace

std::string read_debug_args(const fs::path& file) {
  const auto stat = stat_path(file);
  if (!stat || stat->kind == FileKind::directory) {
    throw Error(Failure::usage,
                fmt::format("the debug args file `{}` {}", file.string(), stat ? "is a folder" : "does not exist"),
                "`cswbuild debug-args FILE` makes one");
  }
  try {
    if (stat->size > text_proto_size_limit) {
      throw Error::malformed(fmt::format("it is larger than {}", human_size(text_proto_size_limit)));
    }
    std::string text = read_file(file, text_proto_size_limit);
    flag_in_text(text);
    return text;
  } catch (const Error& error) {
    throw Error(Failure::usage, fmt::format("`{}`: {}", file.string(), error.what()),
                error.hint().empty() ? fmt::format("debug args are protobuf text, such as `{}`",
                                                   "debug_usr { build_custom_worker: true }")
                                     : error.hint());
  }
}

std::optional<bool> flag_in_text(std::string_view text) {
  const TextValue root = parse_text_proto(text);
  const auto field = last_flag_at(text, root, text_path(flag_path), false);
  const auto label = last_flag_at(text, root, flag_label_steps(), true);
  return field ? field : label;
}

std::optional<bool> flag_in_words(std::span<const std::string> words) {
  std::optional<bool> flag;
  for (const std::string& word : words) {
    const auto pair = split_once(word, "=");
    const std::string_view path = pair ? pair->first : std::string_view(word);
    if (path == flag_path || path == flag_label_path) {
      flag = pair ? flag_word_value(pair->second) : true;
      if (!flag) {
        throw Error(Failure::usage, fmt::format("`--debug_args {}`: the flag takes `true` or `false`", word));
      }
    }
  }
  return flag;
}

std::string with_flag(std::string_view text) {
  return flag_in_text(text) == true ? std::string(text) : set_field(text, text_path(flag_path), "true");
}

DerivedArgs derive(std::string_view text, const Client& client, std::string_view image) {
  require_image_field(client);
  DerivedArgs args = derive_without_image(text, client);
  for (const TextPath& path : image_paths(client)) {
    impose(args, path, {.kind = TextValue::Kind::string, .text = std::string(image)});
  }
  return args;
}

DerivedArgs derive_without_image(std::string_view text, const Client& client) {
  DerivedArgs args = fit_to_schema(text, client.schema);
  retire_flag(args);
  switch_off_cluster_build(args, client);
  return args;
}

std::vector<std::string> derive_words(std::span<const std::string> words, const Client& client, DerivedArgs& derived) {
  std::vector<std::string> kept;
  for (const std::string& word : words) {
    const std::string given = word.substr(0, word.find('='));
    const auto path = schema_path_of_word(given, client.schema);
    if (!path || given == flag_path) {
      note_path(derived.dropped, given);
    } else if (std::ranges::find(derived.imposed, *path) != derived.imposed.end()) {
      note_path(derived.replaced, *path);
    } else if (given != flag_label_path) {
      kept.push_back(word);
    }
  }
  return kept;
}

std::vector<std::string> rejected_fields(std::string_view text, const Schema& schema) {
  return fit_to_schema(text, schema).dropped;
}

}  // namespace cswbuild::cluster
