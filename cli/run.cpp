#include "cli/run.h"

#include "cli/command_line/arguments.h"
#include "cli/command_line/help.h"
#include "cli/command_line/released_hook.h"
#include "cli/handover.h"
#include "cli/report/conclusion.h"
#include "cli/report/last_words.h"
#include "cli/report/report.h"
#include "cli/settings/named_images.h"
#include "cli/settings/request.h"
#include "cli/settings/sources.h"
#include "cluster/job/command.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

struct Presentation {
  bool json = false;
  Verbosity verbosity = Verbosity::normal;
  std::vector<pipeline::Allowance> mutes;
};

Presentation presentation_of(const Settings& settings) {
  const bool verbose = settings.verbose.value;
  const bool quiet = settings.quiet.value && (!verbose || settings.quiet.outranks(settings.verbose));
  return {settings.json.value, quiet ? Verbosity::quiet : (verbose ? Verbosity::verbose : Verbosity::normal)};
}

/// Looks for `--json` without the parser, so that a command line which cannot be parsed is answered in JSON too.
std::optional<bool> json_flag(const std::vector<std::string>& words) {
  std::optional<bool> wanted;
  for (auto word = words.begin(); word != words.end() && *word != "--"; ++word) {
    if (*word == "--json" || *word == "--no-json") {
      wanted = *word == "--json";
    } else if (word->starts_with("--json=")) {
      wanted = parse_boolean(word->substr(word->find('=') + 1));
    }
  }
  return wanted;
}

/// Whether JSON is wanted, as far as can be told when the command line or the settings are wrong.
bool guess_json(const std::vector<std::string>& words) {
  const auto wanted = json_flag(words);
  return wanted ? *wanted : is_enabled_despite_errors("json");
}

std::string information_for(const Arguments& arguments) {
  switch (arguments.action) {
    case Arguments::Action::show_overview:
      return overview_help();
    case Arguments::Action::show_help:
      return command_help(*arguments.command);
    case Arguments::Action::show_text:
      return arguments.command->text(arguments.operands);
    default:
      return "cswbuild " CSWBUILD_VERSION "\n";
  }
}

/// Sets `presentation` as soon as the settings are read, so that a later error is printed as they ask.
void run_command_line(const std::vector<std::string>& words, const Streams& streams,
                      std::optional<Presentation>& presentation, Report& report) {
  const Arguments arguments = translate_released_hook_call(parse_arguments(words));
  if (arguments.action != Arguments::Action::run) {
    presentation = Presentation{};
    report.text = information_for(arguments);
    return;
  }
  const auto prepare = arguments.command->prepare;
  const auto function = prepare != nullptr ? prepare(arguments, report) : arguments.command->function;
  if (!function) {
    return;
  }
  report.findings = find_misspelt_variables();
  const Settings settings = load_settings(arguments.flags, prepare != nullptr && !arguments.operands.empty()
                                                               ? cluster::venv_of_job(arguments.operands)
                                                               : std::nullopt);
  remember_settings_files(settings);
  append(report.findings, settings.site.findings);
  presentation = presentation_of(settings);
  owe_json(presentation->json);
  presentation->mutes = mutes_of(settings);
  Console console(streams, presentation->verbosity);
  function({settings, arguments.operands, console, report, arguments.flags});
}

}  // namespace

int run(const std::vector<std::string>& words, const Streams& streams) {
  owe_json(json_flag(words).value_or(false));
  Report report;
  std::optional<Presentation> presentation;
  std::optional<Error> failure = failure_of([&] { run_command_line(words, streams, presentation, report); });
  if (failure) {
    report.findings.push_back(as_finding(*failure));
  }

  Console console(streams, presentation ? presentation->verbosity : Verbosity::normal);
  bool owes_json = !report.successor && (presentation ? presentation->json : guess_json(words));
  owe_json(owes_json);
  const auto print = [&](const std::string& result) {
    owes_json = false;
    owe_json(false);
    streams.output(result);
  };
  const auto printing_failure = failure_of([&] {
    show_report(report, presentation.value_or(Presentation()).mutes, console);
    if (report.successor) {
      hand_over(*report.successor);
    }
    print(owes_json ? report_json(report) : report.text);
  });
  if (printing_failure) {
    report = Report{.findings = {as_finding(*printing_failure)}};
    console.show(report.findings.front());
    if (owes_json) {
      failure_of([&] { print(report_json(report)); });
    }
    failure = failure.value_or(*printing_failure);
  }
  return failure ? exit_status_of(*failure) : 0;
}

}  // namespace cswbuild::cli
