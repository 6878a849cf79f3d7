#include "resolver/download/arrival.h"

#include <unistd.h>

#include <tuple>

#include "support/held.h"

namespace cswbuild::resolver {

Arrival::Arrival(const PublishedFile& file, const fs::path& folder)
    : file_(file), destination_(folder / file.name), part_(folder / ("." + file.name + ".part")), check_(file) {
  restart();
}

/// Without a hash, nothing would show that the part is of another file.
bool Arrival::resume() {
  if (file_.hash.empty() || !stat_path(part_)) {
    return false;
  }
  try {
    drain(*open_file(part_), [this](std::string_view bytes) { write(bytes); });
  } catch (const Error&) {
    restart();
  }
  return size() > 0;
}

void Arrival::keep_if_cut_off() {
  forget_part();
  if (!file_.hash.empty()) {
    std::ignore = ::link(held(output_).file().path().c_str(), part_.c_str());
  }
}

void Arrival::forget_part() { ::unlink(part_.c_str()); }

void Arrival::restart() {
  output_.emplace(destination_.parent_path());
  check_ = DownloadCheck(file_);
}

void Arrival::write(std::string_view bytes) {
  check_.update(bytes);
  held(output_).write(bytes);
}

void Arrival::commit() {
  check_.finish();
  held(output_).commit(destination_);
  forget_part();
}

}  // namespace cswbuild::resolver
