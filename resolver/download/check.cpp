#include "resolver/download/check.h"

#include <fmt/core.h>

#include "support/error.h"
#include "support/stream.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

constexpr std::uint64_t download_size_limit = 64 * GiB;
constexpr std::size_t download_head_size = 64;
constexpr std::size_t download_tail_size = 65 * KiB;  // A zip's end record, and the longest comment.

Error bad_download(const std::string& message) {
  return {Failure::unfinished, message, "the copy there is damaged or was replaced; tell whoever keeps it",
          Code::bad_download};
}

/// Indexes name an algorithm as Python's `hashlib` does.
Hash hash_named_by_index(const std::string& algorithm) {
  auto hash = Hash::named(algorithm == "blake2b"   ? "blake2b512"
                          : algorithm == "blake2s" ? "blake2s256"
                                                   : replace_all(algorithm, "_", "-"));
  if (!hash) {
    throw Error(Failure::unfinished, fmt::format("its hash is of the unknown kind `{}`", algorithm),
                "have the index publish SHA-256 hashes");
  }
  return std::move(*hash);
}

}  // namespace

DownloadCheck::DownloadCheck(const PublishedFile& file) : file_(&file) {
  if (const auto published = split_once(file.hash, "=")) {
    hash_ = hash_named_by_index(to_lower(published->first));
  }
}

void DownloadCheck::update(std::string_view bytes) {
  size_ += bytes.size();
  head_ += bytes.substr(0, download_head_size - head_.size());
  if (trim(decode_text(head_)).starts_with('<')) {
    throw Error(Failure::unfinished, "it is a web page, not an archive",
                "a proxy or the index may want a login: check the user name and password", Code::bad_download);
  }
  if (const std::uint64_t limit = file_->size.value_or(download_size_limit); size_ > limit) {
    throw bad_download(fmt::format("it has more than the {} bytes that it may have", limit));
  }
  if (hash_) {
    hash_->update(bytes);
  } else {
    tail_ += bytes;
    tail_.erase(0, tail_.size() - std::min(tail_.size(), download_tail_size));
  }
}

void DownloadCheck::finish() {
  if (file_->size && size_ != *file_->size) {
    throw bad_download(fmt::format("it is cut short: {} of {} bytes", size_, *file_->size));
  }
  if (!hash_) {
    if (size_ == 0 || (file_->name.ends_with(".whl") && !contains(tail_, "PK\5\6"))) {
      throw bad_download("it is cut short, or is no archive");
    }
    return;
  }
  const std::string actual = to_hex(hash_->finish());
  const std::size_t digits = file_->hash.find('=') + 1;
  if (actual != to_lower(file_->hash.substr(digits))) {
    throw bad_download(
        fmt::format("its hash is `{}{}`, but the index says `{}`", file_->hash.substr(0, digits), actual, file_->hash));
  }
}

}  // namespace cswbuild::resolver
