#pragma once

#include <chrono>
#include <functional>
#include <thread>

#include "support/http/http.h"

namespace cswbuild::inline support {

struct RetryPolicy {
  int attempts = 4;
  std::chrono::milliseconds first_pause = std::chrono::milliseconds(250);  ///< Each later one is three times as long.
  std::chrono::milliseconds longest_pause = std::chrono::seconds(30);      ///< Whatever `Retry-After` asks for.
  std::chrono::milliseconds give_up_after = std::chrono::hours(24);  ///< No new attempt follows a failure this late.
  std::function<void(std::chrono::milliseconds)> sleep = [](auto pause) { std::this_thread::sleep_for(pause); };

  /// Waits after the `attempt`th failure, counted from 1, or as long as the server has asked.
  void pause(int attempt, std::optional<std::chrono::milliseconds> asked = std::nullopt) const;
};

/// Whether the same request may well get a better answer later.
bool is_transient(int status);

/// How long the answer's `Retry-After` header, in seconds or as a date, asks us to wait.
std::optional<std::chrono::milliseconds> retry_after(const HttpResponse& response);

/// Sends a request again after a `network` error or a transient status. The last attempt's outcome is the result.
Transport with_retries(Transport next, RetryPolicy policy = {});

}  // namespace cswbuild::inline support
