#include "history/processes.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include "support/fs/file.h"
#include "support/text/text.h"

namespace cswbuild::history {
namespace {

/// Empty if it cannot be read, as when the process has just ended.
std::string read_from_proc(const std::string& path) {
  try {
    return read_some(*open_file("/proc/" + path), 4 * MiB);
  } catch (const Error&) {
    return {};
  }
}

struct ProcessStatus {
  pid_t parent = 0;
  std::string start;  ///< Empty for one that has ended, even if its parent has not collected it.
};

ProcessStatus status_of(pid_t id) {
  const std::string line = read_from_proc(fmt::format("{}/stat", id));
  // The program's name comes first, in brackets, and may hold spaces. proc(5) lists the fields.
  const auto fields = split(std::string_view(line).substr(line.rfind(')') + 1), " ");
  if (fields.size() < 20 || fields[0] == "Z") {
    return {};
  }
  return {static_cast<pid_t>(parse_unsigned(fields[1]).value_or(0)), std::string(fields[19])};
}

/// Only the machine's first namespace, which always has this name, sees the processes of all the others.
bool has_container_ended(const std::string& id_namespace, const std::string& own_namespace) {
  return own_namespace == "pid:[4026531836]" &&
         std::ranges::none_of(names_in_if_readable("/proc"), [&](const std::string& name) {
           std::error_code of_another_user;
           return fs::read_symlink("/proc/" + name + "/ns/pid", of_another_user) == id_namespace;
         });
}

std::vector<pid_t> list_users_processes() {
  std::vector<pid_t> ids;
  for (const std::string& name : names_in_if_readable("/proc")) {
    const auto id = static_cast<pid_t>(parse_unsigned(name).value_or(0));
    if (struct stat folder{};
        id > 0 && ::stat(("/proc/" + name).c_str(), &folder) == 0 && folder.st_uid == ::geteuid()) {
      ids.push_back(id);
    }
  }
  return ids;
}

}  // namespace

ProcessIdentity identify_process(pid_t id) {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  std::error_code ignored;
  return {host.data(), std::string(trim(read_from_proc("sys/kernel/random/boot_id"))),
          fs::read_symlink("/proc/self/ns/pid", ignored), id, status_of(id).start};
}

Liveness liveness_of(const ProcessIdentity& process) {
  const ProcessIdentity here = identify_process(process.id);
  if (here.boot != process.boot) {
    return here.host == process.host ? Liveness::ended : Liveness::out_of_sight;
  }
  if (here.id_namespace != process.id_namespace) {
    return has_container_ended(process.id_namespace, here.id_namespace) ? Liveness::ended : Liveness::out_of_sight;
  }
  return here.start == process.start ? Liveness::running : Liveness::ended;
}

bool catches_signal(pid_t id, int signal) {
  const std::string status = read_from_proc(fmt::format("{}/status", id));
  const std::string_view digits = split_once(status, "SigCgt:\t").value_or(std::pair("", "")).second;
  std::uint64_t caught = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), caught, 16);
  return ((caught >> (signal - 1)) & 1U) != 0;
}

std::vector<RunningProcess> list_other_processes() {
  std::set<pid_t> ancestry;
  for (pid_t id = ::getpid(); id > 0 && ancestry.insert(id).second;) {
    id = status_of(id).parent;
  }
  std::vector<RunningProcess> processes;
  for (const pid_t id : list_users_processes()) {
    if (!ancestry.contains(id)) {
      processes.push_back(
          {id, read_from_proc(fmt::format("{}/cmdline", id)) + read_from_proc(fmt::format("{}/environ", id))});
    }
  }
  return processes;
}

std::set<std::string> list_files_being_written() {
  std::set<std::string> paths;
  for (const pid_t id : list_users_processes()) {
    const fs::path descriptors = fmt::format("/proc/{}/fd", id);
    for (const std::string& name : names_in_if_readable(descriptors)) {
      // The mode of such a link says what the file was opened for.
      std::error_code closed;
      if ((fs::symlink_status(descriptors / name, closed).permissions() & fs::perms::owner_write) != fs::perms::none) {
        paths.insert(fs::read_symlink(descriptors / name, closed));
      }
    }
  }
  return paths;
}

}  // namespace cswbuild::history
