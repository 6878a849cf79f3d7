#include "export/sif/squashfs.h"

#include <fmt/core.h>
#include <unistd.h>

#include "support/error.h"
#include "support/finding.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

constexpr std::chrono::seconds squashfs_patience = std::chrono::minutes(30);

std::vector<fs::path> squashfs_tool_folders() {
  const std::string path = environment_variable("PATH").value_or("");
  std::vector<fs::path> folders;
  for (const std::string_view folder : split(path, ":")) {
    folders.emplace_back(folder);
  }
  folders.insert(folders.end(), {"/usr/sbin", "/sbin"});
  for (const std::string runtime : {"apptainer", "singularity"}) {
    if (const auto program = find_program(runtime)) {
      std::error_code ignored;
      const fs::path bin = fs::canonical(*program, ignored).parent_path();
      folders.insert(folders.end(), {bin.parent_path() / "libexec" / runtime / "bin", bin});
    }
  }
  folders.emplace_back("/usr/libexec/apptainer/bin");
  return folders;
}

/// Of "mksquashfs version 4.5.1 (2022/03/17)".
std::vector<std::uint64_t> squashfs_tool_version(const fs::path& program) {
  const std::string output = run({program, "-version"}).output;
  const std::vector<std::string_view> words = split(output, " \n");
  std::vector<std::uint64_t> version;
  for (const std::string_view part : split(words.size() > 2 ? words[2] : "", ".-")) {
    version.push_back(parse_unsigned(part).value_or(0));
  }
  return version;
}

std::string last_words(const Process::Result& result) {
  const std::string_view errors = trim(result.errors);
  return errors.empty()
             ? fmt::format("exit status {}", result.status)
             : replace_all(errors.substr(errors.size() - std::min<std::size_t>(errors.size(), 400)), "\n", " ");
}

Error unreadable_squashfs(const std::string& cause) {
  return {Failure::usage, fmt::format("`unsquashfs` cannot read it: {}", cause),
          "check that the image runs, and that squashfs-tools knows its compression"};
}

std::string unsquashfs_output(const Command& command) {
  Process::Result result = run(command, {}, squashfs_patience);
  if (result.status != 0) {
    throw unreadable_squashfs(last_words(result));
  }
  return std::move(result.output);
}

/// 01777 of "rwxrwxrwt".
std::uint32_t listed_mode(std::string_view letters) {
  std::uint32_t mode = 0;
  for (std::size_t i = 0; i < letters.size(); ++i) {
    mode |= contains("rwxst", letters.substr(i, 1)) ? 0400U >> i : 0;
    mode |= contains("sStT", letters.substr(i, 1)) ? 04000U >> (i / 3) : 0;
  }
  return mode;
}

/// "lrwxrwxrwx 0/0  7 2000-01-01 00:00 squashfs-root/bin -> usr/bin".
std::optional<SquashfsMember> listed_member(std::string_view line) {
  const auto halves = split_once(line, " squashfs-root/");
  const std::vector<std::string_view> fields = split(halves ? halves->first : "", " /");
  if (!halves || fields.size() != 6 || fields[0].size() != 10 || !contains("-dl", line.substr(0, 1))) {
    return std::nullopt;
  }
  const auto owner = [](std::string_view text) { return static_cast<std::int64_t>(parse_unsigned(text).value_or(0)); };
  SquashfsMember member{.path = fmt::format("/{}", halves->second),
                        .size = parse_unsigned(fields[3]).value_or(0),
                        .file = {.kind = line[0] == 'd' ? FileKind::directory : FileKind::regular,
                                 .attributes = {listed_mode(fields[0].substr(1)), owner(fields[1]), owner(fields[2])}}};
  if (line[0] == 'l') {
    // A name may hold an arrow too, but a link's size is its target's length.
    constexpr std::string_view arrow = " -> ";
    const std::size_t target = member.path.size() - std::min<std::size_t>(member.size, member.path.size());
    if (!member.path.substr(0, target).ends_with(arrow)) {
      return std::nullopt;
    }
    member.file.kind = FileKind::symlink;
    member.file.link_target = member.path.substr(target);
    member.path.resize(target - arrow.size());
  }
  return member;
}

}  // namespace

fs::path find_squashfs_tool(const std::string& name) {
  const std::vector<std::uint64_t> oldest{4, 5, 1};
  std::string fault = fmt::format("`{}` is not on `PATH`", name);
  for (const fs::path& folder : squashfs_tool_folders()) {
    if (fs::path program = folder / name; ::access(program.c_str(), X_OK) == 0) {
      if (squashfs_tool_version(program) >= oldest) {
        return program;
      }
      fault = fmt::format("`{}` is too old", program.native());
    }
  }
  throw Error(Failure::usage, fmt::format("a SIF needs squashfs-tools 4.5.1 or later, but {}", fault),
              "load your site's module for it or for Apptainer, or install `squashfs-tools`, which conda has too");
}

