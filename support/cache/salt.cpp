#include "support/cache/salt.h"

#include <link.h>

#include <span>

#include "support/fs/path.h"

namespace cswbuild::inline support {
namespace {

/// An object's notes hold the build id that the linker made of its contents.
int add_build_id(dl_phdr_info* object, std::size_t /*size*/, void* salt_so_far) {
  const std::string_view name = name_of(object->dlpi_name);
  if (name.empty() || name.starts_with("libisal.") || name.starts_with("libzstd.") || name.starts_with("libarchive.")) {
    Fingerprint& salt = *static_cast<Fingerprint*>(salt_so_far);
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type == PT_NOTE) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        const auto* notes = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
        salt = salt.with(std::string_view(notes, segment.p_memsz));
      }
    }
  }
  return 0;
}

}  // namespace

const Fingerprint& program_salt() {
  static const Fingerprint salt = [] {
    Fingerprint ids;
    ::dl_iterate_phdr(add_build_id, &ids);
    return ids;
  }();
  return salt;
}

}  // namespace cswbuild::inline support
