#include "base/site.h"

#include <fmt/core.h>

#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::base {

SiteStyle site_style(std::string_view site_py) {
  if (contains(site_py, "dist-packages")) {
    return SiteStyle::debian;
  }
  return contains(site_py, "RPM_BUILD_ROOT") ? SiteStyle::red_hat : SiteStyle::upstream;
}

std::vector<std::string> site_folders(SiteStyle style, std::string_view prefix, std::string_view stdlib) {
  const auto in = [&](std::string_view lib, std::string_view name) {
    return fmt::format("{}/{}/{}/{}", prefix, lib, name_of(stdlib), name);
  };
  if (style == SiteStyle::debian) {
    return {in("local/lib", "dist-packages"), fmt::format("{}/lib/python3/dist-packages", prefix),
            in("lib", "dist-packages")};
  }
  std::vector<std::string> folders;
  if (style == SiteStyle::red_hat) {
    folders = {in("local/lib64", "site-packages"), in("local/lib", "site-packages")};
  }
  folders.push_back(fmt::format("{}/site-packages", stdlib));
  if (folders.back() != in("lib", "site-packages")) {
    folders.push_back(in("lib", "site-packages"));
  }
  return folders;
}

std::string own_site_folder(SiteStyle style, std::string_view prefix, std::string_view stdlib) {
  // Red Hat's Python drops the folders under `local` when it runs with `-s` or `-I`.
  return style == SiteStyle::debian ? site_folders(style, prefix, stdlib).front()
                                    : fmt::format("{}/site-packages", stdlib);
}

}  // namespace cswbuild::base
