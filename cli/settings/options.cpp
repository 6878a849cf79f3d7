#include "cli/settings/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "support/text/spelling.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

std::vector<std::string_view> allowable_codes() {
  std::vector<std::string_view> names;
  for (const CodeFacts& code : all_codes()) {
    if (code.use == CodeFacts::Use::allowable) {
      names.push_back(code.name);
    }
  }
  return names;
}

// clang-format off
// NOLINTNEXTLINE(readability-function-size): one table, with no logic.
std::vector<Option> option_table() {
  using enum Option::Kind;
  return {
    {.name = "image", .field = &Settings::image, .value_name = "IMAGE",
     .help = "Build nothing, and use this image. `launch` needs one in a registry, or a snapshot; `exec` and "
             "`analyze` also take a layout, an archive or sif:FILE",
     .forms = image_forms({"sif:FILE", "dir:DIR"}), .group = Group::launch},

    {.name = "keep-venv-mount", .field = &Settings::keep_venv_mount,
     .help = "Let the Cerebras client mount or copy the venv, as it does without cswbuild", .group = Group::job},

    {.name = "rehearse", .field = &Settings::rehearse,
     .help = "Run the job's own loader as a worker would, before the job asks for workers", .default_value = "true", .group = Group::job},

    {.name = "always", .field = &Settings::always,
     .help = "Count every job that starts workers as flagged, unless it turns the flag off", .group = Group::always},

    {.name = "slurm", .field = &Settings::slurm, .help = "Ask Slurm for a node, if it is installed; --no-slurm runs on this machine",
     .default_value = "true", .group = Group::worker},
    {.name = "site-script", .field = &Settings::site_script, .value_name = "FILE",
     .help = "Read the site's image, mounts and nodes from this script", .default_note = "csrun_cpu on PATH",
     .group = Group::worker},
    {.name = "gres-node", .field = &Settings::gres_node, .value_name = "NODE", .help = "Do not run on this Slurm node",
     .default_note = "the site's GRES_NODE", .group = Group::worker},

    {.name = "alloc-node", .field = &Settings::alloc_node, .help = "Reserve a whole node; --alloc-node=False shares one",
     .default_value = "true", .group = Group::exec},
    {.name = "use-sbatch", .field = &Settings::use_sbatch,
     .help = "Submit a batch job and return; its output goes to CS_<date>_<job id>.out", .group = Group::exec},

    {.name = "available-nodes", .field = &Settings::available_nodes, .value_name = "N", .help = "How many nodes a job may have",
     .default_value = "1", .most = 100'000, .group = Group::analyze},
    {.name = "target-rate", .field = &Settings::target_rate, .value_name = "N",
     .help = "Recommend the fewest CPUs that give this many samples a second", .most = 1'000'000'000'000,
     .group = Group::analyze},
    {.name = "duration", .field = &Settings::duration, .value_name = "SECONDS", .help = "How long each measurement lasts, after its warm-up",
     .default_value = "3", .group = Group::analyze},

    {.name = "venv", .field = &Settings::venv, .value_name = "DIR", .help = "The venv or conda environment to read",
     .default_variable = "VIRTUAL_ENV", .default_note = "$CONDA_PREFIX, else ./.venv", .group = Group::image},
    {.name = "base", .field = &Settings::base, .value_name = "IMAGE",
     .help = "The image to put the venv on: HOST/REPO:TAG, oci:DIR[:TAG], oci-archive:FILE, "
             "docker-archive:FILE, sif:FILE, or `host` to make one from this machine's Python",
     .default_value = "host", .forms = image_forms({"sif:FILE", "host"}), .group = Group::base},
    {.name = "source", .field = &Settings::source, .value_name = "KIND",
     .help = "Ship the venv's files or published wheels; `auto` takes a wheel only for a package whose installed "
             "build cannot run on the base",
     .default_value = "auto", .choices = {"auto", "venv", "wheels"}, .group = Group::image},
    {.name = "exclude", .field = &Settings::exclude, .value_name = "NAME", .help = "Leave this package out of the image", .group = Group::image},
    {.name = "inherit", .field = &Settings::inherit, .value_name = "needed|all|NAME",
     .help = "Ship packages that the venv sees outside itself: those that it and the rehearsal need, all, "
             "this one, or `none`",
     .default_note = "needed for a job, else none", .forms = {"needed", "all", "none", "NAME"}, .group = Group::image},
    {.name = "cpu-only", .field = &Settings::cpu_only, .help = "Leave out the code that only a GPU can run, as a job does unasked",
     .group = Group::image},
    {.name = "allow", .field = &Settings::allow, .value_name = "CODE[:PACKAGE]",
     .help = "Treat errors with this code, such as `missing-library`, as warnings: all, or one package's. "
             "`secret-left-out:PATH` ships that file with its credential", .forms = allowable_codes(),
     .group = Group::image},
    {.name = "compression", .field = &Settings::compression, .value_name = "KIND",
     .help = "How layers are compressed; zstd needs Apptainer 1.4 or Docker 23",
     .default_value = "gzip", .choices = {"gzip", "zstd"}, .group = Group::image},
    {.name = "max-layers", .field = &Settings::max_layers, .value_name = "N", .help = "Use at most this many layers, counting the base's",
     .default_value = "120", .group = Group::image},
    {.name = "source-date-epoch", .field = &Settings::source_date_epoch, .value_name = "SECONDS",
     .help = "The date of every file in the image, in seconds since 1970", .default_variable = "SOURCE_DATE_EPOCH",
     .default_value = "946684800", .least = 0, .most = std::numeric_limits<std::uint32_t>::max(),
     .group = Group::image},

    {.name = "add-program", .field = &Settings::add_program, .value_name = "NAME|PATH",
     .help = "Ship this program of this machine, on PATH, with the libraries that it loads", .forms = {"FILE"},
     .group = Group::additions, .follows_file = true},
    {.name = "add-library", .field = &Settings::add_library, .value_name = "SONAME|PATH",
     .help = "Ship this library, or those in this folder, where dlopen and ctypes find it", .forms = {"FILE"},
     .group = Group::additions, .follows_file = true},
    {.name = "add-file", .field = &Settings::add_file, .value_name = "SRC[:DEST]",
     .help = "Ship this file or folder, at DEST or else at its own path", .forms = {"FILE"},
     .group = Group::additions, .follows_file = true},
    {.name = "include", .field = &Settings::include, .value_name = "DIR",
     .help = "Ship this folder of your own code, on Python's path", .group = Group::additions, .follows_file = true},
    {.name = "env", .field = &Settings::env, .value_name = "NAME=VALUE", .help = "Set this variable in the image",
     .group = Group::additions},
    {.name = "add-needed", .field = &Settings::add_needed,
     .help = "Ship the libraries and programs that the rehearsal finds missing, as a job does unasked", .group = Group::additions},

    {.name = "import", .field = &Settings::imports, .value_name = "MODULE|all",
     .help = "Rehearse this import, or that of every package, before anything is published", .forms = {"all", "MODULE"},
     .group = Group::rehearsal},
    {.name = "loader", .field = &Settings::loader, .value_name = "MODULE:FUNCTION",
     .help = "The function that returns the data loader: it is rehearsed to its first batch, or `analyze` measures it",
     .group = Group::rehearsal},
    {.name = "params", .field = &Settings::params, .value_name = "FILE", .help = "Pass the contents of this YAML file to that function",
     .group = Group::rehearsal},
    {.name = "loader-timeout", .field = &Settings::loader_timeout, .value_name = "SECONDS",
     .help = "Give up on an import, or on a loader with no sample, after this long", .default_value = "120", .most = 86400,
     .group = Group::rehearsal},
    {.name = "runtime", .field = &Settings::runtime, .value_name = "PROGRAM",
     .help = "The container runtime: apptainer, singularity or podman, by name or by path; `none` keeps a rehearsal out "
             "of the image",
     .default_note = "one of them on PATH; a rehearsal tries bubblewrap first", .forms = {"apptainer", "singularity", "podman", "none", "FILE"},
     .group = Group::rehearsal},
    {.name = "mount-dirs", .field = &Settings::mount_dirs, .value_name = "DIR,DIR",
     .help = "Mount these folders, as well as the current one and the site's MOUNT_DIRS", .group = Group::rehearsal},

    {.name = "registry", .field = &Settings::registry, .kind = repository, .value_name = "HOST[:PORT]/REPO", .help = "Push the image to this repository",
     .group = Group::destination},
    {.name = "output", .short_flag = 'o', .field = &Settings::output, .value_name = "DEST",
     .help = "Write the image to oci:DIR[:TAG], oci-archive:FILE[:TAG], docker-archive:FILE[:REPO:TAG] or sif:FILE, "
             "or the packages alone to dir:DIR",
     .default_note = "with no registry, a job gets a snapshot, and a build by hand goes to oci:~/.local/share/cswbuild/images",
     .forms = image_forms({"sif:FILE", "dir:DIR"}), .group = Group::destination},
    {.name = "cache-from", .field = &Settings::cache_from, .value_name = "REPO",
     .help = "Take the layers that this repository or the target has, in place of packing and sending them", .group = Group::destination},
    {.name = "flatten", .field = &Settings::flatten,
     .help = "Repack a SIF base and the packages as one partition, for a runtime that mounts no overlay",
     .group = Group::destination},
    {.name = "sbom", .field = &Settings::sbom, .help = "Attach a CycloneDX list of the packages to the image",
     .group = Group::destination},
    {.name = "tag", .short_flag = 't', .field = &Settings::tag, .value_name = "TAG",
     .help = "Also name the image with this tag, such as `latest`; it always gets one that starts with `csw-`", .group = Group::tags},

    {.name = "ca-cert", .field = &Settings::ca_cert, .value_name = "FILE", .help = "Also trust the CA certificates in this PEM file",
     .group = Group::connection},
    {.name = "client-cert", .field = &Settings::client_cert, .value_name = "FILE", .help = "Present this PEM client certificate to registries",
     .group = Group::connection},
    {.name = "client-key", .field = &Settings::client_key, .value_name = "FILE", .help = "The private key of that certificate, if it is in another file",
     .group = Group::connection},
    {.name = "no-tls-verify", .field = &Settings::no_tls_verify, .help = "Do not verify the registry's certificate; this is unsafe",
     .group = Group::connection},
    {.name = "timeout", .field = &Settings::timeout, .value_name = "SECONDS",
     .help = "Give up on a request to a registry or an index after this long without progress", .default_value = "120",
     .most = 86400, .group = Group::connection},
    {.name = "retries", .field = &Settings::retries, .value_name = "N", .help = "How many times to retry a failed registry request",
     .default_value = "3", .least = 0, .most = 100, .group = Group::connection},
    {.name = "admin-defaults", .field = &Settings::admin_defaults, .value_name = "FILE",
     .help = "Cerebras's admin defaults YAML, for the cluster's certificate and image", .group = Group::connection},
    {.name = "plain-http", .field = &Settings::plain_http, .help = "Allow a registry without TLS; one on loopback is always allowed",
     .group = Group::connection},

    {.name = "index-url", .field = &Settings::index_url, .value_name = "URL", .help = "The package index to check packages against",
     .default_note = "pip's indexes", .group = Group::indexes},
    {.name = "extra-index-url", .field = &Settings::extra_index_url, .value_name = "URL", .help = "Another index to check against",
     .group = Group::indexes},
    {.name = "wheel-cache", .field = &Settings::wheel_cache, .value_name = "DIR", .help = "A folder of wheels: `mirror` fills it, and a build uses it if no index answers",
     .group = Group::indexes},
    {.name = "verify", .field = &Settings::verify, .help = "Compare the installed files with the published wheels",
     .group = Group::indexes},
    {.name = "require-published", .field = &Settings::require_published, .help = "Fail unless an index or the wheel cache has each package",
     .group = Group::indexes},
    {.name = "offline", .field = &Settings::offline, .help = "Contact no package index; the registry is still used",
     .group = Group::indexes},

    {.name = "requirements", .short_flag = 'r', .field = &Settings::requirements, .value_name = "FILE",
     .help = "Mirror the packages that this requirements file names; no venv is needed", .group = Group::mirror},
    {.name = "repack", .field = &Settings::repack, .help = "If a package has no published wheel, make one from its installed files",
     .group = Group::mirror},

    {.name = "cache-dir", .field = &Settings::cache_dir, .value_name = "DIR",
     .help = "Where to keep work for later builds", .default_note = "~/.cache/cswbuild", .group = Group::work},
    {.name = "cache-size", .field = &Settings::cache_size, .value_name = "SIZE", .help = "The most that the cache may take",
     .default_value = "4GB", .group = Group::work},
    {.name = "no-cache", .field = &Settings::no_cache, .help = "Reuse no earlier work, and keep none", .group = Group::work},
    {.name = "jobs", .short_flag = 'j', .field = &Settings::jobs, .value_name = "N",
     .help = "How many threads to work on", .default_note = "two for each CPU, up to 8; in a Slurm job, one for each, up to 32", .group = Group::work},

    {.name = "all-images", .field = &Settings::all_images, .help = "With `prune`: also remove every locally stored image",
     .group = Group::cache},

    {.name = "patch", .field = &Settings::patch, .help = "Print the changed lines, as a unified diff for `patch -p1`",
     .group = Group::difference},

    {.name = "python", .field = &Settings::python, .value_name = "PROGRAM", .help = "The Python to make the venv from",
     .default_note = "one of the right version on PATH", .forms = {"FILE"}, .group = Group::restoring},

    {.name = "older-than", .field = &Settings::older_than, .value_name = "DAYS",
     .help = "With `prune`: remove the images that were last used this long ago. Below 14, it also lets recent jobs' images go",
     .least = 0, .most = 36500, .group = Group::pruning},
    {.name = "keep", .field = &Settings::keep, .value_name = "N",
     .help = "With `prune`: remove all but the N most recently used images of each repository or folder",
     .least = 0, .most = 1'000'000, .group = Group::pruning},

    {.name = "ignore-queue", .field = &Settings::ignore_queue,
     .help = "With `prune`: go ahead although Slurm jobs wait, or Slurm cannot be asked", .group = Group::queue},
    {.name = "dry-run", .field = &Settings::dry_run, .help = "Say what would be done, and build, run or remove nothing",
     .group = Group::dry_run},

    {.name = "check", .field = &Settings::check, .help = "Test the registry, the login, push access, the base and the index",
     .group = Group::config},

    {.name = "config", .field = &Settings::config, .value_name = "FILE",
     .help = "Read settings from this file too, ahead of the venv's `cswbuild.yaml`", .follows_file = true},
    {.name = "mute", .field = &Settings::mute, .value_name = "CODE[:PACKAGE]",
     .help = "Do not print warnings and notes with this code: all, or one package's", .forms = {"CODE"}},
    {.name = "json", .field = &Settings::json, .help = "Print one JSON object as the result, on failure too"},
    {.name = "quiet", .short_flag = 'q', .field = &Settings::quiet, .help = "Print only errors and the result"},
    {.name = "verbose", .short_flag = 'v', .field = &Settings::verbose,
     .help = "Say why each layer was rebuilt, and time each stage"},
  };
}
// clang-format on

}  // namespace

