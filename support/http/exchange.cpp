#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <exception>

#include "support/held.h"
#include "support/http/connection.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

constexpr std::size_t max_header_bytes = 256 * KiB;
constexpr std::size_t max_pending_bytes = 128 * MiB;

bool is_tls_failure(CURLcode code, std::string_view cause) {
  switch (code) {
    case CURLE_SSL_CONNECT_ERROR:
      return !contains(cause, "SSL_ERROR_SYSCALL") && !contains(cause, "reset by peer");
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CIPHER:
      return true;
    default:
      return contains(cause, " alert ");
  }
}

/// libcurl passes on OpenSSL's words, which differ between its releases, and has no finer code.
Unanswered::Tls tls_fault_of(CURLcode code, std::string_view cause) {
  using enum Unanswered::Tls;
  const auto says = [&](auto... words) { return (contains(cause, words) || ...); };
  if (!is_tls_failure(code, cause)) {
    return sound;
  }
  if (says("wrong version number", "packet length too long")) {
    return absent;
  }
  if (says(" alert ", "client certificate", "private key")) {
    return client_certificate;
  }
  if (says("subject name")) {
    return wrong_name;
  }
  if (says("has expired", "not yet valid")) {
    return expired;
  }
  return says("certificate") ? untrusted : other;
}

/// A request under way. Its socket is served only while the caller waits, so at most one buffer of body is held.
class Exchange final : public Reader {
 public:
  Exchange(std::shared_ptr<ConnectionPool> pool, HttpRequest request)
      : pool_(std::move(pool)), request_(std::move(request)), connection_(pool_->take(request_.url)) {
    set_method();
    set_headers();
    connection_.set(CURLOPT_ERRORBUFFER, cause_.data());
    connection_.set(CURLOPT_HEADERFUNCTION, &callback<&Exchange::on_header>);
    connection_.set(CURLOPT_WRITEFUNCTION, &callback<&Exchange::on_body>);
    connection_.set(CURLOPT_READFUNCTION, &callback<&Exchange::on_upload>);
    connection_.set(CURLOPT_SEEKFUNCTION, &on_rewind);
    for (const auto data : {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_READDATA, CURLOPT_SEEKDATA}) {
      connection_.set(data, this);
    }
    curl_multi_add_handle(connection_.multi.get(), connection_.easy.get());
  }

  ~Exchange() override {
    curl_multi_remove_handle(connection_.multi.get(), connection_.easy.get());
    pool_->give_back(std::move(connection_));
  }

  /// The answer, without its body.
  HttpResponse await_headers() {
    run_until([this] { return status_ != 0; });
    if (status_ == 0) {
      throw failure("the answer ended within its headers");
    }
    return {.status = status_, .url = request_.url, .headers = std::move(headers_)};
  }

  std::size_t read(std::span<char> buffer) override {
    if (taken_ == received_.size()) {
      received_.clear();
      taken_ = 0;
      run_until([this] { return !received_.empty(); });
    }
    const auto count = received_.copy(buffer.data(), buffer.size(), taken_);
    taken_ += count;
    return count;
  }

