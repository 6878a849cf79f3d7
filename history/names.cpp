#include "history/names.h"

#include "registry/store.h"
#include "support/fs/file.h"
#include "support/text/text.h"

namespace cswbuild::history {

Location place_of(Location output) {
  output.tag.clear();
  output.digest.reset();
  output.path = output.path.empty() ? output.path : real_location(output.path);
  return output;
}

Location image_in(const Location& store, const registry::Digest& digest) {
  Location image = place_of(store);
  if (store.is_registry()) {
    image.digest = digest;
  } else if (store.kind == Location::Kind::layout) {
    image.tag = registry::derived_tag(digest);
  }
  return image;
}

std::string short_name(const Location& image) {
  Location shorter = image;
  if (image.digest) {
    shorter.tag = registry::derived_tag(*image.digest);
    shorter.digest.reset();
  }
  return shorter.text();
}

std::string key_of(const Location& image) {
  if (image.digest) {
    return registry::derived_tag(*image.digest);
  }
  return image.tag.empty() ? image.path.filename().native() : image.tag;
}

bool mentions(std::string_view text, const Location& image) {
  const std::string key = key_of(image);
  return contains(text, registry::is_derived_tag(key) ? key.substr(key.find('-') + 1) : key);
}

}  // namespace cswbuild::history