std::string_view heading_of(Group group) {
  switch (group) {
    case Group::launch:
      return "Using an existing image";
    case Group::job:
      return "The job";
    case Group::always:
      return "Which jobs";
    case Group::base:
      return "What it goes on";
    case Group::worker:
      return "The site";
    case Group::exec:
      return "How the command is started";
    case Group::analyze:
      return "What to measure";
    case Group::image:
      return "What goes in the image";
    case Group::additions:
      return "Adding more than Python packages";
    case Group::rehearsal:
      return "Running your code";
    case Group::destination:
      return "Where it goes";
    case Group::tags:
      return "Tags";
    case Group::connection:
      return "Reaching a registry";
    case Group::indexes:
      return "Checking where packages come from";
    case Group::mirror:
      return "What goes in the wheel cache";
    case Group::difference:
      return "What to show";
    case Group::restoring:
      return "The new venv";
    case Group::work:
      return "Cache and cores";
    case Group::cache:
      return "What to remove";
    case Group::pruning:
      return "Which images to remove";
    case Group::queue:
      return "Jobs that wait";
    case Group::dry_run:
      return "Trying it first";
    case Group::config:
      return "For the site's administrator";
    case Group::output:
      break;
  }
  return "Settings and messages";
}

Forms image_forms(const Forms& others) {
  Forms forms{"oci:DIR", "oci-archive:FILE", "docker-archive:FILE"};
  forms.insert(forms.end(), others.begin(), others.end());
  return forms;
}

const SettingText& Option::in(const Settings& settings) const {
  return std::visit([&](auto member) -> const SettingText& { return settings.*member; }, field);
}

std::string Option::flag() const { return fmt::format("--{}", name); }

std::string Option::opposite_flag() const {
  return name.starts_with("no-") ? fmt::format("--{}", name.substr(3)) : fmt::format("--no-{}", name);
}

std::string Option::variable() const { return "CSWBUILD_" + to_upper(replace_all(name, "-", "_")); }

std::string Option::shown_value() const {
  return choices.empty() ? std::string(value_name) : fmt::format("{}", fmt::join(choices, "|"));
}

std::string Option::shown_default() const {
  const std::string_view fallback = default_value.empty() ? default_note : default_value;
  return default_variable.empty()
             ? std::string(fallback)
             : fmt::format("${}{}{}", default_variable, fallback.empty() ? "" : ", else ", fallback);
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
