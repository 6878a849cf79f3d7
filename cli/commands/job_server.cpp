#include "cli/commands/job_server.h"

#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <cstdlib>

#include "cli/beside.h"
#include "cli/commands/job_request.h"
#include "cli/commands/job_steps.h"
#include "cli/handover.h"
#include "cli/report/conclusion.h"
#include "cli/report/status.h"
#include "cli/settings/request.h"
#include "cluster/job/socket.h"
#include "pipeline/prestep.h"
#include "support/fs/temporary.h"
#include "support/held.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

constexpr std::string_view has_the_packages = "cswbuild: edits no longer reach the job, whose packages are in";

/// A live line would be torn up by what the job prints.
Streams streams_shared_with_job() {
  Streams streams = standard_streams();
  streams.columns = {};
  return streams;
}

/// A rehearsal is to see the variables that the job has set in its code.
void adopt_variables(std::string_view hex) {
  const std::string block = from_hex(hex).value_or("");
  // NOLINTBEGIN(concurrency-mt-unsafe): between two steps, no other thread reads a variable.
  ::clearenv();
  for (const std::string_view assignment : split(block, std::string_view("\0", 1))) {
    if (const auto parts = split_once(assignment, "=")) {
      ::setenv(std::string(parts->first).c_str(), std::string(parts->second).c_str(), 1);
    }
  }
  // NOLINTEND(concurrency-mt-unsafe)
}

class JobServer {
 public:
  JobServer(pid_t job, std::string program, const Call& call)
      : job_(job),
        program_(std::move(program)),
        call_(call),
        console_(streams_shared_with_job(), call.console.verbosity()) {}

  /// Does what is possible with what `launch` has seen of the job.
  void begin(const cluster::JobRequest& job) {
    is_from_launch_ = true;
    has_given_way_ = !run_step(job, [&](pipeline::Prestep& prestep, Status& status, const Call& call) {
      prestep.prepare({program_}, job, status);
      if (prestep.delivery()) {
        summarise_step(held(prestep.delivery()), has_the_packages, call);
      } else {
        call.report.findings.clear();  // A later step will give them again.
      }
    });
  }

  /// An empty request only asks for the status.
  std::string answer(std::string_view request) {
    const bool is_served = !request.empty() && status_ == 0 && serve(request);
    ::malloc_trim(0);
    return fmt::format("{}\n{}", status_, is_served ? cluster::answer_to_adapter(held(held(prestep_).delivery())) : "");
  }

 private:
  using Step = std::function<void(pipeline::Prestep&, Status&, const Call&)>;

  /// False with a status of 0 means that the client is to mount the live venv.
  bool serve(std::string_view request) {
    cluster::JobRequest job;
    if (const auto unread = failure_of([&] { job = cluster::parse_adapter_request(request); })) {
      return run_step(job, [&](auto&&... /*unused*/) { throw Error(*unread); });
    }
    const Switch& always = call_.settings.always;
    if (job.is_unflagged && (has_given_way_ || (!always.is_default && !always.value))) {
      return false;
    }
    adopt_variables(job.variables);
    const Step deliver = [&](pipeline::Prestep& prestep, Status& status, const Call& call) {
      if (prestep.deliver(job, status)) {
        summarise_step(held(prestep.delivery()), has_the_packages, call);
      }
    };
    const Step check = [&](pipeline::Prestep& prestep, Status& status, const Call& call) {
      const TemporaryDirectory folder;
      cluster::save_loader(job.loader, folder.path());
      prestep.check(job, status);
      summarise_step(held(prestep.delivery()), "", call);
    };
    has_given_way_ = !run_step(job, deliver) || !run_step(job, check);
    return !has_given_way_;
  }

  /// Prints what the step has found as soon as it ends, and returns whether it worked.
  bool run_step(const cluster::JobRequest& job, const Step& step) {
    Report report{.findings = call_.report.findings};
    const Call call{call_.settings, call_.operands, console_, report, call_.flags};
    bool has_worked = false;
    const std::optional<Error> failure = failure_of([&] {
      has_worked = serve_or_give_way(job, call, [&] {
        if (!prestep_) {
          prestep_.emplace(prestep_request(call, {program_}), job_);
        }
        Status status(console_, report, "cswbuild: ");
        step(*prestep_, status, call);
      });
    });
    if (failure) {
      report.findings.push_back(as_finding(*failure));
      status_ = exit_status_of(*failure);
    }
    append(report.repeats, shown_);
    show_report(report, mutes_of(call.settings), console_);
    std::ranges::copy_if(report.findings, std::back_inserter(shown_),
                         [](const Finding& finding) { return finding.level != Level::error; });
    if (failure && is_from_launch_) {
      stop_job(job_);  // It may not have asked yet, or only a child of it, which it would start again.
    }
    return has_worked;
  }

  pid_t job_;
  std::string program_;
  const Call& call_;
  Console console_;
  std::optional<pipeline::Prestep> prestep_;
  bool is_from_launch_ = false;
  bool has_given_way_ = false;
  int status_ = 0;  ///< Once a step has failed, each later request fails in the same way.
  Findings shown_;
};

}  // namespace

void serve_job(const cluster::ServingOrder& order, const std::string& program, const Call& call) {
  end_with_job(order.process);
  const File listener(STDIN_FILENO, "the pre-step's socket");
  JobServer server(order.process, program, call);
  if (order.job) {
    server.begin(*order.job);
  }
  while (true) {
    cluster::answer_next(listener, std::bind_front(&JobServer::answer, &server));
  }
}

}  // namespace cswbuild::cli
