#pragma once

#include <string>

#include "registry/location.h"

namespace cswbuild::history {

// Here an "image" is an OCI image, a snapshot or a SIF. A "place" collects images: a repository, a layout, a `dir:`
// output or a folder of SIFs. A `Location` names either.

using registry::Location;

/// The place that an output names: without its tag, and behind any links.
Location place_of(Location output);

/// The name that the history has for an image in a store.
Location image_in(const Location& store, const registry::Digest& digest);

/// With the tag that is derived from the digest in the place of that, which is shorter and names the same image.
std::string short_name(const Location& image);

/// What an image is called within its place, however the place is spelt: its `csw-` tag, or its file's name.
std::string key_of(const Location& image);

/// Whether `text` holds the hash that is in every name of the image.
bool mentions(std::string_view text, const Location& image);

}  // namespace cswbuild::history
