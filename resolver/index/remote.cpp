#include "resolver/index/remote.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "resolver/index/page.h"
#include "support/text/text.h"
#include "support/threads/parallel.h"

namespace cswbuild::resolver {
namespace {

using namespace std::chrono_literals;

constexpr unsigned concurrent_questions = 16;
constexpr std::size_t opening_questions = 3;  // More than one, so that one slow project does not condemn an index.
constexpr auto page_time_limit = 120s;
constexpr std::string_view accepted_page_types =
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.1, text/html;q=0.01";

/// The time since an index last sent something of use, on any connection. A large page that trickles in is no silence.
class Silence {
 public:
  explicit Silence(std::chrono::milliseconds patience) : patience_(patience) {}

  void end() { since_ = std::chrono::steady_clock::now(); }
  [[nodiscard]] std::chrono::milliseconds length() const {
    return std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::steady_clock::now() - since_.load());
  }
  [[nodiscard]] std::chrono::milliseconds patience_left() const { return patience_ - length(); }

 private:
  std::chrono::milliseconds patience_;
  std::atomic<std::chrono::steady_clock::time_point> since_ = std::chrono::steady_clock::now();
};

Error status_error(int status) {
  const std::string message = fmt::format("it answered with status {}", status);
  if (status == 401) {
    return {Failure::unfinished, message, index_login_hint};
  }
  return {Failure::unfinished, message, {}, status >= 500 || status == 429 ? Code::busy : Code::none};
}

std::string read_page(HttpResponse& response, Silence& silence) {
  const auto deadline = std::chrono::steady_clock::now() + page_time_limit;
  const auto body = observed(std::move(response.body), [deadline, &silence](std::string_view) {
    silence.end();
    if (std::chrono::steady_clock::now() > deadline) {
      throw Error(Failure::unfinished, "it sends its pages too slowly", {}, Code::too_slow);
    }
  });
  return read_all(*body, page_size_limit, "the page");
}

/// Nothing where there is no such page.
std::optional<PublishedFiles> fetch_page(const Transport& transport, const Index& index, const Url& url,
                                         const KeepFile& keep, Silence& silence) {
  HttpResponse response = transport({.url = url,
                                     .headers = {{"Accept", std::string(accepted_page_types)}},
                                     .stall_timeout = std::max(silence.patience_left(), 1ms),
                                     .accept_gzip = true});
  if (response.status == 404 || response.status == 410 || index.absent_statuses.contains(response.status)) {
    read_some(*response.body, 64 * KiB);  // A connection can be used again only once its answer has been read.
    silence.end();
    return std::nullopt;
  }
  if (response.status == 403) {
    const bool is_bucket = contains(read_some(*response.body, 4 * KiB), "<Code>AccessDenied</Code>");
    silence.end();
    throw Error(Failure::unfinished, "it answered with status 403", index_login_hint,
                is_bucket ? Code::bucket_denied : Code::unauthorized);
  }
  if (response.status != 200) {
    throw status_error(response.status);
  }
  const bool is_json = contains(to_lower(response.header("Content-Type").value_or("")), "json");
  return (is_json ? parse_json_page : parse_html_page)(read_page(response, silence), response.url, keep);
}

PublishedFiles fetch_release(const Transport& transport, const Index& index, const Release& release, Silence& silence) {
  for (const std::string& folder : release.folder_names()) {
    Url url = index.url;
    url.path += folder + "/";
    if (auto files = fetch_page(transport, index, url, release.own_files(), silence)) {
      silence.end();
      return std::move(*files);
    }
  }
  return {};
}

bool is_silence(const Error& error) {
  return error.code() == Code::network || error.code() == Code::tls || error.code() == Code::too_slow;
}

/// One run's questions to one index.
class Inquiry {
 public:
  Inquiry(const Index& index, const Releases& releases, Silence& silence)
      : index_(index), releases_(releases), silence_(silence), slots_(releases.size()) {}

  /// Asks about the first `count` releases, but for those that are settled.
  void ask(std::size_t count, const Transport& transport) {
    parallel_for(std::min(count, slots_.size()), concurrent_questions, [&](std::size_t i) {
      if (!given_up() && slots_[i].is_open()) {
        ask_one(i, transport);
      }
    });
  }

