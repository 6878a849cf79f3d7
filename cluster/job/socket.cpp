#include "cluster/job/socket.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <random>

#include "cluster/job/adapter.h"

namespace cswbuild::cluster {
namespace {

constexpr std::string_view socket_in_words = "the pre-step's socket";

bool is_same_user(const File& connection) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  return ::getsockopt(connection.descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == ::geteuid();
}

/// It stops at the limit, and what it has then is no valid request.
std::string receive_request(File& connection) {
  std::string request;
  std::array<char, 64 * KiB> buffer{};
  for (std::size_t count = 0; request.size() < largest_request && (count = connection.read(buffer)) > 0;) {
    request.append(buffer.data(), count);
  }
  return request;
}

}  // namespace

Listener listen_for_job() {
  std::random_device random;
  Listener listener{{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), std::string(socket_in_words)},
                    fmt::format("cswbuild-{:08x}{:08x}", random(), random())};
  sockaddr_un address{.sun_family = AF_UNIX};
  listener.name.copy(&address.sun_path[1], listener.name.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + listener.name.size());
  const int socket = listener.socket.descriptor();
  if (socket < 0 || ::bind(socket, reinterpret_cast<const sockaddr*>(&address), size) != 0 ||
      ::listen(socket, SOMAXCONN) != 0) {
    throw Error::system("open", socket_in_words, errno);
  }
  return listener;
}

void answer_next(const File& listener, const std::function<std::string(std::string_view)>& answer) {
  File connection(::accept4(listener.descriptor(), nullptr, nullptr, SOCK_CLOEXEC), std::string(socket_in_words));
  if (connection.descriptor() < 0 && errno != EINTR && errno != ECONNABORTED) {
    throw Error::system("listen on", socket_in_words, errno);
  }
  try {
    if (is_same_user(connection)) {
      connection.write(answer(receive_request(connection)));
    }
  } catch (const Error&) {
    return;  // One of the job's processes has ended without its answer, and others may yet ask.
  }
}

}  // namespace cswbuild::cluster
