#include "cluster/job/questions.h"

#include <fmt/core.h>

#include "cluster/job/command.h"
#include "cluster/job/program.h"
#include "cluster/job/request_json.h"
#include "scanner/interpreter.h"
#include "scanner/pyvenv.h"
#include "support/held.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::cluster {
namespace {

/// Calls a function of the last of `modules`, which are Python strings. `purpose` is for an error.
Json ask_python(const JobPython& python, std::string_view purpose, std::string_view modules, std::string_view function,
                const Json& arguments) {
  const std::string statement = fmt::format("\nmodule = load({})\nload('answer').main(module)\n", modules);
  Command command{python.executable, "-I", "-S", "-B", "-X", "utf8", "-c", program_expression(statement, {})};
  command.insert(command.end(), python.site_folders.begin(), python.site_folders.end());
  const Process::Result result = run(command, to_text(Json::array({function, arguments})));
  if (result.status != 0) {
    const auto complaint = split(result.errors, "\n");
    throw Error(
        Failure::usage,
        fmt::format("`{}` cannot {}: {}", python.executable.native(), purpose,
                    complaint.empty() ? fmt::format("status {}", result.status) : complaint.back()),
        "activate the job's venv; it needs `cerebras_appliance`, with the version of `protobuf` that it requires");
  }
  const Json answer = parse_json(result.output, fmt::format("the answer of `{}`", python.executable.native()));
  if (answer.contains("refusal")) {
    throw Error(Failure::usage, answer.at("refusal"), answer.at("hint"));
  }
  return answer.at("result");
}

constexpr std::string_view client_modules = "'flag', 'client', 'debug_args'";

}  // namespace

JobPython JobPython::of_venv(const fs::path& venv) {
  Memo memo;
  scanner::Environment environment = scanner::read_pyvenv(venv, memo);
  JobPython python{environment.root / "bin/python", scanner::site_folders_on_disk(environment)};
  if (environment.system_site_packages) {
    environment.site_folders = {python.site_folders.front().lexically_relative(environment.root)};
    const auto system = scanner::probe_interpreter(environment, memo).system_site_folders;
    python.site_folders.insert(python.site_folders.end(), system.begin(), system.end());
  }
  return python;
}

JobPython JobPython::of_system() {
  if (const auto program = find_program("python3")) {
    return {*program};
  }
  throw Error(Failure::usage, "there is no `python3` on `PATH` to read debug args with",
              "activate the job's venv, or name it with `--venv`");
}

std::optional<JobRequest> find_request(const JobPython& python, const Command& command, bool always) {
  const Command words(command.begin() + static_cast<std::ptrdiff_t>(find_job_program(command)), command.end());
  const Json request = ask_python(python, "read the job's command", "'flag', 'client', 'recognise', 'look'",
                                  "look_at_job", {{"words", words}, {"always", always}});
  return request.is_null() ? std::nullopt : std::optional(request.get<JobRequest>());
}

std::optional<Client> find_client(const JobPython& python, const std::vector<std::string>& debug_args_files) {
  const Json client =
      ask_python(python, "load the Cerebras client", client_modules, "ask_client", {{"files", debug_args_files}});
  return client.is_null() ? std::nullopt : std::optional(client.get<Client>());
}

DerivedArgs derive_debug_args(const JobPython& python, const std::string& file, const Delivery& delivery) {
  const Json answer =
      ask_python(python, "write the job's debug args", client_modules, "derive",
                 {{"file", file}, {"image", delivery.image}, {"keep_venv_mount", delivery.keep_venv_mount}});
  DerivedArgs derived{answer.at("text")};
  for (const Json& finding : answer.at("findings")) {
    derived.findings.push_back({.code = held(find_code(finding.at("code").get<std::string>())),
                                .message = finding.at("message"),
                                .hint = finding.at("hint")});
  }
  return derived;
}

std::string with_flag(const JobPython& python, std::string_view text) {
  const Json arguments{{"content", to_hex(text)}};
  return held(
      from_hex(ask_python(python, "read debug args", "'flag'", "with_flag_in_hex", arguments).get<std::string>()));
}

}  // namespace cswbuild::cluster
