#include "cluster/job/worker_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "cluster/job/request_json.h"
#include "support/credentials/credentials.h"
#include "support/fs/file.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::cluster {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ReportQuestion, record, image, snapshot, told, is_last)

namespace {

constexpr int worker_report_format = 1;
constexpr std::size_t most_report_files = 16;
constexpr std::size_t longest_report_name = 255;
constexpr std::size_t longest_report_path = 4 * KiB;
constexpr std::size_t longest_traceback = 64 * KiB;
constexpr std::size_t most_report_items = 20'000;

std::string bounded_text(const Json& value, std::size_t longest = longest_report_name) {
  std::string text = value.get<std::string>();
  if (text.size() > longest) {
    throw Error::malformed(fmt::format("the report has a text of over {}", count_of(longest, "byte")));
  }
  return text;
}

/// Each is the name of a module, a library or a symbol version.
std::string bounded_name(const Json& value) {
  std::string name = bounded_text(value);
  if (contains(name, "/")) {
    throw Error::malformed("the report has a path in the place of a name");
  }
  return name;
}

void require_few_items(const Json& items) {
  if (items.size() > most_report_items) {
    throw Error::malformed(fmt::format("the report has a list of over {}", count_of(most_report_items, "item")));
  }
}

std::vector<std::string> bounded_names(const Json& names) {
  require_few_items(names);
  std::vector<std::string> all;
  std::ranges::transform(names.get_ref<const Json::array_t&>(), std::back_inserter(all), bounded_name);
  return all;
}

WorkerReport worker_report_of(const Json& json) {
  if (json.at("format") != worker_report_format) {
    throw Error(Failure::usage, "the report is from a later version of cswbuild", "update cswbuild", Code::malformed);
  }
  WorkerReport report{.snapshot = bounded_text(json.value("snapshot", Json("")), longest_report_path),
                      .image_id = bounded_text(json.value("image", Json(""))),
                      .os = bounded_text(json.at("os")),
                      .machine = bounded_text(json.at("machine")),
                      .glibc = bounded_text(json.at("glibc")),
                      .python = bounded_text(json.at("python")),
                      .has_own_python = json.value("has_own_python", false),
                      .home = bounded_text(json.at("home"), longest_report_path),
                      .hidden = bounded_names(json.at("hidden")),
                      .exception = bounded_text(json.value("exception", Json("")), longest_traceback)};
  require_few_items(json.at("libraries"));
  for (const auto& [name, versions] : json.at("libraries").get_ref<const Json::object_t&>()) {
    report.libraries.emplace(bounded_name(name), bounded_names(versions));
  }
  return report;
}

}  // namespace

WorkerReport WorkerReport::parse(std::string_view text) { return read_json(text, "the report", worker_report_of); }

std::string WorkerReport::serialise() const {
  return to_text({{"format", worker_report_format},
                  {"snapshot", snapshot},
                  {"image", image_id},
                  {"os", os},
                  {"machine", machine},
                  {"glibc", glibc},
                  {"python", python},
                  {"has_own_python", has_own_python},
                  {"home", home},
                  {"hidden", hidden},
                  {"libraries", libraries},
                  {"exception", exception}});
}

std::string WorkerReport::system() const {
  return fmt::format("{}, {}, Python {}", os, glibc.empty() ? "no glibc" : "glibc " + glibc, python);
}

std::vector<ReportFile> read_worker_reports(const fs::path& record, Findings& findings) {
  std::vector<std::string> names = names_in_if_readable(record);
  std::erase_if(names,
                [](const std::string& name) { return !name.starts_with("worker-") || !name.ends_with(".json"); });
  names.resize(std::min(names.size(), most_report_files));
  std::vector<ReportFile> files;
  for (const std::string& name : names) {
    try {
      const auto stat = stat_file(record / name);
      if (!stat) {
        throw Error::malformed("it is no regular file");
      }
      WorkerReport report = WorkerReport::parse(read_file(record / name, MiB));
      report.exception = without_credentials(report.exception, Suspicion::usual);
      files.push_back({name, stat->mtime_ns / 1'000'000'000, std::move(report)});
    } catch (const Error& error) {
      findings.push_back({.code = Code::worker_report_unread,
                          .message = fmt::format("`{}` is passed over: {}", (record / name).native(),
                                                 without_credentials(error.what(), Suspicion::usual)),
                          .hint = "its worker may have been stopped while it wrote, or have run out of room"});
    }
  }
  return files;
}

std::optional<Cluster> read_cluster_of_job(const fs::path& record) {
  try {
    return read_json(read_file(record / "cluster.json", KiB), "`cluster.json`",
                     [](const Json& json) { return json.get<Cluster>(); });
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<ReportQuestion> parse_report_question(std::string_view text) {
  return read_json(text, "the adapter's request", [](const Json& request) {
    return request.contains("reports") ? std::optional(request.at("reports").get<ReportQuestion>()) : std::nullopt;
  });
}

}  // namespace cswbuild::cluster
