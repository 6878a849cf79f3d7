#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cswbuild::cli {

/// It holds no password.
struct ReportedSetting {
  std::string name;
  std::vector<std::string> values;
  std::string source;  ///< Empty for a default.
};

struct ReportedFile {
  std::string role;
  std::string path;
  std::string state;
};

struct ReportedConfig {
  std::vector<ReportedSetting> settings;
  std::vector<ReportedFile> files;
  std::vector<ReportedSetting> cluster;
};

/// One line of `config --check`.
struct Trial {
  enum class Result { ok, failed, skipped };

  std::string name;
  Result result = Result::ok;
  std::string message;
  std::string hint;
};

constexpr std::string_view result_name(Trial::Result result) {
  return result == Trial::Result::ok ? "ok" : (result == Trial::Result::failed ? "failed" : "skipped");
}

}  // namespace cswbuild::cli
