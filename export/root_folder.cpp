#include "export/root_folder.h"

#include <fmt/core.h>

#include "base/host/layers.h"
#include "contents/bytecode/bytecode.h"
#include "contents/entries.h"
#include "export/sif/filesystem.h"
#include "imagebuild/options.h"
#include "support/finally.h"
#include "support/process.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

constexpr std::uint64_t least_mounted_size = 16 * MiB;
constexpr std::size_t most_mounted_files = 200;
constexpr std::chrono::minutes tar_patience{30};

bool is_worth_a_mount(const Entry& entry) {
  const std::uint32_t needed = entry.mode & 0555;
  return entry.size >= least_mounted_size && (entry.host_stat().mode & needed) == needed &&
         !entry.path.ends_with(".py") && (entry.path + entry.host_path()).find_first_of(":,\\\n") == std::string::npos;
}

/// Workers that nobody has described have some Python. This machine's stands for it.
imagebuild::Draft on_host_base(imagebuild::Draft draft, const scanner::Interpreter& interpreter, Workspace& workspace) {
  draft.base = {.facts = draft.base.facts};
  draft.host_layers = base::host_base_layers(interpreter, base::probe_built_in_paths(interpreter, workspace.memo),
                                             {.bundles = draft.bundles}, workspace.memo, workspace.jobs);
  return draft;
}

}  // namespace

RootFolder write_root_folder(const RootFolderOptions& options, const imagebuild::Draft& wanted,
                             const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                             Workspace& workspace) {
  const imagebuild::Draft draft = wanted.base.is_unknown ? on_host_base(wanted, interpreter, workspace) : wanted;
  constexpr std::int64_t epoch = imagebuild::default_epoch;
  const auto sif = options.sif_base ? std::optional(SifBase::open(*options.sif_base)) : std::nullopt;
  Entries sources = filesystem_entries(draft, interpreter.target.python, sif ? Beneath::flat_sif : Beneath::image);
  append(sources, options.extra);
  contents::sort_without_repeats(sources);
  std::map<std::string, std::string> mounted;
  for (Entry& entry : sources) {
    if (is_worth_a_mount(entry) && mounted.size() < most_mounted_files) {
      mounted.emplace("/" + entry.path, entry.host_path());
      entry = Entry::bytes(entry.path, "", entry.mode);
    }
  }

  contents::Bytecode bytecode(environment, interpreter, epoch, workspace);
  const Entries entries = bytecode.add_to(sources);
  bytecode.prepare({&sources});
  Process::Result result;
  finally(
      [&] {
        Process tar({"tar", "-xpf", "-", "--no-same-owner", "--delay-directory-restore", "-C", options.path},
                    tar_patience);
        const Sink output = [&](std::string_view bytes) { tar.send(bytes); };
        if (draft.base.image) {
          write_base_beneath(entries, draft.base, sif, epoch, workspace.cache, output);
        }
        write_entries(entries, draft.base.facts, epoch, workspace, output);
        result = tar.finish();
      },
      // A base may have folders that their owner cannot write in, and so could not remove.
      [&] { run({"chmod", "-R", "u+rwX", options.path}, {}, tar_patience); });
  bytecode.save();
  if (result.status != 0) {
    throw Error(Failure::unfinished,
                fmt::format("cannot unpack the image in `{}`: {}", options.path.native(),
                            trim(std::string_view(result.errors).substr(0, result.errors.find('\n')))),
                "set `TMPDIR` to a folder with more room, or give `--runtime none`");
  }
  return {.mounted = mounted, .variables = imagebuild::image_variables(draft)};
}

}  // namespace cswbuild::exports
