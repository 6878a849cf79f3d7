#include "cluster/measuring.h"

#include <algorithm>
#include <charconv>

#include "cluster/job.h"
#include "cluster/yaml.h"
#include "support/json.h"
#include "support/text.h"

namespace cswbuild::cluster {
namespace {

constexpr std::string_view measuring_source =
#include "embedded/measure_loader.py.inc"
    ;

constexpr std::string_view event_mark = "cswbuild-event ";
constexpr std::string_view name_the_loader = "name it with `--loader MODULE:FUNCTION`";

/// Slurm's queue and the user's command may take days. The measuring program itself limits the loader's time.
constexpr std::chrono::hours longest_silence{14 * 24};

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

std::string model_folder_of(const Command& command) {
  const auto script = std::ranges::find_if(command, [](const std::string& word) { return word.ends_with(".py"); });
  return script != command.end() ? fs::path(*script).parent_path().native() : "";
}

/// Shows the details, which have many lines, and returns the error.
Error measuring_failure(const std::string& kind, std::string_view details, const MeasuringListener& listener) {
  if (kind == "missing") {
    return {Failure::usage, fmt::format("cannot find the loader: {}", details),
            fmt::format("{}; its module must be in the venv or the current folder", name_the_loader)};
  }
  if (kind == "command") {
    return {Failure::unfinished, fmt::format("the command failed, so nothing was measured: {}", details),
            "correct it, or leave it out and pass `--loader`", "command-failed"};
  }
  const auto all = lines(trim(details, "\n"));
  std::ranges::for_each(all.begin() + (kind == "died" && !all.empty() ? 1 : 0), all.end(), listener.evidence);
  if (kind == "hung") {
    return {Failure::unfinished, "the loader gave no sample within the time limit",
            "see above where it waits; if it is only slow, raise `--loader-timeout`", "loader-timeout"};
  }
  if (kind == "empty") {
    return {Failure::unfinished, "the loader yields nothing",
            "check that `--mount-dirs` has its data, and that each call makes a new loader", "loader-empty"};
  }
  const std::string_view cause = all.empty() ? "" : (kind == "died" ? all.front() : all.back());
  return {Failure::unfinished,
          fmt::format("{} {}", kind == "died" ? "the loader's process ended with" : "the loader raised:", cause),
          "correct the loader; `cswbuild exec` runs Python in the same image", "loader-failed"};
}

/// Passes over what else the container prints, such as a banner.
Json next_event(Process& process) {
  for (std::string line;; line.clear()) {
    while (!line.ends_with('\n')) {
      line += process.receive(1);
    }
    if (line.starts_with(event_mark)) {
      return parse_json(line.substr(event_mark.size()), "the measuring program's report");
    }
  }
}

Json next_event_or_explain(Process& process) {
  try {
    return next_event(process);
  } catch (const Error& error) {
    throw Error(Failure::unfinished, fmt::format("cannot measure in the worker image: {}", error.what()),
                "see whether `cswbuild exec -- python -V` works");
  }
}

}  // namespace

std::string encode_plan(const LoaderPlan& plan) {
  Json json{{"loader", plan.loader},
            {"command", plan.command},
            {"duration", plan.duration},
            {"timeout", plan.timeout},
            {"python_paths", Json::array()}};
  std::optional<fs::path> params = plan.params;
  if (!plan.loader.empty()) {
    check_loader_name(plan.loader);
  } else {
    if (plan.command.empty()) {
      throw Error(Failure::usage, "there is no loader to measure",
                  fmt::format("{}, or give a Model Zoo run after `--`", name_the_loader));
    }
    const Job job(plan.command);
    if (const auto own = job.value("params"); own && !params) {
      params = *own;
    }
    if (!params) {
      throw Error(Failure::usage, "the command names no params, so its loader cannot be found",
                  std::string(name_the_loader));
    }
    const bool evaluates =
        job.value("mode").value_or("").starts_with("eval") || std::ranges::count(plan.command, "validate") > 0;
    json["mode"] = evaluates ? "eval" : "train";
    json["model_folder"] = model_folder_of(plan.command);
    json["python_paths"] = job.list("python_paths");
  }
  if (params) {
    json["params"] = typed_params(read_yaml(*params));
    json["params_text"] = read_file(*params, yaml_size_limit);
  }
  return to_text(json) + "\n";
}

Command measuring_command() { return {"python", "-c", std::string(measuring_source)}; }

std::vector<Measurement> measure_loader(const Command& wrapped, const std::string& encoded_plan,
                                        const MeasuringListener& listener) {
  Process process(wrapped, longest_silence);
  process.send(encoded_plan);
  std::vector<Measurement> measurements;
  while (true) {
    const Json event = next_event_or_explain(process);
    const std::string kind = event.at("event");
    if (kind == "output") {
      listener.output(event.at("text").get<std::string>());
    } else if (kind == "skipped") {
      listener.skipped({.tasks = event.at("tasks"), .cpus = event.at("cpus")});
    } else if (kind == "measured") {
      measurements.push_back(with_rates({.tasks = event.at("tasks"),
                                         .cpus = event.at("cpus"),
                                         .samples_per_batch = event.at("batch"),
                                         .peak_memory = event.at("memory")},
                                        event.at("rates").get<std::vector<double>>()));
      listener.measured(measurements.back());
    } else {
      process.finish();
      if (kind == "failed") {
        throw measuring_failure(event.at("kind"), event.at("details").get<std::string>(), listener);
      }
      return measurements;
    }
  }
}

}  // namespace cswbuild::cluster
