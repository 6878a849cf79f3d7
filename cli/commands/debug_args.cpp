#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "cli/commands/commands.h"
#include "cli/report/report.h"
#include "cli/settings/request.h"
#include "cluster/job/hook.h"
#include "cluster/job/questions.h"
#include "support/fs/temporary.h"
#include "support/shell.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

constexpr std::string_view flag_path = "debug_usr.build_custom_worker";
constexpr std::uint64_t debug_args_size_limit = MiB;

/// Where a write to `file` lands, which need not exist yet.
fs::path end_of_links(const fs::path& file) {
  constexpr int most_links = 40;
  fs::path place = fs::absolute(file);
  for (int links = 0; links < most_links; ++links) {
    std::error_code no_link;
    const fs::path target = fs::read_symlink(place, no_link);
    if (no_link) {
      return place;
    }
    place = place.parent_path() / target;
  }
  throw Error(Failure::usage, fmt::format("`{}` is a loop of links", file.string()), "remove it, or name another file");
}

void save_debug_args(const fs::path& place, std::string_view text) {
  struct stat before{};
  const bool exists = ::stat(place.c_str(), &before) == 0;
  for (const fs::path& needed : {place.parent_path(), exists ? place : place.parent_path()}) {
    if (::access(needed.c_str(), W_OK) != 0) {
      throw Error(Failure::usage, Error::system("write to", needed, errno).what(), "name a file that you may write");
    }
  }
  AtomicFile file(place.parent_path(), exists ? 0600 : 0666);
  file.write(text);
  if (exists) {
    // Only root may keep another's ownership, but a member can keep the group.
    const int descriptor = file.file().descriptor();
    [[maybe_unused]] const bool kept = ::fchown(descriptor, before.st_uid, before.st_gid) == 0 ||
                                       ::fchown(descriptor, static_cast<uid_t>(-1), before.st_gid) == 0;
    if (::fchmod(descriptor, before.st_mode & 07777U) != 0) {
      throw Error::system("keep the mode of", place, errno);
    }
  }
  file.commit(place);
}

Finding no_hook_warning(std::string_view reason, const std::string& venv) {
  return {.code = Code::no_hook,
          .message = fmt::format("the flag alone does nothing: {}", reason),
          .hint = fmt::format("run `cswbuild hook install --venv {}`, or start each job with `cswbuild launch -- ...`",
                              shell_word(venv))};
}

Finding rejection_notice(const cluster::Client& client, const std::vector<std::string>& rejected, bool hooked) {
  return {.code = Code::client_rejects_field,
          .level = hooked ? Level::note : Level::warning,
          .message = fmt::format("Cerebras client {} does not know {}, and rejects this file without the pre-step",
                                 client.version, quoted_list(rejected)),
          .hint = hooked ? "there is nothing to do: the venv's hook makes the client accept it"
                         : "start jobs through the pre-step, which makes the client accept it"};
}

/// A value in one of `files` that the client cannot take is an error.
Findings findings_on_venv(const VenvRequest& request, const cluster::JobPython& python,
                          const std::vector<std::string>& files, bool adds_field) {
  const cluster::HookState hook = cluster::find_hook(request.real_path).state;
  const bool hooked = hook == cluster::HookState::installed || hook == cluster::HookState::outdated;
  Findings findings;
  if (!hooked) {
    findings.push_back(no_hook_warning(
        hook == cluster::HookState::absent ? "the venv has no hook" : "the venv's hook names a cswbuild that is gone",
        request.real_path));
  }
  if (auto client = cluster::find_client(python, files)) {
    std::vector<std::string>& rejected = client->unknown_fields;
    if (adds_field && std::ranges::count(rejected, flag_path) == 0) {
      rejected.emplace_back(flag_path);
    }
    if (!rejected.empty()) {
      findings.push_back(rejection_notice(*client, rejected, hooked));
    }
  }
  return findings;
}

/// A new file needs no Python.
std::string with_flag(const std::optional<cluster::JobPython>& python, const fs::path& file, const std::string& text) {
  if (text.empty()) {
    return "debug_usr {\n  build_custom_worker: true\n}\n";
  }
  return attributed_to(fmt::format("`{}`", file.native()),
                       [&] { return cluster::with_flag(python ? *python : cluster::JobPython::of_system(), text); });
}

}  // namespace

void debug_args_command(const Call& call) {
  const fs::path file = call.operands.empty() ? "debug_args.out" : call.operands.front();
  if (file.empty()) {
    throw Error(Failure::usage, "the name of the debug args file is empty", "name a file, or leave the operand out");
  }
  const fs::path place = end_of_links(file);
  const auto stat = stat_path(place);
  if (stat && stat->kind != FileKind::regular) {
    throw Error(Failure::usage, fmt::format("`{}` is not a regular file", file.string()), "name a debug args file");
  }
  if (stat && stat->size > debug_args_size_limit) {
    throw Error(Failure::usage,
                fmt::format("`{}`: it is larger than {}", file.native(), human_size(debug_args_size_limit)),
                "name a debug args file");
  }
  const auto venv = call.settings.venv.value ? std::optional(venv_request(call.settings)) : std::nullopt;
  std::optional<cluster::JobPython> python;
  if (venv) {
    python = attributed_to(venv->source, [&] { return cluster::JobPython::of_venv(venv->path); });
  }
  const std::string before = stat ? read_file(file, debug_args_size_limit) : "";
  const std::string after = with_flag(python, file, before);

  if (venv) {
    const auto files = stat ? std::vector{file.native()} : std::vector<std::string>();
    append(call.report.findings, findings_on_venv(*venv, *python, files, after != before));
  } else {
    call.report.findings.push_back(no_hook_warning("it needs a hook in the job's venv, and no venv is active", "DIR"));
  }

  if (after != before) {
    save_debug_args(place, after);
  }
  call.report.summary.push_back(
      fmt::format("the flag `build_custom_worker` is {} on; give `run.py` the option `--debug_args_path {}`",
                  after == before ? "already" : "now", shell_word(file.native())));
  call.report.text = file.native() + "\n";
}

}  // namespace cswbuild::cli
