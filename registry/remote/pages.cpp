#include "registry/remote/pages.h"

#include <set>

#include "registry/remote/refusal.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::registry {

std::optional<Url> next_page(const HttpResponse& response) {
  const std::string links = response.header("Link").value_or("");
  for (const std::string_view link : split(links, "<")) {
    if (const auto parts = split_once(link, ">"); parts && contains(parts->second, "next")) {
      return response.url.resolve(parts->first);
    }
  }
  return std::nullopt;
}

std::vector<std::string> read_tag_pages(const GetDocument& get, const Url& first_page, const std::string& what) {
  constexpr std::size_t most_tags = 100'000;
  std::set<std::string> tags;
  for (std::optional<Url> page = first_page; page;) {
    auto [response, bytes] = get(*page);
    if (response.status == 404 && tags.empty()) {
      break;
    }
    if (response.status != 200) {
      throw refusal(response, "list " + what);
    }
    const std::size_t known = tags.size();
    tags.merge(read_json(bytes, what, [](const Json& json) {
      const Json listed = json.value("tags", Json());
      return listed.is_null() ? std::set<std::string>() : listed.get<std::set<std::string>>();
    }));
    if (tags.size() > most_tags) {
      throw Error::malformed(fmt::format("{} are more than {}", what, most_tags));
    }
    page = tags.size() > known ? next_page(response) : std::nullopt;
  }
  return {tags.begin(), tags.end()};
}

}  // namespace cswbuild::registry
