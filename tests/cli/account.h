#pragma once

#include <list>

#include "cli/command_line/arguments.h"
#include "cli/settings/sources.h"
#include "scratch.h"

namespace cswbuild::cli {

using Words = std::vector<std::string>;

/// A user with an empty home, at a site with no settings.
class Account : public testing::Test {
 protected:
  Account() {
    for (const Option& option : all_options()) {
      set(option.variable(), std::nullopt);
    }
    for (const char* name :
         {"VIRTUAL_ENV", "SOURCE_DATE_EPOCH", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "CSWBUILD_USERNAME",
          "CSWBUILD_PASSWORD", "CEREBRAS_WAFER_SCALE_CLUSTER_DEFAULTS", "CSCONFIG_PATH"}) {
      set(name, std::nullopt);
    }
    set("HOME", home.path());
    set("CSWBUILD_SITE_CONFIG", site_file(""));
  }
  ~Account() override {
    while (!variables_.empty()) {
      variables_.pop_back();
    }
  }

  void set(const std::string& name, const std::optional<std::string>& value) { variables_.emplace_back(name, value); }
  std::string user_file(std::string_view yaml) { return home.write(".config/cswbuild/config.yaml", yaml); }
  std::string site_file(std::string_view yaml) { return home.write("site.yaml", yaml); }
  static Settings settings(const Words& words = {}) { return load_settings(parse_arguments(words).flags); }

  Scratch home;

 private:
  std::list<ScopedVariable> variables_;
};

/// The message and the hint of the usage error that `action` must throw.
template <class Action>
std::string complaint_of(Action action) {
  const Error error = error_of(action);
  EXPECT_EQ(error.failure(), Failure::usage);
  return error.what() + (" | " + error.hint());
}

}  // namespace cswbuild::cli
