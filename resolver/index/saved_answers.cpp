#include "resolver/index/saved_answers.h"

#include <fmt/core.h>

#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

// A line is a release, the time of the answer, then five fields for each file. A tab ends each of them.
constexpr std::string_view answers_section = "index-answers-v1";
constexpr std::string_view outages_section = "index-outages-v1";

bool is_younger_than(std::string_view line, std::chrono::seconds lifetime, std::uint64_t now) {
  constexpr std::uint64_t clock_skew = 300;  // The machines that share a cache never quite agree.
  const std::uint64_t time = parse_unsigned(line.substr(0, line.find('\t'))).value_or(0);
  return time <= now + clock_skew && now < time + static_cast<std::uint64_t>(lifetime.count());
}

std::string_view take_until(std::string_view& text, char end) {
  const std::string_view taken = text.substr(0, text.find(end));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::string release_key(const Release& release) { return release.name + "==" + percent_encode(release.version); }

std::string encode_file(const PublishedFile& file) {
  return fmt::format("{}\t{}\t{}\t{}\t{}\t", file.name, file.url.substr(0, file.url.find('?')), file.hash,
                     file.size ? std::to_string(*file.size) : "", file.yanked ? "!" + *file.yanked : "");
}

PublishedFile take_file(std::string_view& fields) {
  PublishedFile file;
  file.name = take_until(fields, '\t');
  file.url = take_until(fields, '\t');
  file.hash = take_until(fields, '\t');
  file.size = parse_unsigned(take_until(fields, '\t'));
  if (const std::string_view yanked = take_until(fields, '\t'); !yanked.empty()) {
    file.yanked = yanked.substr(1);
  }
  return file;
}

/// An index may show each user other packages. The name is hashed, since a user's name may be a token.
std::string answers_file_name(const Index& index) {
  const std::string user = index.url.credentials ? index.url.credentials->username : "";
  Fingerprint key = Fingerprint::of(index.url.text()).with(user).with(static_cast<std::uint64_t>(index.layout));
  for (const int status : index.absent_statuses) {
    key = key.with(static_cast<std::uint64_t>(status));
  }
  return key.hex();
}

}  // namespace

SavedAnswers::SavedAnswers(Cache& cache, const Index& index, std::chrono::system_clock::time_point now)
    : cache_(cache), name_(answers_file_name(index)), now_(std::chrono::system_clock::to_time_t(now)) {
  load();
}

std::optional<PublishedFiles> SavedAnswers::find(const Release& release) const {
  const auto line = lines_.find(release_key(release));
  if (line == lines_.end() || !is_younger_than(line->second, answer_lifetime, now_)) {
    return std::nullopt;
  }
  std::string_view fields = line->second;
  take_until(fields, '\t');
  PublishedFiles files;
  while (!fields.empty()) {
    files.push_back(take_file(fields));
  }
  return files;
}

bool SavedAnswers::has_had(const Release& release) const {
  const std::string project = release.name + "==";
  for (auto line = lines_.lower_bound(project); line != lines_.end() && line->first.starts_with(project); ++line) {
    if (line->second.find('\t') + 1 < line->second.size()) {
      return true;
    }
  }
  return false;
}

bool SavedAnswers::was_silent() const {
  return is_younger_than(cache_.get(outages_section, name_).value_or(""), outage_lifetime, now_);
}

void SavedAnswers::save_silence(bool silent) {
  if (silent || was_silent()) {
    cache_.put(outages_section, name_, std::to_string(silent ? now_ : 0));
  }
}

void SavedAnswers::save(const Releases& releases, const Answers& answers) {
  if (answers.empty()) {
    return;
  }
  load();
  std::string text;
  for (const Release& release : releases) {
    if (const auto answer = answers.find(release.name); answer != answers.end() && !release.range) {
      lines_.erase(release_key(release));
      text += fmt::format("{}\t{}\t", release_key(release), now_);
      for (const PublishedFile& file : answer->second) {
        text += encode_file(file);
      }
      text += '\n';
    }
  }
  for (const auto& [key, line] : lines_) {
    text.append(key).append("\t").append(line).append("\n");
  }
  cache_.put(answers_section, name_, text);
}

void SavedAnswers::load() {
  lines_.clear();
  text_ = cache_.get(answers_section, name_).value_or("");
  for (std::string_view rest = text_; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    const std::string_view key = take_until(line, '\t');
    if (is_younger_than(line, answer_memory, now_)) {
      lines_[key] = line;
    }
  }
}

}  // namespace cswbuild::resolver
