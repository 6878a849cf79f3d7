#pragma once

#include <chrono>
#include <mutex>
#include <string>
#include <thread>

#include "cli/report/console.h"
#include "cli/report/report.h"
#include "pipeline/observer.h"

namespace cswbuild::cli {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// "packed 120.0 MB of 1.0 GB, 60.0 MB/s, 15 s left, ...", after `seconds` of work. Empty before there is any.
std::string describe_progress(const Progress& progress, double seconds);

/// "rehearsed 3 imports and `data:make` on this machine, and in the image with podman".
std::string describe_rehearsal(const pipeline::Rehearsed& rehearsal);

/// While it lives, shows what the program is doing: as one live line on a terminal, and as a plain line every ten
/// seconds in a log. What the pipeline learns goes to the report.
class Status final : public pipeline::Observer {
 public:
  /// `prefix` stands before each line on the progress.
  Status(Console& console, Report& report, std::string prefix = {});
  Status(const Status&) = delete;
  Status& operator=(const Status&) = delete;
  ~Status() override;

  /// Ends the stage before, whose time `-v` shows.
  void begin(std::string_view stage) override;
  void doing(std::string_view activity) override;
  void say(std::string_view line) override { console_.say(line); }
  void took(std::string_view work, double seconds) override;
  void rehearsed(const pipeline::Rehearsed& rehearsal) override;
  void wrote(const pipeline::Outputs& outputs) override { report_outputs(outputs, report_); }
  void learn(const pipeline::Account& account) override;

 private:
  void refresh_until_stopped(const std::stop_token& stop);

  Console& console_;
  Report& report_;
  std::string prefix_;
  std::mutex mutex_;
  std::string stage_;
  std::string activity_;
  Stopwatch stage_time_;
  std::jthread refresher_;
};

}  // namespace cswbuild::cli
