#include "cluster/job/adapter.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "cluster/job/command.h"
#include "cluster/job/program.h"
#include "cluster/job/request_json.h"
#include "support/finding.h"
#include "support/fs/path.h"
#include "support/fs/temporary.h"
#include "support/sha256.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::cluster {
namespace {

constexpr int adapter_format = 1;
constexpr std::string_view startup_name = "sitecustomize.py";

Json delivery_json(const Delivery& delivery) {
  Json json = delivery;
  json["format"] = adapter_format;
  return json;
}

/// Stores the adapter in the user's data folder. The cache would not do: it may be emptied while the job still runs
/// and starts children.
std::optional<fs::path> keep_in_home(const std::string& text) {
  const auto home = xdg_directory("XDG_DATA_HOME", ".local/share");
  if (!home || contains(home->native(), ":")) {
    return std::nullopt;
  }
  fs::path folder = *home / "cswbuild/adapters" / to_hex(sha256(text)).substr(0, 16);
  try {
    if (read_file_if_present(folder / startup_name, MiB) != text) {
      make_directories(folder);
      write_file(folder / startup_name, text);
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  return folder;
}

fs::path write_adapter() {
  const std::string statement =
      "\nwatch()\nload('link').join_launch()\nload('startup').step_aside(sys.modules['sitecustomize'].__file__)\n";
  const std::string text =
      fmt::format("# cswbuild adapter, format {}: `cswbuild launch` writes this for its jobs.\n{}\n", adapter_format,
                  program_expression(statement, fs::read_symlink("/proc/self/exe")));
  if (const auto folder = keep_in_home(text)) {
    return *folder;
  }
  std::string folder = fs::absolute(temporary_folder()) / "cswbuild-adapter-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) {
    throw Error::system("write the adapter in the home folder or in", parent_of(folder), errno);
  }
  write_file(fs::path(folder) / startup_name, text);
  return folder;
}

/// Puts `folder` first in a `PYTHONPATH`. If a job calls `launch` itself, it replaces the outer launch's adapter.
std::string with_folder_first(const fs::path& folder, std::string_view python_path) {
  const std::string rest = without_adapter(python_path);
  return rest.empty() ? folder.native() : fmt::format("{}:{}", folder.native(), rest);
}

}  // namespace

std::string without_adapter(std::string_view python_path) {
  const std::string_view first = python_path.substr(0, python_path.find(':'));
  const bool is_adapter = contains(first, "/cswbuild/adapters/") || contains(first, "/cswbuild-adapter-");
  return std::string(python_path.substr(is_adapter ? std::min(first.size() + 1, python_path.size()) : 0));
}

JobStart with_adapter(Command job, const std::vector<std::string>& options, const Briefing& briefing) {
  const fs::path folder = write_adapter();
  constexpr std::string_view assignment = "PYTHONPATH=";
  for (std::string& word : std::span(job).first(find_job_program(job))) {
    if (word.starts_with(assignment)) {  // `env PYTHONPATH=src python run.py`.
      word = std::string(assignment) + with_folder_first(folder, word.substr(assignment.size()));
    }
  }
  std::error_code gone;
  Command launch_words{"launch"};
  append(launch_words, options);
  const Json launch{
      {"options", launch_words},
      {"venv", venv_of_job(job).value_or("").native()},
      {"folder", fs::current_path(gone).native()},
      {briefing.is_flagged ? "delivery" : "unasked", briefing.delivery ? delivery_json(*briefing.delivery) : Json()},
      {"is_flagged", briefing.is_flagged},
      {"socket", briefing.socket},
      {"started_ns", briefing.started_ns},
      {"checked_file", briefing.checked_file},
      {"always", briefing.always},
      {"capture", briefing.capture}};
  JobStart start{std::move(job),
                 {{job_variable, to_text(launch)},
                  {"PYTHONPATH", with_folder_first(folder, environment_variable("PYTHONPATH").value_or(""))}}};
  if (!briefing.socket.empty()) {
    start.variables[prestep_variable] = fmt::format("{} {} {:d}", briefing.socket, ::getpid(), briefing.is_flagged);
  }
  return start;
}

JobRequest parse_adapter_request(std::string_view text) {
  return read_json(text, "the adapter's request", [](const Json& request) {
    if (request.at("format") != adapter_format) {
      throw Error(Failure::usage, "the venv's hook is from a later version", "run `cswbuild hook install` again");
    }
    return request.get<JobRequest>();
  });
}

std::string answer_to_adapter(const Delivery& delivery) { return to_text(delivery_json(delivery)); }

void save_loader(JobLoader& loader, const fs::path& folder) {
  if (!loader.pickles.empty()) {
    loader.file = folder / "loader.json";
    write_file(loader.file, loader.pickles, Durability::unsynced);
  }
}

std::string ServingOrder::serialise() const {
  return to_text(
      {{"format", adapter_format}, {"serve", process}, {"has_socket", has_socket}, {"job", job ? Json(*job) : Json()}});
}

std::optional<ServingOrder> ServingOrder::parse(std::string_view text) {
  return read_json(text, "the adapter's request", [](const Json& fields) -> std::optional<ServingOrder> {
    if (!fields.contains("serve")) {
      return std::nullopt;
    }
    const Json seen = fields.value("job", Json());
    return ServingOrder{fields.at("serve"), fields.value("has_socket", false),
                        seen.is_null() ? std::nullopt : std::optional(seen.get<JobRequest>())};
  });
}

}  // namespace cswbuild::cluster