  /// Whether a further round may bring more.
  [[nodiscard]] bool is_open() const { return heard_ && !given_up() && std::ranges::any_of(slots_, &Slot::is_open); }

  IndexReply finish(bool answered_before) {
    // A bucket that is not listable, as PyTorch's index is, says "denied" of every page that it lacks.
    const bool bucket_is_open =
        answered_before || std::ranges::any_of(slots_, [](const Slot& s) { return s.files.has_value(); });
    IndexReply reply;
    std::optional<Error> denial;
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      Slot& slot = slots_[i];
      if (slot.files || (bucket_is_open && slot.error && slot.error->code() == Code::bucket_denied)) {
        reply.answers[releases_[i].name] = std::move(slot.files).value_or(PublishedFiles());
      } else if (slot.error && is_passed_over(*slot.error)) {
        reply.denied.insert(releases_[i].name);
        denial = slot.error;
      } else if (!reply.failure) {
        reply.failure = slot.error;
      }
    }
    if (!reply.failure && reply.answers.size() < slots_.size()) {
      reply.failure = denial.value_or(Error(Failure::unfinished, "it stopped answering"));
    }
    return reply;
  }

 private:
  struct Slot {
    std::optional<PublishedFiles> files;
    std::optional<Error> error;

    [[nodiscard]] bool is_open() const {
      return !files && (!error || error->code() == Code::network || error->code() == Code::busy);
    }
  };

  [[nodiscard]] bool is_passed_over(const Error& error) const {
    return !index_.denial_ends_search && (error.code() == Code::unauthorized || error.code() == Code::bucket_denied);
  }

  [[nodiscard]] bool given_up() const {
    return failures_in_a_row_ >= concurrent_questions || silence_.patience_left() <= 0ms;
  }

  void ask_one(std::size_t i, const Transport& transport) {
    try {
      slots_[i].files = fetch_release(transport, index_, releases_[i], silence_);
      heard_ = true;
      failures_in_a_row_ = 0;
    } catch (const Error& error) {
      slots_[i].error = error;
      if (!is_silence(error)) {
        heard_ = true;
      }
      if (error.code() != Code::bucket_denied && !is_passed_over(error)) {
        ++failures_in_a_row_;
      }
    }
  }

  const Index& index_;
  const Releases& releases_;
  Silence& silence_;
  std::vector<Slot> slots_;
  std::atomic<bool> heard_ = false;
  std::atomic<unsigned> failures_in_a_row_ = 0;
};

IndexReply ask_simple_index(const Index& index, const Releases& releases, bool answered_before,
                            const Transport& transport, Silence& silence) {
  Inquiry inquiry(index, releases, silence);
  inquiry.ask(opening_questions, transport);
  for (int round = 0; round < 2 && inquiry.is_open(); ++round) {
    inquiry.ask(releases.size(), transport);
  }
  return inquiry.finish(answered_before);
}

IndexReply ask_links_page(const Index& index, const Releases& releases, const Transport& transport, Silence& silence) {
  const auto files = fetch_page(
      transport, index, index.url, [](std::string_view name) { return Release::of_file(name).has_value(); }, silence);
  if (!files) {
    throw Error(Failure::unfinished, "there is no such page");
  }
  return {.answers = sort_into_answers(*files, releases)};
}

}  // namespace

IndexReply ask_remote_index(const Index& index, const Releases& releases, bool answered_before, const Connect& connect,
                            std::chrono::milliseconds patience) {
  Index impatient = index;
  impatient.http.connect_timeout = impatient.http.stall_timeout = patience;
  Silence silence(patience);
  IndexReply reply;
  try {
    const Transport transport = connect_to(impatient, connect);
    reply = index.layout == Index::Layout::simple
                ? ask_simple_index(index, releases, answered_before, transport, silence)
                : ask_links_page(index, releases, transport, silence);
  } catch (const Error& error) {
    reply.failure = error;
  }
  reply.time_lost = reply.failure ? silence.length() : 0ms;
  return reply;
}

}  // namespace cswbuild::resolver
