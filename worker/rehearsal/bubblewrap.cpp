#include "worker/rehearsal/bubblewrap.h"

#include "support/finding.h"

namespace cswbuild::worker {
namespace {

/// It takes longer only if a file server does not answer.
constexpr std::chrono::seconds sandbox_patience{20};

bool starts(const Bubblewrap& bubblewrap, const std::vector<std::string>& folders) {
  Command words = bubblewrap.start();
  append(words, {"--ro-bind", "/", "/"});
  append(words, bubblewrap.devices());
  for (const std::string& folder : folders) {
    append(words, bubblewrap.protect(folder, folder));
  }
  append(words, {"--chdir", "/", "/bin/sh", "-c", ":"});
  try {
    return run(words, {}, sandbox_patience).status == 0;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Command Bubblewrap::start() const {
  Command words{program, "--die-with-parent", "--unshare-net", "--unshare-ipc"};
  if (has_own_processes) {
    words.emplace_back("--unshare-pid");
  }
  return words;
}

Command Bubblewrap::devices() const {
  return has_own_processes ? Command{"--dev", "/dev", "--proc", "/proc"}
                           : Command{"--dev", "/dev", "--bind", "/proc", "/proc"};
}

Command Bubblewrap::protect(const std::string& source, const std::string& place) const {
  return discards_writes && is_folder(source) ? Command{"--overlay-src", source, "--tmp-overlay", place}
                                              : Command{"--ro-bind", source, place};
}

std::vector<std::string> bubblewraps_at_hand() {
  std::vector<std::string> programs;
  if (const auto program = find_program("bwrap")) {
    programs.push_back(fs::absolute(*program));
  }
  std::error_code gone;
  const fs::path carried =
      fs::read_symlink("/proc/self/exe", gone).parent_path().parent_path() / "libexec/cswbuild/bwrap";
  if (stat_file(carried)) {
    programs.push_back(carried);
  }
  return programs;
}

std::optional<Bubblewrap> try_bubblewraps(const std::vector<std::string>& programs,
                                          const std::vector<std::string>& folders) {
  for (const bool discards_writes : {true, false}) {
    for (const std::string& program : programs) {
      for (const bool has_own_processes : {true, false}) {
        if (Bubblewrap bubblewrap{program, has_own_processes, discards_writes}; starts(bubblewrap, folders)) {
          return bubblewrap;
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace cswbuild::worker