 private:
  void set_method() {
    if (request_.method == "HEAD") {
      connection_.set(CURLOPT_NOBODY, 1L);
    } else if (request_.method != "GET") {
      connection_.set(CURLOPT_UPLOAD, 1L);
      connection_.set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(request_.body ? request_.body_size : 0));
      connection_.set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    }
  }

  void set_headers() {
    const auto add = [this](const std::string& line) {
      header_lines_.reset(curl_slist_append(header_lines_.release(), line.c_str()));
    };
    add("Expect:");  // Without a value it keeps libcurl from sending its own.
    for (const auto& [name, value] : request_.headers) {
      add(name + ": " + value);
    }
    connection_.set(CURLOPT_HTTPHEADER, header_lines_.get());
    connection_.set(CURLOPT_ACCEPT_ENCODING, request_.accept_gzip ? "gzip" : nullptr);
  }

  /// Returns early, without an error, if the exchange has ended well.
  void run_until(const std::function<bool()>& ready) {
    last_progress_ = std::chrono::steady_clock::now();
    while (!result_ && !ready()) {
      int count = 0;
      const auto code = curl_multi_perform(connection_.multi.get(), &count);
      if (code != CURLM_OK) {
        throw failure(curl_multi_strerror(code));
      }
      if (const auto* done = curl_multi_info_read(connection_.multi.get(), &count)) {
        result_ = done->data.result;
      }
      if (!result_ && !ready()) {
        wait_for_socket();
      }
    }
    if (thrown_) {
      std::rethrow_exception(thrown_);
    }
    if (ready() || result_ == CURLE_OK) {
      return;
    }
    const std::string_view cause = cause_[0] != '\0' ? cause_.data() : curl_easy_strerror(held(result_));
    throw failure(cause, tls_fault_of(held(result_), cause));
  }

  void wait_for_socket() {
    const auto deadline = last_progress_ + request_.stall_timeout.value_or(pool_->options().stall_timeout);
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0) {
      throw failure("timed out waiting for the server");
    }
    curl_multi_poll(connection_.multi.get(), nullptr, 0, static_cast<int>(std::min(left.count(), 1000L)), nullptr);
  }

  [[nodiscard]] Error failure(std::string_view cause, Unanswered::Tls tls = Unanswered::Tls::sound) const {
    const std::string_view what = status_ == 0 ? "cannot reach" : "lost the connection to";
    return {fmt::format("{} `{}`: {}", what, request_.url.shown(), cause),
            tls != Unanswered::Tls::sound ? "check the server's certificate, and that this machine trusts its issuer"
                                          : "check the address, the network and the proxy variables",
            Unanswered{request_.url.path, std::string(cause), tls}};
  }

  /// No exception may pass through libcurl, so it is kept for `run_until`.
  template <std::size_t (Exchange::*handle)(std::span<char>)>
  static std::size_t callback(char* data, std::size_t size, std::size_t count, void* context) {
    auto& self = *static_cast<Exchange*>(context);
    try {
      const auto handled = (self.*handle)({data, size * count});
      self.last_progress_ = std::chrono::steady_clock::now();
      return handled;
    } catch (...) {
      self.thrown_ = std::current_exception();
      return CURL_READFUNC_ABORT;
    }
  }

  std::size_t on_header(std::span<char> bytes) {
    header_bytes_ += bytes.size();
    if (header_bytes_ > max_header_bytes) {
      throw failure("the answer has more than 256 KiB of headers");
    }
    const auto line = trim({bytes.data(), bytes.size()});
    if (line.starts_with("HTTP/")) {
      headers_.clear();
    } else if (const auto field = split_once(line, ":")) {
      headers_.emplace_back(field->first, trim(field->second));
    } else if (line.empty()) {
      long status = 0;
      curl_easy_getinfo(connection_.easy.get(), CURLINFO_RESPONSE_CODE, &status);
      if (status >= 200) {
        status_ = static_cast<int>(status);
      }
    }
    return bytes.size();
  }

  std::size_t on_body(std::span<char> bytes) {
    if (received_.size() > max_pending_bytes) {
      const Error lost = failure("the answer inflates to more than 128 MiB at once");
      throw Error(lost.failure(), lost.what(), lost.hint(), Code::malformed);
    }
    received_.append(bytes.data(), bytes.size());
    return bytes.size();
  }

  std::size_t on_upload(std::span<char> buffer) {
    if (!request_.body || sent_ == request_.body_size) {
      return 0;
    }
    if (!upload_) {
      upload_ = request_.body();
    }
    const auto count = upload_->read(buffer.first(std::min<std::uint64_t>(buffer.size(), request_.body_size - sent_)));
    sent_ += count;
    // The last piece goes out only once the reader has reached its end, where it may find its bytes wrong.
    if (count == 0 || (sent_ == request_.body_size && !read_some(*upload_, 1).empty())) {
      throw Error(Failure::unfinished, fmt::format("what was to be sent to `{}` is not {} bytes long",
                                                   request_.url.shown(), request_.body_size));
    }
    return count;
  }

  /// libcurl starts again when a connection that it kept turns out to be closed.
  static int on_rewind(void* context, curl_off_t offset, int /*origin*/) {
    auto& self = *static_cast<Exchange*>(context);
    self.upload_.reset();
    self.sent_ = 0;
    return offset == 0 ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
  }

  std::shared_ptr<ConnectionPool> pool_;
  HttpRequest request_;
  Connection connection_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> header_lines_{nullptr, curl_slist_free_all};
  std::unique_ptr<Reader> upload_;
  std::uint64_t sent_ = 0;

  int status_ = 0;  ///< Until all the headers are in.
  Headers headers_;
  std::size_t header_bytes_ = 0;
  std::string received_;
  std::size_t taken_ = 0;

  std::chrono::steady_clock::time_point last_progress_;
  std::optional<CURLcode> result_;
  std::array<char, CURL_ERROR_SIZE> cause_{};
  std::exception_ptr thrown_;
};

}  // namespace

HttpResponse send_once(const std::shared_ptr<ConnectionPool>& pool, const HttpRequest& request) {
  auto exchange = std::make_unique<Exchange>(pool, request);
  auto response = exchange->await_headers();
  response.body = std::move(exchange);
  return response;
}

}  // namespace cswbuild::inline support
