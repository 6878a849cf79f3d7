#pragma once

#include "additions/request.h"
#include "base/image_files.h"

namespace cswbuild::additions {

/// "opt/cswbuild/added/code/a" of "code/a".
std::string under_added(std::string_view path);

/// Gathers additions, and gives each of their entries a path that harms nothing of the base.
class Placer {
 public:
  Placer(const ImageSoFar& its_image, Memo& memo, unsigned jobs)
      : so_far(its_image), image(so_far.base, so_far.host_layers, so_far.bundles), memo_(memo), jobs_(jobs) {}

  /// Whether the image has something here, be it a broken link. `path` is absolute.
  bool is_taken(std::string_view path);

  /// Adds to the addition in hand. The entry's path may lead through the base's links.
  void put(Entry entry);

  /// Screens what is in hand for credentials, in that `role`, and makes an addition of the rest.
  void finish_addition(contents::Addition addition, contents::Suspect::Role role = contents::Suspect::Role::program);

  /// Makes a bundle of all that was put since the last.
  void finish_bundle(contents::Bundle::Kind kind, std::string name);

  const ImageSoFar& so_far;
  base::ImageFiles image;
  Added added;

 private:
  std::string real_place(std::string_view path);
  void note_parents(std::string_view place);

  Memo& memo_;
  unsigned jobs_;
  Entries in_hand_;
  Entries unbundled_;
};

}  // namespace cswbuild::additions
