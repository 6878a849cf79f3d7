#include "export/root/unpack.h"

#include <fmt/core.h>

#include "support/finally.h"
#include "support/process.h"
#include "support/text/text.h"

namespace cswbuild::exports {

void unpack_tar(const fs::path& folder, std::string_view hint, const std::function<void(const Sink&)>& write_tar) {
  constexpr std::chrono::minutes patience{30};
  Process::Result result;
  finally(
      [&] {
        Process tar({"tar", "-xpf", "-", "--no-same-owner", "--delay-directory-restore", "-C", folder}, patience);
        write_tar([&](std::string_view bytes) { tar.send(bytes); });
        result = tar.finish();
      },
      // A base may have folders that their owner cannot write in, and so could not remove.
      [&] { run({"chmod", "-R", "u+rwX,ug-s", folder}, {}, patience); });
  if (result.status != 0) {
    throw Error(Failure::unfinished,
                fmt::format("cannot unpack the workers' files in `{}`: {}", folder.native(),
                            trim(std::string_view(result.errors).substr(0, result.errors.find('\n')))),
                std::string(hint));
  }
}

}  // namespace cswbuild::exports
