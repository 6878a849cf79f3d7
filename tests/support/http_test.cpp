#include "support/http/http.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include <mutex>
#include <thread>

#include "scratch.h"
#include "support/fs/file.h"
#include "support/held.h"

namespace cswbuild {
namespace {

/// A loopback server that answers requests with prepared bytes, in order. After an answer that ends in `hang_up` it
/// closes the connection; with no answers left it stays silent.
class CannedServer {
 public:
  static constexpr char hang_up = '\4';

  explicit CannedServer(std::vector<std::string> answers) : answers_(std::move(answers)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(listener_.descriptor(), generic, size) != 0 || listen(listener_.descriptor(), 8) != 0) {
      throw std::runtime_error("cannot listen on loopback");
    }
    getsockname(listener_.descriptor(), generic, &size);
    url = Url::parse(fmt::format("http://127.0.0.1:{}/", ntohs(address.sin_port)));
    thread_ = std::jthread([this] {
      for (int socket = 0; (socket = accept(listener_.descriptor(), nullptr, nullptr)) >= 0;) {
        serve({socket, "client"});
      }
    });
  }
  ~CannedServer() { shutdown(listener_.descriptor(), SHUT_RDWR); }

  /// All the bytes of each connection so far.
  std::vector<std::string> received() {
    const std::scoped_lock lock(mutex_);
    return received_;
  }

  Url url;

 private:
  static bool is_whole(std::string_view request) {
    if (request.starts_with('\x16')) {
      return true;  // A TLS handshake.
    }
    const auto parts = split_once(request, "\r\n\r\n");
    if (!parts) {
      return false;
    }
    const auto length = split_once(parts->first, "Content-Length: ");
    return !length || parts->second.size() >= held(parse_unsigned(lines(length->second)[0]));
  }

  void serve(const File& client) {
    std::string request;
    std::string buffer(64 * KiB, '\0');
    for (bool is_first = true;; is_first = false) {
      const auto count = recv(client.descriptor(), buffer.data(), buffer.size(), 0);
      if (count <= 0) {
        return;
      }
      request.append(buffer, 0, count);
      const std::scoped_lock lock(mutex_);
      if (is_first) {
        received_.emplace_back();
      }
      received_.back().append(buffer, 0, count);
      if (!is_whole(request) || next_ == answers_.size()) {
        continue;
      }
      request.clear();
      const auto& answer = answers_[next_++];
      send(client.descriptor(), answer.data(), answer.size() - (answer.ends_with(hang_up) ? 1 : 0), MSG_NOSIGNAL);
      if (answer.ends_with(hang_up)) {
        return;
      }
    }
  }

  File listener_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "listener"};
  std::vector<std::string> answers_;
  std::size_t next_ = 0;
  std::mutex mutex_;
  std::vector<std::string> received_;
  std::jthread thread_;
};

std::string http_ok(std::string_view body) {
  return fmt::format("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{}", body.size(), body);
}

std::string http_redirect(std::string_view target) {
  return fmt::format("HTTP/1.1 307 Moved\r\nLocation: {}\r\nContent-Length: 0\r\n\r\n", target);
}

std::string body_of(const HttpResponse& response) { return read_all(*response.body, 16 * MiB, "the body"); }

TEST(Http, StreamsBodiesOverOneConnection) {
  const std::string large(3 * MiB, 'x');
  CannedServer server({http_ok(large), http_ok("two"), http_ok("")});
  const auto transport = make_transport({});
  EXPECT_TRUE(body_of(transport({.url = server.url})) == large);
  EXPECT_EQ(transport({.method = "PUT", .url = server.url, .body = bytes_opener(large), .body_size = large.size()})
                .header("content-LENGTH"),
            "3");
  EXPECT_EQ(transport({.method = "POST", .url = server.url}).status, 200);
  ASSERT_EQ(server.received().size(), 1);
  EXPECT_TRUE(contains(server.received()[0], "Content-Length: 3145728\r\n\r\n" + large + "POST"));
  EXPECT_TRUE(contains(server.received()[0], "Content-Length: 0\r\n"));
  EXPECT_FALSE(contains(server.received()[0], "Expect"));
}

TEST(Http, LeavesAuthorizationAtItsOrigin) {
  CannedServer storage({http_ok("blob")});
  CannedServer server({http_redirect("/next"), http_redirect(storage.url.text())});
  EXPECT_EQ(body_of(make_transport({})({.url = server.url, .headers = {{"authorization", "Bearer t"}}})), "blob");
  EXPECT_THAT(server.received().back(), testing::ContainsRegex("GET /next .*Bearer t"));
  EXPECT_FALSE(contains(storage.received().at(0), "Bearer"));
}

TEST(Http, SendsTheUrlsCredentials) {
  CannedServer server({http_ok("")});
  server.url.credentials = Credentials{"me", "pw"};
  make_transport({})({.url = server.url});
  EXPECT_THAT(server.received().at(0), testing::HasSubstr("Authorization: Basic bWU6cHc=\r\n"));
}

TEST(Http, EndsARedirectLoop) {
  const CannedServer server(std::vector(11, http_redirect("/")));
  EXPECT_THAT(error_of([&] { make_transport({})({.url = server.url}); }).what(), testing::HasSubstr("more than 10"));
}

TEST(Http, ABodyCutShortIsANetworkError) {
  const CannedServer server({std::string("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf") + CannedServer::hang_up});
  EXPECT_EQ(error_of([&] { body_of(make_transport({})({.url = server.url})); }).code(), Code::network);
}

TEST(Http, SilenceIsANetworkError) {
  const CannedServer server({});
  const HttpOptions options{.stall_timeout = std::chrono::milliseconds(30)};
  EXPECT_EQ(error_of([&] { make_transport(options)({.url = server.url}); }).code(), Code::network);
}

TEST(Http, TheBodysOwnErrorReachesTheCaller) {
  const CannedServer server({});
  const auto fails_at_end = [] {
    return observed(open_bytes("abc"), [](std::string_view piece) {
      if (piece.empty()) {
        throw Error(Failure::unfinished, "damaged", "", Code::digest_mismatch);
      }
    });
  };
  const HttpRequest request{.method = "PUT", .url = server.url, .body = fails_at_end, .body_size = 3};
  EXPECT_EQ(error_of([&] { make_transport({})(request); }).code(), Code::digest_mismatch);
}

TEST(Http, RefusesALineBreakInAHeader) {
  CannedServer server({});
  const HttpRequest request{.url = server.url, .headers = {{"Accept", "a\r\nb: c"}}};
  EXPECT_THAT(error_of([&] { make_transport({})(request); }).what(), testing::HasSubstr("line break"));
  EXPECT_THAT(server.received(), testing::IsEmpty());
}

TEST(Http, RecognisesAServerWithoutTls) {
  CannedServer server({"HTTP/1.1 400 Bad Request\r\n\r\n"});
  server.url.scheme = "https";
  EXPECT_TRUE(server_lacks_tls(error_of([&] { make_transport({.verify_tls = false})({.url = server.url}); })));
}

}  // namespace
}  // namespace cswbuild
