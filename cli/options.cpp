#include "cli/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "cli/spelling.h"

namespace cswbuild::cli {
namespace {

// clang-format off
// NOLINTNEXTLINE(readability-function-size): one table, with no logic.
std::vector<Option> option_table() {
  using enum Option::Kind;
  return {
    {.name = "image", .value_name = "IMAGE", .help = "Use this image: one in a registry, or for exec and analyze also sif:FILE",
     .group = Group::launch},

    {.name = "runtime", .value_name = "PROGRAM",
     .help = "The name or path of apptainer, singularity or podman; else the first of them on PATH", .group = Group::worker},
    {.name = "mount-dirs", .kind = list, .value_name = "DIR,DIR",
     .help = "Mount these beside the current folder and the site's MOUNT_DIRS", .group = Group::worker},
    {.name = "site-script", .value_name = "FILE",
     .help = "Read the site's values from this csrun_cpu, not from the one on PATH", .group = Group::worker},
    {.name = "gres-node", .value_name = "NODE", .help = "Keep off this node, in place of the site's GRES_NODE",
     .group = Group::worker},

    {.name = "alloc-node", .kind = boolean, .help = "Reserve a whole node; --alloc-node=False shares one",
     .default_value = "true", .group = Group::exec},
    {.name = "use-sbatch", .kind = boolean,
     .help = "Submit a batch job and return, leaving CS_<date>.log and CS_<date>_<job id>.out", .group = Group::exec},
    {.name = "dry-run", .kind = boolean, .help = "Print the command for a shell, and build and run nothing",
     .group = Group::exec},

    {.name = "loader", .value_name = "MODULE:FUNCTION",
     .help = "What makes the loader; else it is found from COMMAND, a Model Zoo run", .group = Group::analyze},
    {.name = "params", .value_name = "FILE", .help = "Call it with the contents of this YAML file",
     .group = Group::analyze},
    {.name = "available-nodes", .kind = number, .value_name = "N", .help = "How many nodes a job may have",
     .default_value = "1", .most = 100'000, .group = Group::analyze},
    {.name = "target-rate", .kind = number, .value_name = "N",
     .help = "Recommend the least that gives this many samples a second", .most = 1'000'000'000'000,
     .group = Group::analyze},
    {.name = "duration", .value_name = "SECONDS", .help = "How long each measurement lasts, after its warm-up",
     .default_value = "3", .group = Group::analyze},
    {.name = "loader-timeout", .kind = number, .value_name = "SECONDS",
     .help = "Give up on a loader after this long without a sample", .default_value = "120", .most = 86400,
     .group = Group::analyze},

    {.name = "venv", .value_name = "DIR", .help = "The virtual environment to read",
     .default_variable = "VIRTUAL_ENV", .group = Group::image},
    {.name = "base", .value_name = "IMAGE",
     .help = "What the venv goes on top of: HOST/REPO:TAG, oci:DIR[:TAG], oci-archive:FILE, "
             "docker-archive:FILE, sif:FILE, or `host` for this machine's Python",
     .default_value = "host", .group = Group::image},
    {.name = "source", .value_name = "KIND",
     .help = "Where packages' bytes come from; auto takes a wheel only where the venv's build cannot run on the base",
     .default_value = "auto", .choices = {"auto", "venv", "wheels"}, .group = Group::image},
    {.name = "exclude", .kind = list, .value_name = "NAME", .help = "Leave this package out", .group = Group::image},
    {.name = "allow", .kind = list, .value_name = "CODE", .help = "Make a warning of the errors that have this code",
     .group = Group::image},
    {.name = "compression", .value_name = "KIND",
     .help = "How layers are compressed; zstd needs Apptainer 1.4 or Docker 23",
     .default_value = "gzip", .choices = {"gzip", "zstd"}, .group = Group::image},
    {.name = "max-layers", .kind = number, .value_name = "N", .help = "The most layers, those of the base included",
     .default_value = "120", .group = Group::image},
    {.name = "source-date-epoch", .kind = number, .value_name = "SECONDS",
     .help = "The date of every file in the image", .default_variable = "SOURCE_DATE_EPOCH",
     .default_value = "946684800", .least = 0, .most = std::numeric_limits<std::uint32_t>::max(),
     .group = Group::image},

    {.name = "registry", .kind = repository, .value_name = "HOST[:PORT]/REPO", .help = "Push the image there",
     .group = Group::destination},
    {.name = "output", .short_flag = 'o', .value_name = "DEST",
     .help = "Write the image to oci:DIR[:TAG], oci-archive:FILE[:TAG], docker-archive:FILE[:REPO:TAG] or sif:FILE, "
             "or the packages alone to dir:DIR; with neither this nor a registry, to a layout in $XDG_DATA_HOME/cswbuild",
     .group = Group::destination},
    {.name = "tag", .short_flag = 't', .kind = list, .value_name = "TAG",
     .help = "Set this tag, beside the one that is derived from the digest", .group = Group::tags},

    {.name = "ca-cert", .kind = list, .value_name = "FILE", .help = "Trust the certificates in this PEM file too",
     .group = Group::connection},
    {.name = "client-cert", .value_name = "FILE", .help = "Show registries the certificate in this PEM file",
     .group = Group::connection},
    {.name = "client-key", .value_name = "FILE", .help = "The key of that certificate, unless its file holds it",
     .group = Group::connection},
    {.name = "no-tls-verify", .kind = boolean, .help = "Accept any certificate from a registry, even an impostor's",
     .group = Group::connection},
    {.name = "timeout", .kind = number, .value_name = "SECONDS",
     .help = "Break off a request to a registry after this long without progress", .default_value = "120",
     .most = 86400, .group = Group::connection},
    {.name = "retries", .kind = number, .value_name = "N", .help = "How often to repeat such a request if it fails",
     .default_value = "3", .least = 0, .most = 100, .group = Group::connection},
    {.name = "admin-defaults", .value_name = "FILE",
     .help = "Cerebras's admin defaults YAML, for the cluster's certificate and image", .group = Group::connection},
    {.name = "plain-http", .kind = boolean, .help = "Allow a registry without TLS; one on loopback is always allowed",
     .group = Group::connection},

    {.name = "index-url", .value_name = "URL", .help = "The index to check packages against, in place of pip's",
     .group = Group::indexes},
    {.name = "extra-index-url", .kind = list, .value_name = "URL", .help = "Another index to check against",
     .group = Group::indexes},
    {.name = "wheel-cache", .value_name = "DIR", .help = "A folder of wheels to look in where no index answers",
     .group = Group::indexes},
    {.name = "verify", .kind = boolean, .help = "Compare the installed files with the published wheels",
     .group = Group::indexes},
    {.name = "require-published", .kind = boolean, .help = "Fail unless an index or the wheel cache has each package",
     .group = Group::indexes},
    {.name = "offline", .kind = boolean, .help = "Contact no index; the registry is still used",
     .group = Group::indexes},

    {.name = "requirements", .short_flag = 'r', .kind = list, .value_name = "FILE",
     .help = "Mirror what this pinned requirements file lists, with or without a venv", .group = Group::mirror},
    {.name = "repack", .kind = boolean, .help = "Make wheels of the installed files of packages that have none",
     .group = Group::mirror},

    {.name = "cache-dir", .value_name = "DIR",
     .help = "Keep work for later builds there, not in $XDG_CACHE_HOME/cswbuild", .group = Group::work},
    {.name = "cache-size", .value_name = "SIZE", .help = "After a build, shrink the cache to this size",
     .default_value = "4GB", .group = Group::work},
    {.name = "no-cache", .kind = boolean, .help = "Reuse no earlier work, and keep none", .group = Group::work},
    {.name = "jobs", .short_flag = 'j', .kind = number, .value_name = "N",
     .help = "Keep this many cores busy, not as many as are available", .group = Group::work},

    {.name = "all-images", .kind = boolean, .help = "With `prune`: remove every image from the default layout too",
     .group = Group::cache},

    {.name = "check", .kind = boolean, .help = "Try the registry, the login, the right to push, the base and the index",
     .group = Group::config},

    {.name = "json", .kind = boolean, .help = "Print one JSON object as the result, on failure too"},
    {.name = "quiet", .short_flag = 'q', .kind = boolean, .help = "Print only errors and the result"},
    {.name = "verbose", .short_flag = 'v', .kind = boolean,
     .help = "Say why each layer was rebuilt, and time each stage"},
  };
}
// clang-format on

}  // namespace

std::string_view heading_of(Group group) {
  switch (group) {
    case Group::launch:
      return "In place of a build";
    case Group::worker:
      return "The container and the site";
    case Group::exec:
      return "How the command is started";
    case Group::analyze:
      return "What to measure";
    case Group::image:
      return "What goes in the image";
    case Group::destination:
      return "Where it goes";
    case Group::tags:
      return "What it is called";
    case Group::connection:
      return "Reaching a registry";
    case Group::indexes:
      return "Checking where packages come from";
    case Group::mirror:
      return "What goes in the wheel cache";
    case Group::work:
      return "Cache and cores";
    case Group::cache:
      return "What to remove";
    case Group::config:
      return "For the site's administrator";
    case Group::output:
      break;
  }
  return "Messages";
}

std::string Option::flag() const { return fmt::format("--{}", name); }

std::string Option::opposite_flag() const {
  return name.starts_with("no-") ? fmt::format("--{}", name.substr(3)) : fmt::format("--no-{}", name);
}

std::string Option::variable() const {
  std::string variable = "CSWBUILD_";
  for (const char c : name) {
    variable += c == '-' ? '_' : static_cast<char>(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
  }
  return variable;
}

const std::vector<Option>& all_options() {
  static const std::vector<Option> options = option_table();
  return options;
}

const Option* find_option(std::string_view name) {
  const auto found = std::ranges::find(all_options(), name, &Option::name);
  return found != all_options().end() ? &*found : nullptr;
}

std::string hint_for_unknown_option(std::string_view name, std::string_view prefix) {
  if (name == "username" || name == "password") {
    return "set `CSWBUILD_USERNAME` and `CSWBUILD_PASSWORD`, or log in with podman or docker";
  }
  std::vector<std::string_view> names;
  if (prefix == "--") {
    names = {"help", "version"};
  }
  for (const Option& option : all_options()) {
    names.push_back(option.name);
  }
  const auto meant = nearest(name, names);
  return meant ? fmt::format("did you mean `{}{}`?", prefix, *meant) : "`cswbuild --help` lists them all";
}

}  // namespace cswbuild::cli
