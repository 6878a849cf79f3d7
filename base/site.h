#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cswbuild::base {

/// Whose patches a Python's `site.py` carries.
enum class SiteStyle { upstream, debian, red_hat };

SiteStyle site_style(std::string_view site_py);

/// The folders that a Python takes packages from, in its order, if they exist.
std::vector<std::string> site_folders(SiteStyle style, std::string_view prefix, std::string_view stdlib);

/// The one of them that serves this Python alone, however it is started.
std::string own_site_folder(SiteStyle style, std::string_view prefix, std::string_view stdlib);

}  // namespace cswbuild::base
