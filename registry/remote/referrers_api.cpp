#include "registry/remote/referrers_api.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "registry/image_tree.h"
#include "registry/remote/refusal.h"
#include "support/http/retry.h"
#include "support/text/text.h"

namespace cswbuild::registry {
namespace {

std::optional<std::vector<Digest>> read_referrer_pages(const GetDocument& get, std::optional<Url> page,
                                                       const std::string& what) {
  std::vector<Digest> digests;
  for (std::size_t pages = 0; page; ++pages) {
    auto [response, bytes] = get(*page);
    if (response.status != 200 && (pages > 0 || is_transient(response.status))) {
      throw refusal(response, "list " + what);
    }
    if (response.status != 200 || !contains(response.header("Content-Type").value_or(""), media_type::index)) {
      return std::nullopt;
    }
    std::ranges::transform(parse_index({.bytes = std::move(bytes)}), std::back_inserter(digests), &Descriptor::digest);
    if (std::max(pages, digests.size()) > ImageTree::max_manifests) {
      throw Error::malformed(fmt::format("{} are more than {}", what, ImageTree::max_manifests));
    }
    page = next_page(response);
  }
  return digests;
}

}  // namespace

std::optional<std::vector<Digest>> read_referrers_api(const GetDocument& get, const Url& first_page,
                                                      const std::string& what) {
  try {
    return read_referrer_pages(get, first_page, what);
  } catch (const Error& error) {
    if (error.code() != Code::unauthorized) {
      throw;
    }
    return std::nullopt;
  }
}

}  // namespace cswbuild::registry
