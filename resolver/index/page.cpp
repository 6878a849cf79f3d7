#include "resolver/index/page.h"

#include <fmt/core.h>

#include <algorithm>

namespace cswbuild::resolver {
namespace {

std::string printable_field(std::string text, std::size_t limit = 512) {
  text.resize(std::min(text.size(), limit));
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return text;
}

}  // namespace

void check_api_version(std::string_view version) {
  if (version != "1" && !version.starts_with("1.")) {
    throw Error::malformed(fmt::format("it speaks version `{}` of the simple API, and only 1.x is known",
                                       printable_field(std::string(version))));
  }
}

PublishedFile anchored(PublishedFile file, const Url& base) {
  const Url url = base.resolve(file.url);
  if (url.scheme == "file" && base.scheme != "file") {
    throw Error::malformed("it links to a file on this machine");
  }
  file.url = printable_field(url.text(), std::string::npos);
  file.name = printable_field(std::move(file.name));
  file.hash = printable_field(std::move(file.hash));
  file.requires_python = printable_field(std::move(file.requires_python));
  if (file.yanked) {
    file.yanked = printable_field(std::move(*file.yanked));
  }
  return file;
}

}  // namespace cswbuild::resolver