void make_squashfs(const fs::path& mksquashfs, const SquashfsPlace& place, const SquashfsOptions& options,
                   const std::function<void(const Sink&)>& write_tar) {
  const std::string date = std::to_string(options.epoch);
  // With that variable it would change the files' dates, on which their bytecode depends.
  Command command{"/bin/sh", "-c", R"(unset SOURCE_DATE_EPOCH; exec "$0" "$@")", mksquashfs, "-", place.file, "-tar"};
  append(command, {"-noappend", "-offset", std::to_string(place.offset), "-quiet", "-no-progress", "-exit-on-error"});
  append(command, {"-mkfs-time", date, "-root-mode", "755", "-root-uid", "0", "-root-gid", "0"});
  // Version 4.5.1 gives a tar's root the time of day in spite of `-root-time`.
  append(command, {options.keep_dates ? "-root-time" : "-all-time", date});
  append(command, {"-processors", std::to_string(options.jobs), "-mem", "192M", "-no-xattrs"});
  append(command, {"-comp", "gzip", "-Xcompression-level", "1"});  // The one that every kernel reads.
  Process process(command, squashfs_patience);
  std::string pending;
  write_tar([&](std::string_view bytes) {
    pending += bytes;
    if (pending.size() >= 128 * KiB) {
      process.send(pending);
      pending.clear();
    }
  });
  process.send(pending);
  if (const Process::Result result = process.finish(); result.status != 0) {
    throw Error(Failure::unfinished, fmt::format("`{}` failed: {}", mksquashfs.native(), last_words(result)),
                fmt::format("check the free space and your quota in `{}`", place.file.parent_path().native()));
  }
}

std::vector<SquashfsMember> parse_squashfs_listing(std::string_view listing) {
  std::vector<SquashfsMember> members;
  for (const std::string_view line : split(listing, "\n")) {
    if (auto member = listed_member(line)) {
      members.push_back(std::move(*member));
    }
  }
  return members;
}

SquashfsReader::SquashfsReader(const SquashfsPlace& place)
    : program_(find_squashfs_tool("unsquashfs")), place_(place) {}

std::vector<SquashfsMember> SquashfsReader::list(const std::string& folder) const {
  Command words = command("-lln", {});
  if (!folder.empty()) {
    words.push_back(folder);
  }
  return parse_squashfs_listing(unsquashfs_output(words));
}

void SquashfsReader::read(const std::vector<SquashfsMember*>& members,
                          const std::function<void(SquashfsMember&, std::string_view)>& take) const {
  constexpr std::uint64_t batch_bytes = 32 * MiB;
  constexpr std::size_t batch_files = 200;
  std::vector<SquashfsMember*> batch;
  std::uint64_t size = 0;
  const auto read_batch = [&] {
    const std::string bytes = batch.empty() ? "" : unsquashfs_output(command("-cat", batch));
    if (bytes.size() != std::exchange(size, 0)) {
      throw unreadable_squashfs("its files lack the sizes that it lists");
    }
    std::string_view rest = bytes;
    for (SquashfsMember* member : std::exchange(batch, {})) {
      take(*member, rest.substr(0, member->size));
      rest.remove_prefix(member->size);
    }
  };
  for (SquashfsMember* member : members) {
    if (member->size > batch_bytes) {
      take(*member, Process(command("-cat", {member}), squashfs_patience).receive(4 * KiB));
      continue;
    }
    batch.push_back(member);
    size += member->size;
    if (size >= batch_bytes || batch.size() == batch_files) {
      read_batch();
    }
  }
  read_batch();
}

void SquashfsReader::write_as_tar(const IsHidden& hidden, const Sink& output) const {
  Command words = command("-no-xattrs", {});
  // Version 4.5.1 does not take `-` for its output, and on failure removes the file, which rules out `/dev/stdout`.
  words.insert(words.begin() + 1, {"-quiet", "-no-progress", "-pf", "/proc/self/fd/1"});
  Process process(words, squashfs_patience);
  const auto receive = [&](std::size_t count) {
    try {
      return process.receive(count);
    } catch (const Error& error) {
      throw unreadable_squashfs(error.what());
    }
  };
  pseudo_file_to_tar(receive, hidden, output);
  if (const Process::Result result = process.finish(); result.status != 0 || !result.output.empty()) {
    throw unreadable_squashfs(last_words(result));
  }
}

Command SquashfsReader::command(const std::string& action, const std::vector<SquashfsMember*>& members) const {
  Command words{program_, action, "-no-wildcards", "-processors", "2", "-data-queue", "32", "-frag-queue", "32"};
  append(words, {"-offset", std::to_string(place_.offset), place_.file});
  for (const SquashfsMember* member : members) {
    words.push_back(member->path);
  }
  return words;
}

}  // namespace cswbuild::exports
