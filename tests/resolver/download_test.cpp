#include "resolver/download.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "resolver/wheel_choice.h"
#include "resolver_site.h"
#include "support/sha256.h"
#include "support/text/encoding.h"

namespace cswbuild::resolver {
namespace {

class Downloads : public ResolverSite {
 protected:
  Downloader downloader() {
    options.index_url = "https://index.example/simple";
    const auto connect = [this](const HttpOptions&) { return [this](const HttpRequest& r) { return answer(r); }; };
    return {environment, interpreter, options, cache, memo, connect, {.attempts = 2, .sleep = [](auto) {}}};
  }

  /// Honours a range, and breaks off after `patience` bytes.
  HttpResponse answer(const HttpRequest& request) {
    const std::size_t first = request.headers.empty() ? 0 : std::stoul(request.headers[0].second.substr(6));
    starts.push_back(first);
    auto reader = observed(open_bytes(body.substr(first, patience)), [this, first](std::string_view piece) {
      if (piece.empty() && first + patience < body.size()) {
        throw Error(Failure::unfinished, "it broke off", {}, Code::network);
      }
    });
    const std::string range = fmt::format("bytes {}-{}/{}", first, body.size() - 1, body.size());
    return {first == 0 ? 200 : 206, request.url, {{"Content-Range", range}}, std::move(reader)};
  }

  std::string body = "0123456789";
  std::size_t patience = 100;
  std::vector<std::size_t> starts;
  fs::path folder = scratch / "wheels";
  PublishedFile file{.name = "a-1-py3-none-any.whl",
                     .url = "https://index.example/a-1-py3-none-any.whl",
                     .hash = "sha256=" + to_hex(sha256(body))};
};

TEST_F(Downloads, ResumeWithinARunAndAcrossRunsAndAreNotRepeated) {
  patience = 3;
  EXPECT_THROW(downloader().fetch_into(file, folder), Error);
  EXPECT_FALSE(stat_path(folder / file.name));
  EXPECT_EQ(read_file(downloader().fetch_into(file, folder), KiB), body);
  downloader().fetch_into(file, folder);
  EXPECT_EQ(starts, (std::vector<std::size_t>{0, 3, 6, 9}));
  EXPECT_EQ(names_in(folder), std::vector{file.name});
}

TEST_F(Downloads, StartOverAfterADamagedPartOrFile) {
  make_directories(folder);
  write_file(folder / ("." + file.name + ".part"), "xxx");
  write_file(folder / file.name, "xxx");
  EXPECT_EQ(read_file(downloader().fetch_into(file, folder), KiB), body);
  EXPECT_EQ(starts, (std::vector<std::size_t>{3, 0}));
}

TEST_F(Downloads, AreCheckedByWhateverTheIndexGives) {
  file.hash = "md5=781e5e245d69b566979b86e28d23f2c7";
  EXPECT_EQ(read_file(downloader().fetch(file), KiB), body);
  file.size = 11;
  EXPECT_THROW(downloader().fetch_into(file, folder), Error);
  file.size.reset();
  for (const char* hash : {"md5=00", "unheard-of=00", ""}) {
    file.hash = hash;
    EXPECT_THROW(downloader().fetch_into(file, folder), Error) << hash;
  }
  EXPECT_TRUE(names_in(folder).empty());
}

TEST_F(Downloads, AreNotMadeOfflineOrOutsideTheFolder) {
  EXPECT_THROW(downloader().fetch_into({.name = "../" + file.name, .url = file.url}, folder), Error);
  options.offline = true;
  EXPECT_THROW(downloader().fetch(file), Error);
  EXPECT_TRUE(starts.empty());
}

TEST_F(Downloads, TheBestWheelIsTheInstalledOneIfThatFits) {
  const PublishedFiles files = {{.name = "a-1.tar.gz"},
                                {.name = "a-1-py3-none-any.whl"},
                                {.name = "a-1-cp311-cp311-manylinux_2_17_x86_64.whl"},
                                {.name = "a-1-cp311-cp311-manylinux_2_34_x86_64.whl"}};
  EXPECT_EQ(best_wheel(files, target), &files[2]);
  EXPECT_EQ(best_wheel(files, target, {"py3-none-any"}), &files[1]);
  EXPECT_EQ(best_wheel(files, target, {"cp311-cp311-manylinux_2_34_x86_64"}), &files[2]);
  EXPECT_EQ(best_wheel({files[0], files[3]}, target), nullptr);
}

}  // namespace
}  // namespace cswbuild::resolver
