#include "contents/screening.h"

#include <fmt/core.h>

#include <algorithm>

#include "contents/entries.h"
#include "support/credentials/credentials.h"
#include "support/credentials/values.h"
#include "support/fs/path.h"
#include "support/shell.h"
#include "support/text/text.h"
#include "support/threads/latency.h"
#include "support/threads/parallel.h"

namespace cswbuild::contents {
namespace {

/// Why a suspect may not ship.
struct Objection {
  std::string path;        ///< The file on this machine, or the folder of logins that it is in.
  std::string credential;  ///< Empty where the name is the cause.
};

bool is_added_data(const Suspect& suspect) {
  return suspect.role == Suspect::Role::in_added_folder || suspect.role == Suspect::Role::named;
}

std::optional<Objection> object_to(const Suspect& suspect, Memo& memo) {
  const Entry& entry = *suspect.entry;
  if (entry.kind != FileKind::regular) {
    return std::nullopt;
  }
  // The folders above a venv or a project say nothing of its files, and the digest must not depend on them.
  if (has_secret_name(is_added_data(suspect) ? suspect.host_path : entry.path)) {
    return Objection{std::string(login_store_in(suspect.host_path).value_or(suspect.host_path))};
  }
  const bool is_systems = suspect.role == Suspect::Role::program;
  std::string credential =
      describe_credential_in(entry, memo, is_systems ? CompiledCode::trusted : CompiledCode::searched);
  return credential.empty() ? std::nullopt : std::optional(Objection{suspect.host_path, std::move(credential)});
}

bool is_run_by_python(std::string_view path) {
  return path.ends_with(".py") || path.ends_with(".pyc") || path.ends_with(".so") || contains(name_of(path), ".so.") ||
         (path.ends_with(".pth") && parent_of(path).ends_with("-packages"));
}

/// Whether a file that holds a credential is there to hold it, as a program's settings are.
bool is_plainly_a_login_store(const Objection& objection) {
  const std::string_view name = trim(name_of(objection.path), ".");
  const std::string_view stem = name.substr(0, name.find('.'));
  return objection.credential.empty() || objection.credential == linked_logins ||
         contains(objection.path, "/.config/") || stem == "auth" || stem == "hosts" || stem.ends_with("token") ||
         mentions_any(stem, {"credential", "secret"}) || name.ends_with(".pem") || name.ends_with(".key");
}

/// Whether the job might do something else, and say nothing, if the file were missing.
bool may_change_the_training(const Suspect& suspect, const Objection& objection) {
  if (suspect.role == Suspect::Role::named || suspect.role == Suspect::Role::program) {
    return true;
  }
  const bool is_in_login_folder = objection.path != suspect.host_path;
  return (is_run_by_python(suspect.entry->path) && !is_in_login_folder) ||
         (suspect.role == Suspect::Role::in_added_folder && !is_plainly_a_login_store(objection));
}

std::string state_objection(const Objection& objection) {
  return objection.credential.empty() ? fmt::format("`{}` may hold credentials", objection.path)
                                      : fmt::format("`{}` holds {}", objection.path, objection.credential);
}

Finding describe_withheld(const Suspect& suspect, const Objection& objection) {
  const bool is_error = may_change_the_training(suspect, objection);
  return {.code = Code::secret_left_out,
          .level = is_error ? Level::error : Level::warning,
          .package = suspect.package,
          .message = fmt::format("{}, and is left out{}", state_objection(objection),
                                 is_error ? ", which could change the training" : ""),
          .hint = fmt::format("{}{}; `--allow {}` ships it to whoever can read the image",
                              is_error ? "take it out of the file; " : "", credential_advice,
                              shell_word("secret-left-out:" + objection.path))};
}

Finding describe_allowed(const Suspect& suspect, const Objection& objection) {
  return {.code = Code::added,
          .package = suspect.package,
          .message = fmt::format("{}, and ships because `--allow` names it", state_objection(objection)),
          .hint = "whoever can read the image can read it"};
}

}  // namespace

void Screening::apply_to(Entries& entries) const {
  if (withheld.empty()) {
    return;
  }
  std::erase_if(entries, [&](const Entry& entry) {
    return withheld.contains(entry.path) || (entry.kind == FileKind::symlink && withheld.contains(target_of(entry)));
  });
}

Screening screen(const std::vector<Suspect>& suspects, const AllowedSecrets& allowed, Memo& memo, unsigned jobs) {
  std::vector<std::optional<Objection>> objections(suspects.size());
  const unsigned threads =
      suspects.size() > jobs ? threads_for_files_in(suspects[suspects.size() / 2].host_path, jobs) : jobs;
  parallel_for(suspects.size(), threads, [&](std::size_t i) { objections[i] = object_to(suspects[i], memo); });
  const auto is_allowed = [&](const std::string& path) { return allowed.contains(real_location(path)); };
  Screening screening;
  std::set<std::pair<std::string, bool>> told;
  for (std::size_t i = 0; i < suspects.size(); ++i) {
    if (const auto& objection = objections[i]) {
      const Suspect& suspect = suspects[i];
      const bool ships = is_allowed(suspect.host_path) || is_allowed(objection->path);
      if (!ships) {
        screening.withheld.insert(suspect.entry->path);
      }
      if (told.emplace(objection->path, ships).second) {
        screening.findings.push_back((ships ? describe_allowed : describe_withheld)(suspect, *objection));
      }
    }
  }
  return screening;
}

Finding unreadable_login(std::string_view host_path) {
  return {.code = Code::secret_left_out,
          .level = Level::warning,
          .message = fmt::format("`{}` may hold credentials, and is left out", host_path),
          .hint = credential_advice};
}

}  // namespace cswbuild::contents
