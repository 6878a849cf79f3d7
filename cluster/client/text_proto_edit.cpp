#include <fmt/core.h>

#include <algorithm>

#include "cluster/client/text_proto.h"
#include "support/text.h"

namespace cswbuild::cluster {
namespace {

using TextSteps = std::span<const TextStep>;

bool is_entry_for(const TextValue& entry, std::string_view key) {
  return std::ranges::any_of(entry.fields, [&](const TextField& field) {
    return field.name == "key" && field.values.size() == 1 && field.values.front().text == key;
  });
}

/// The messages that `path` leads to from `root`.
std::vector<const TextValue*> messages_at(const TextValue& root, TextSteps path) {
  if (path.empty()) {
    return {&root};
  }
  const TextStep& step = path.back();
  std::vector<const TextValue*> found;
  for (const TextField* field : find_fields(root, path)) {
    for (const TextValue& value : field->values) {
      if (value.kind == TextValue::Kind::message && (!step.key || is_entry_for(value, *step.key))) {
        found.push_back(&value);
      }
    }
  }
  return step.key && !found.empty() ? std::vector{found.back()} : found;
}

/// Where the line starts, if only blanks lie between there and `offset`.
std::optional<std::size_t> blank_line_start(std::string_view text, std::size_t offset) {
  const std::size_t last = text.substr(0, offset).find_last_not_of(" \t");
  return last == std::string_view::npos || text[last] == '\n' ? std::optional(last + 1) : std::nullopt;
}

struct ProtoLayout {
  std::string indent;
  std::string step;
  std::string_view line_end;
};

std::string spell_field(TextSteps path, std::string_view literal, const ProtoLayout& layout) {
  const TextStep& step = path.front();
  if (path.size() == 1) {
    return fmt::format("{}{}: {}{}", layout.indent, step.name, literal, layout.line_end);
  }
  const ProtoLayout inner{layout.indent + layout.step, layout.step, layout.line_end};
  const std::string key = step.key ? spell_field(text_path("key"), text_proto_string(*step.key), inner) : "";
  return fmt::format("{0}{1} {{{2}{3}{4}{0}}}{2}", layout.indent, step.name, layout.line_end, key,
                     spell_field(path.subspan(1), literal, inner));
}

std::string_view line_end_used_in(std::string_view text) { return contains(text, "\r\n") ? "\r\n" : "\n"; }

TextEdit addition_at_end(std::string_view text, TextSteps path, std::string_view literal) {
  const std::string_view line_end = line_end_used_in(text);
  const std::string gap(text.empty() || text.ends_with('\n') ? "" : line_end);
  return {text.size(), text.size(), gap + spell_field(path, literal, {"", "  ", line_end})};
}

TextEdit addition_inside(std::string_view text, const TextValue& message, TextSteps path, std::string_view literal) {
  const std::size_t closer = message.end - 1;
  const auto line = blank_line_start(text, closer);
  if (!line) {
    return {closer, closer, (text[closer - 1] == ' ' ? "" : " ") + spell_field(path, literal, {"", "", " "})};
  }
  ProtoLayout layout{std::string(text.substr(*line, closer - *line)) + "  ", "  ", line_end_used_in(text)};
  if (!message.fields.empty()) {
    const std::size_t sibling = message.fields.front().begin;
    if (const auto start = blank_line_start(text, sibling)) {
      layout.indent = text.substr(*start, sibling - *start);
    }
  }
  return {*line, *line, spell_field(path, literal, layout)};
}

TextEdit addition_of(std::string_view text, const TextValue& root, TextSteps path, std::string_view literal) {
  for (std::size_t depth = path.size() - 1; depth > 0; --depth) {
    if (const auto messages = messages_at(root, path.first(depth)); !messages.empty()) {
      return addition_inside(text, *messages.back(), path.subspan(depth), literal);
    }
    for (const TextField* field : find_fields(root, path.first(depth))) {
      if (!path[depth - 1].key) {
        throw malformed_at(text, field->begin, fmt::format("`{}` takes fields in braces", field->name));
      }
    }
  }
  return addition_at_end(text, path, literal);
}

}  // namespace

TextPath text_path(std::string_view dotted) {
  TextPath path;
  for (const std::string_view name : split(dotted, ".")) {
    path.push_back({.name = std::string(name)});
  }
  return path;
}

std::vector<const TextField*> find_fields(const TextValue& message, std::span<const TextStep> path) {
  std::vector<const TextField*> found;
  for (const TextValue* parent : messages_at(message, path.first(path.size() - 1))) {
    for (const TextField& field : parent->fields) {
      if (field.name == path.back().name) {
        found.push_back(&field);
      }
    }
  }
  return found;
}

TextEdit removal_of(std::string_view text, const TextField& field) {
  const std::size_t next = std::min(text.find_first_not_of(" \t", field.end), text.size());
  const std::string_view rest = text.substr(next);
  const auto line = blank_line_start(text, field.begin);
  if (line && (rest.starts_with('\n') || rest.starts_with("\r\n"))) {
    return {*line, text.find('\n', next) + 1};
  }
  // The tokens on either side must not run together.
  const bool apart = field.begin == 0 || contains(" \t\r\n", text.substr(field.begin - 1, 1));
  return {field.begin, next, apart ? "" : " "};
}

std::string apply_edits(std::string_view text, std::vector<TextEdit> edits) {
  std::ranges::stable_sort(edits, {}, &TextEdit::begin);
  std::string result;
  std::size_t copied = 0;
  for (const TextEdit& edit : edits) {
    result += text.substr(copied, edit.begin - copied);
    result += edit.text;
    copied = edit.end;
  }
  return result += text.substr(copied);
}

std::string set_field(std::string_view text, const TextPath& path, std::string_view literal) {
  const TextValue root = parse_text_proto(text);
  std::vector<TextEdit> edits;
  for (const TextField* field : find_fields(root, path)) {
    if (field->list) {
      throw malformed_at(text, field->begin, fmt::format("`{}` takes one value, not a list", field->name));
    }
    const TextValue& value = field->values.front();
    if (value.kind == TextValue::Kind::message) {
      throw malformed_at(text, field->begin, fmt::format("`{}` takes a value, not fields", field->name));
    }
    const bool touches = value.end < text.size() && !contains(" \t\r\n,;}>#", text.substr(value.end, 1));
    edits.push_back({value.begin, value.end, std::string(literal) + (touches ? " " : "")});
  }
  if (edits.empty()) {
    edits.push_back(addition_of(text, root, path, literal));
  }
  return apply_edits(text, std::move(edits));
}

}  // namespace cswbuild::cluster
