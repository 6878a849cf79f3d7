#include "support/error.h"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

namespace cswbuild::inline support {
namespace {

std::string hint_for(int error_number) {
  switch (error_number) {
    case ENOSPC:
    case EDQUOT:
      return "free some space (`cswbuild cache prune` may help), or choose another `--cache-dir` or `--output`";
    case EACCES:
    case EPERM:
    case EROFS:
      return "check the permissions of that path";
    case EMFILE:
      return "raise `ulimit -n`, or lower `--jobs`";
    default:
      return {};
  }
}

}  // namespace

Error::Error(Failure failure, const std::string& message, std::string hint, Code code)
    : std::runtime_error(message), failure_(failure), hint_(std::move(hint)), code_(code) {}

Error::Error(const std::string& message, std::string hint, Unanswered request)
    : Error(Failure::unfinished, message, std::move(hint),
            request.tls == Unanswered::Tls::sound ? Code::network : Code::tls) {
  unanswered_ = std::make_shared<const Unanswered>(std::move(request));
}

Error Error::system(std::string_view action, const fs::path& path, int error_number) {
  const std::string cause = std::generic_category().message(error_number);
  Error error(Failure::unfinished, fmt::format("cannot {} `{}`: {}", action, path.native(), cause),
              hint_for(error_number));
  error.is_out_of_room_ = error_number == ENOSPC || error_number == EDQUOT;
  return error;
}

Error Error::malformed(const std::string& message) { return {Failure::usage, message, {}, Code::malformed}; }

Error Error::within(std::string_view place) const {
  Error placed(failure_, fmt::format("{}: {}", place, what()), hint_, code_);
  placed.unanswered_ = unanswered_;
  placed.is_out_of_room_ = is_out_of_room_;
  return placed;
}

}  // namespace cswbuild::inline support
