#include "cluster/client/client.h"

#include <fmt/core.h>

#include "scanner/interpreter.h"
#include "scanner/pyvenv.h"
#include "support/json.h"
#include "support/process.h"
#include "support/text.h"

namespace cswbuild::cluster {
namespace {

constexpr std::string_view client_probe_source =
#include "embedded/client/client_probe.py.inc"
    ;

constexpr std::string_view schema_module = "pb/workflow/appliance/common/common_config_pb2.py";
constexpr std::string_view job_starter_module = "appliance_manager.py";

struct ClientPackage {
  std::string name;
  fs::path folder;
};

std::vector<fs::path> import_folders(const scanner::Environment& environment, Memo& memo) {
  std::vector<fs::path> folders = scanner::site_folders_on_disk(environment);
  if (environment.system_site_packages) {
    scanner::Environment located{.root = environment.root, .python = environment.python, .home = environment.home};
    located.site_folders = {folders.front().lexically_relative(environment.root)};
    const auto system = scanner::probe_interpreter(located, memo).system_site_folders;
    folders.insert(folders.end(), system.begin(), system.end());
  }
  return folders;
}

std::optional<ClientPackage> find_client_package(const std::vector<fs::path>& site_folders) {
  for (const fs::path& site : site_folders) {
    for (const std::string_view name : {"cerebras.appliance", "cerebras_appliance"}) {
      const fs::path folder = site / replace_all(name, ".", "/");
      if (stat_path(folder / schema_module)) {
        return ClientPackage{std::string(name), folder};
      }
    }
  }
  return std::nullopt;
}

Fingerprint client_file_fingerprint(const fs::path& path) {
  const auto stat = stat_path(path);
  return stat ? Fingerprint::of_file(path.native(), *stat) : Fingerprint::of(path.native());
}

std::string run_client_probe(const fs::path& python, const ClientPackage& package, const std::vector<fs::path>& sites) {
  Command command{python, "-I", "-S", "-B", "-c", std::string(client_probe_source), package.name, package.folder};
  command.insert(command.end(), sites.begin(), sites.end());
  const Process::Result result = run(command);
  if (result.status != 0) {
    const auto complaint = split(result.errors, "\n");
    throw Error(Failure::usage,
                fmt::format("cannot load the Cerebras client's `{}`: {}", (package.folder / schema_module).string(),
                            complaint.empty() ? fmt::format("status {}", result.status) : complaint.back()),
                "install `cerebras_appliance` again, with the version of `protobuf` that it requires");
  }
  return result.output;
}

Client parse_client_probe(std::string_view answer) {
  return read_json(answer, "the Cerebras client's schema", [](const Json& facts) {
    Client client{.version = facts.at("version"), .schema = {.root = facts.at("root")}};
    for (const auto& [message, fields] : facts.at("messages").items()) {
      Schema::Message& known = client.schema.messages[message];
      for (const auto& [name, field] : fields.items()) {
        known[name] = {.type = field.at("type"), .repeated = field.at("repeated"), .choices = field.at("choices")};
      }
    }
    return client;
  });
}

/// No schema shows this, so the source must. Clients that allow it note the wish for a mount and decide later; the
/// others, and any that we do not recognise, are left to mount the venv.
bool allows_no_venv_mount(const fs::path& folder, Memo& memo) {
  const fs::path file = folder / job_starter_module;
  const auto decide = [&] {
    const std::string source = read_file_if_present(file, 16 * MiB).value_or("");
    return contains(source, "self._mount_user_venv") && !contains(source, "venv mounting are disabled");
  };
  return memo.holds(client_file_fingerprint(file).with("venv-mount-1"), decide);
}

}  // namespace

const Schema::Field* Schema::find(std::string_view path) const {
  const Field* field = nullptr;
  for (const std::string_view name : split(path, ".")) {
    field = member(field == nullptr ? root : field->type, name);
    if (field == nullptr) {
      break;
    }
  }
  return field;
}

const Schema::Field* Schema::member(std::string_view message, std::string_view name) const {
  const auto fields = messages.find(message);
  if (fields == messages.end()) {
    return nullptr;
  }
  const auto field = fields->second.find(name);
  return field == fields->second.end() ? nullptr : &field->second;
}

ImageField Client::image_field() const {
  // Every release keeps the container's field, so the newer ones come first.
  if (schema.find("debug_mgr.worker_sidecar.image") != nullptr) {
    return ImageField::sidecars;
  }
  if (schema.find("debug_mgr.custom_streamer_image") != nullptr) {
    return ImageField::streamer;
  }
  return schema.find("debug_mgr.task_spec_hints.value.container_image") != nullptr ? ImageField::container
                                                                                   : ImageField::none;
}

std::optional<Client> find_client(const scanner::Environment& environment, Memo& memo) {
  const std::vector<fs::path> sites = import_folders(environment, memo);
  const auto package = find_client_package(sites);
  if (!package) {
    return std::nullopt;
  }
  const Fingerprint key = client_file_fingerprint(package->folder / schema_module)
                              .with(client_file_fingerprint(package->folder / "_version.py"))
                              .with(client_probe_source);
  const auto known = memo.find(key);
  const std::string answer =
      known ? std::string(*known) : run_client_probe(environment.root / "bin/python", *package, sites);
  Client client = parse_client_probe(answer);
  memo.put(key, answer);
  client.can_skip_venv_mount = allows_no_venv_mount(package->folder, memo);
  return client;
}

void require_image_field(const Client& client) {
  if (!client.takes_image()) {
    throw Error(Failure::usage,
                fmt::format("the debug args of Cerebras client {} have no field for a worker image", client.version),
                "bring the packages by a mount: use `--output dir:DIR`, with DIR on storage that the workers see");
  }
}

}  // namespace cswbuild::cluster
