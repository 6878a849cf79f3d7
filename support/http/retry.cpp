#include "support/http/retry.h"

#include <curl/curl.h>

#include <algorithm>
#include <ctime>

#include "support/text/text.h"

namespace cswbuild::inline support {

void RetryPolicy::pause(int attempt, std::optional<std::chrono::milliseconds> asked) const {
  auto backoff = first_pause;
  for (int i = 1; i < attempt && backoff < longest_pause; ++i) {
    backoff *= 3;
  }
  sleep(std::min(std::max(backoff, asked.value_or(backoff)), longest_pause));
}

bool is_transient(int status) {
  return status == 408 || status == 429 || status == 500 || status == 502 || status == 503 || status == 504;
}

std::optional<std::chrono::milliseconds> retry_after(const HttpResponse& response) {
  constexpr std::uint64_t a_day = 86400;
  const auto value = response.header("Retry-After");
  if (!value) {
    return std::nullopt;
  }
  if (const auto seconds = parse_unsigned(*value)) {
    return std::chrono::seconds(std::min(*seconds, a_day));
  }
  const auto date = curl_getdate(value->c_str(), nullptr);
  if (date < 0) {
    return std::nullopt;
  }
  return std::chrono::seconds(std::clamp<std::time_t>(date - std::time(nullptr), 0, a_day));
}

Transport with_retries(Transport next, RetryPolicy policy) {
  return [next = std::move(next), policy = std::move(policy)](const HttpRequest& request) {
    const auto deadline = std::chrono::steady_clock::now() + policy.give_up_after;
    for (int attempt = 1;; ++attempt) {
      const auto is_last = [&] { return attempt >= policy.attempts || std::chrono::steady_clock::now() >= deadline; };
      std::optional<std::chrono::milliseconds> asked;
      try {
        auto response = next(request);
        if (!is_transient(response.status) || is_last()) {
          return response;
        }
        asked = retry_after(response);
      } catch (const Error& error) {
        if (error.code() != Code::network || is_last()) {
          throw;
        }
      }
      policy.pause(attempt, asked);
    }
  };
}

}  // namespace cswbuild::inline support
