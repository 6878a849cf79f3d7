#include "worker/loader/plan.h"

#include <algorithm>
#include <charconv>

#include "cluster/job/command.h"
#include "support/text/json.h"
#include "support/text/text.h"
#include "support/yaml.h"

namespace cswbuild::worker {
namespace {

constexpr std::uint64_t largest_pickle = 1024 * MiB;

template <class Number>
std::optional<Number> whole_text_as(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

Json typed_scalar(const std::string& text) {
  if (const auto boolean = yaml_boolean(text)) {
    return *boolean;
  }
  const std::string digits = replace_all(text, "_", "");
  if (const auto integer = whole_text_as<std::int64_t>(digits); integer && !text.starts_with('_')) {
    return *integer;
  }
  const auto real = contains(text, ".") ? whole_text_as<double>(digits) : std::nullopt;
  return real ? Json(*real) : Json(text);
}

/// For an image without PyYAML.
Json typed_params(const Yaml& value) {
  if (value.kind == Yaml::Kind::null) {
    return nullptr;
  }
  if (value.kind == Yaml::Kind::scalar) {
    return value.quoted ? Json(value.text) : typed_scalar(value.text);
  }
  Json json = value.kind == Yaml::Kind::list ? Json::array() : Json::object();
  for (const Yaml& item : value.items) {
    (json.is_array() ? json.emplace_back() : json[item.key]) = typed_params(item);
  }
  return json;
}

void check_loader_name(const std::string& loader) {
  const std::size_t colon = loader.rfind(':');
  if (colon == std::string::npos || colon == 0 || colon + 1 == loader.size()) {
    throw Error(Failure::usage, fmt::format("`{}` names no loader", loader),
                "write `--loader MODULE:FUNCTION`, such as `data:make_loader`");
  }
}

/// Those of the last use of one of the Model Zoo's options, which may be abbreviated.
std::vector<std::string> values_of(const Command& command, std::string_view option, std::string_view short_form = {}) {
  std::vector<std::string> values;
  bool is_open = false;
  for (const std::string& word : std::span(command).subspan(cluster::find_job_program(command))) {
    const std::string name = word.substr(0, word.find('='));
    if (word.starts_with('-') && (name == short_form || (name.size() > 3 && option.starts_with(name)))) {
      is_open = name == word;
      values = is_open ? std::vector<std::string>() : std::vector{word.substr(name.size() + 1)};
    } else if (word.starts_with('-')) {
      is_open = false;
    } else if (is_open) {
      values.push_back(word);
    }
  }
  return values;
}

/// `cszoo` takes them without an option.
std::optional<fs::path> params_of(const Command& command) {
  if (const auto named = values_of(command, "--params", "-p"); !named.empty()) {
    return named.front();
  }
  const auto is_cszoo = [](const std::string& word) { return word.ends_with("cszoo") || contains(word, "cli.main"); };
  const auto file = std::find_if(std::ranges::find_if(command, is_cszoo), command.end(), [](const std::string& word) {
    return word.ends_with(".yaml") || word.ends_with(".yml");
  });
  return file != command.end() ? std::optional<fs::path>(*file) : std::nullopt;
}

}  // namespace

std::string encode_plan(const LoaderPlan& plan) {
  Json json{{"loader", plan.loader},
            {"command", plan.command},
            {"duration", plan.duration},
            {"timeout", plan.timeout},
            {"are_params_optional", plan.are_params_optional},
            {"python_paths", plan.python_paths}};
  if (!plan.job_file.empty()) {
    json["job"] = parse_json(read_file(plan.job_file, largest_pickle), "the job's loader");
    return to_text(json) + "\n";
  }
  std::optional<fs::path> params = plan.params;
  if (!plan.loader.empty()) {
    check_loader_name(plan.loader);
  } else {
    if (plan.command.empty()) {
      throw Error(Failure::usage, "there is no loader to measure",
                  fmt::format("{}, or give a Model Zoo run after `--`", name_the_loader));
    }
    if (!params) {
      params = params_of(plan.command);
    }
    if (!params) {
      throw Error(Failure::usage, "the command names no params, so its loader cannot be found",
                  std::string(name_the_loader));
    }
    const auto mode = values_of(plan.command, "--mode", "-m");
    const bool evaluates =
        (!mode.empty() && mode.front().starts_with("eval")) || std::ranges::count(plan.command, "validate") > 0;
    json["mode"] = evaluates ? "eval" : "train";
    json["model_folder"] = cluster::script_of_job(plan.command).value_or("").parent_path().native();
    json["python_paths"] = values_of(plan.command, "--python_paths");
  }
  if (params) {
    json["params"] = typed_params(read_yaml(*params));
    json["params_text"] = read_text(*params, yaml_size_limit);
  }
  return to_text(json) + "\n";
}

}  // namespace cswbuild::worker
