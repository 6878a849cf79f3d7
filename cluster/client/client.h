#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scanner/environment.h"

namespace cswbuild::cluster {

/// The fields of a client's `DebugArgs` message. A map is a repeated message with a `key` and a `value`.
struct Schema {
  struct Field {
    std::string type;  ///< "bool", "string", "int32", "enum" and so on, or a key of `messages`.
    bool repeated = false;
    std::vector<std::string> choices;  ///< Of an enum.
  };
  using Message = std::map<std::string, Field, std::less<>>;

  std::string root;
  std::map<std::string, Message, std::less<>> messages;

  /// The field at a dotted path, such as "debug_usr.skip_image_build"; null if there is none.
  [[nodiscard]] const Field* find(std::string_view path) const;
  [[nodiscard]] const Field* member(std::string_view message, std::string_view name) const;
};

/// Where a client's debug args name a ready worker image.
enum class ImageField : std::uint8_t {
  none,
  container,  ///< `debug_mgr.task_spec_hints["worker"].container_image`: the worker's whole container.
  streamer,   ///< `debug_mgr.custom_streamer_image`.
  sidecars,   ///< `debug_mgr.worker_sidecar.image`, and the same for every other sidecar.
};

/// The `cerebras_appliance` package of a venv.
struct Client {
  std::string version;
  Schema schema;

  /// Whether it will run with neither a build of its own nor a mount of the venv. Later clients refuse to.
  bool can_skip_venv_mount = false;

  [[nodiscard]] ImageField image_field() const;
  [[nodiscard]] bool takes_image() const { return image_field() != ImageField::none; }

  /// Whether the image replaces the container that holds Cerebras's own programs, and so must derive from it.
  [[nodiscard]] bool needs_cbcore_base() const { return image_field() == ImageField::container; }
};

/// Nothing if the venv has no client. Runs the venv's Python, without its `.pth` files and without importing the
/// client's own packages, unless `memo` knows the answer. What `scanner::read_pyvenv` gives is enough.
std::optional<Client> find_client(const scanner::Environment& environment, Memo& memo);

/// A usage error that points to `--output dir:`, unless the client takes an image.
void require_image_field(const Client& client);

}  // namespace cswbuild::cluster
