#include "cluster/job/capture.h"

#include <fmt/format.h>

#include "cluster/job/adapter.h"
#include "support/credentials/credentials.h"
#include "support/finding.h"
#include "support/text/text.h"

namespace cswbuild::cluster {
namespace {

/// A job may load a large checkpoint before it comes to its loader.
constexpr std::chrono::hours capture_patience{6};

std::string last_words_of(const Process::Result& result) {
  const auto said = lines(trim(result.errors.empty() ? result.output : result.errors));
  return without_credentials(said.empty() ? "it printed nothing" : said.back(), Suspicion::usual);
}

}  // namespace

std::optional<JobRequest> capture_job(const Command& job, const fs::path& folder) {
  JobStart start = with_adapter(job, {}, {.capture = folder});
  Command words{"env", fmt::format("{}=1", launched_variable)};
  for (const auto& [name, value] : start.variables) {
    words.push_back(fmt::format("{}={}", name, value));
  }
  append(words, std::move(start.command));
  const Process::Result result = run(words, {}, capture_patience);
  if (const auto text = read_file_if_present(folder / "request.json", largest_request)) {
    JobRequest request = parse_adapter_request(*text);
    save_loader(request.loader, folder);
    return request.loader.file.empty() ? std::nullopt : std::optional(std::move(request));
  }
  if (result.status != 0) {
    throw Error(Failure::unfinished,
                fmt::format("the command ended with status {} before it came to its loader: {}", result.status,
                            last_words_of(result)),
                "run it by itself to see all that it prints", Code::command_failed);
  }
  return std::nullopt;
}

}  // namespace cswbuild::cluster
