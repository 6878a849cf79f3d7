#include "cli/command_line/man_page.h"

#include <fmt/format.h>

#include <initializer_list>
#include <set>
#include <utility>

#include "cli/command_line/help.h"
#include "cli/command_line/table.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

/// Keeps roff from reading `text` as requests, or setting its ASCII as typography.
std::string roff_literal(std::string_view text) {
  std::string roff = replace_all(text, "\\", "\\e");
  for (const auto& [plain, escape] :
       {std::pair{"-", "\\-"}, {"'", "\\(aq"}, {"\"", "\\(dq"}, {"`", "\\(ga"}, {"~", "\\(ti"}, {"^", "\\(ha"}}) {
    roff = replace_all(roff, plain, escape);
  }
  return roff.starts_with('.') ? "\\&" + roff : roff;
}

/// Lines of running text. What stands in backticks becomes bold.
std::string roff_prose(std::string_view text) {
  constexpr std::size_t width = 76;
  std::string roff;
  bool is_bold = false;
  while (const auto parts = split_once(text, "`")) {
    is_bold = !is_bold;
    roff += roff_literal(parts->first) + (is_bold ? "\\fB" : "\\fR");
    text = parts->second;
  }
  return replace_all(wrapped("", roff + roff_literal(text), width), "\n.", "\n\\&.");
}

std::string roff_entry(std::string_view term, std::string_view text) {
  return fmt::format(".TP\n\\fB{}\\fR\n{}", roff_literal(term), roff_prose(text));
}

std::string roff_entries(std::initializer_list<std::pair<std::string_view, std::string_view>> entries) {
  std::string roff;
  for (const auto& [term, text] : entries) {
    roff += roff_entry(term, text);
  }
  return roff;
}

std::string man_introduction() {
  return ".SH NAME\ncswbuild \\- build a Cerebras worker image from a Python venv\n"
         ".SH SYNOPSIS\n\\fBcswbuild\\fR [\\fICOMMAND\\fR] [\\fIOPTIONS\\fR]\n"
         ".SH DESCRIPTION\n" +
         roff_prose(
             "`cswbuild` turns a Python virtual environment into an OCI image for the worker nodes of a Cerebras job. "
             "It packs the venv's own files, hand edits and private builds included, so the workers need no package "
             "index. It needs no root and no daemon, and a build never writes in the venv.") +
         ".PP\n" +
         roff_prose(
             "With no command it runs `build`. Standard output carries only the result. Progress, warnings and errors "
             "go to standard error.");
}

std::string man_commands() {
  std::string roff = ".SH COMMANDS\n";
  for (const Subcommand& command : all_commands()) {
    roff += roff_entry(command.usage(), fmt::format("{}. {}", command.summary, command.details));
  }
  return roff;
}

std::string man_option(const Option& option) {
  const std::string short_flag = option.short_flag != '\0' ? fmt::format("\\fB\\-{}\\fR, ", option.short_flag) : "";
  const std::string value = option.shown_value();
  const std::string fallback = option.shown_default();
  return fmt::format(
      ".TP\n{}\\fB{}\\fR{}\n{}.br\n{}", short_flag, roff_literal(option.flag()),
      value.empty() ? "" : fmt::format(" \\fI{}\\fR", roff_literal(value)),
      roff_prose(fmt::format("{}.{}", option.help, option.kind == Option::Kind::list ? " Repeatable." : "")),
      roff_prose(fmt::format("Variable: `{}`.{}", option.variable(),
                             fallback.empty() ? "" : fmt::format(" Default: {}.", fallback))));
}

std::string man_group(Group group) {
  std::vector<std::string> takers;
  for (const Subcommand& command : all_commands()) {
    if (command.takes({.group = group})) {
      takers.emplace_back(command.name);
    }
  }
  std::string roff = fmt::format(".SS {}\n{}", roff_literal(heading_of(group)),
                                 roff_prose(fmt::format("For {}.", quoted_list(takers))));
  for (const Option& option : all_options()) {
    roff += option.group == group ? man_option(option) : "";
  }
  return roff;
}

std::string man_options() {
  std::string roff = ".SH OPTIONS\n" + roff_prose("Options may stand before or after the command.") +
                     roff_entries({{"-h, --help", "Print the help of the program, or of one command."},
                                   {"-V, --version", "Print the version."}});
  std::set<Group> seen;
  for (const Subcommand& command : all_commands()) {
    for (const Group group : command.groups) {
      roff += seen.insert(group).second ? man_group(group) : "";
    }
  }
  return roff;
}

std::string man_settings() {
  return ".SH SETTINGS\n" +
         roff_prose(
             "Each option is taken from the first of these that sets it: the command line, its variable, your settings "
             "file, the site's settings file. Lists are not merged. To undo a switch that a file or a variable sets, "
             "give its opposite, such as `--no-offline` or `--cache`.") +
         ".PP\n" +
         roff_prose(
             "A settings file is YAML, and its keys are the options' names: `cache-dir: /scratch/{user}`. In a value, "
             "`{user}` is the login name. `cswbuild config` shows each setting and where it came from.");
}

std::string man_environment() {
  return ".SH ENVIRONMENT\n" + roff_prose("Each option has a variable, which is named above. These are read too:") +
         roff_entries({
             {"CSWBUILD_USERNAME, CSWBUILD_PASSWORD",
              "The login for the registry that is pushed to. Without them, the logins of podman and Docker are used."},
             {"CSWBUILD_SITE_CONFIG", "The site's settings file."},
             {"PIP_INDEX_URL, PIP_EXTRA_INDEX_URL",
              "The indexes that packages are checked against. pip's and uv's settings files are read too."},
             {"https_proxy, http_proxy, no_proxy", "The proxy for registries and indexes."},
             {"SSL_CERT_FILE, SSL_CERT_DIR", "The CA certificates to trust, in place of the system's."},
             {"XDG_CONFIG_HOME, XDG_CACHE_HOME, XDG_DATA_HOME",
              "Replace `~/.config`, `~/.cache` and `~/.local/share` in the paths below."},
             {"CSCONFIG_PATH, CEREBRAS_WAFER_SCALE_CLUSTER_DEFAULTS", "Cerebras's cluster config and job defaults."},
             {"NO_COLOR", "Turns colour off."},
         });
}

std::string man_files() {
  return ".SH FILES\n" +
         roff_entries({
             {"~/.config/cswbuild/config.yaml", "Your settings file."},
             {"/etc/cswbuild/config.yaml", "The site's settings file."},
             {"~/.cache/cswbuild", "The cache. It may be deleted at any time."},
             {"~/.local/share/cswbuild/images", "The OCI layout that images go to if no other place is named."},
         });
}

std::string man_exit_status() {
  return ".SH EXIT STATUS\n" +
         roff_entries({
             {"0", "Done, perhaps with warnings."},
             {"1", "Could not finish: the network, a registry or a disk failed."},
             {"2", "A wrong call, setting or input path."},
             {"3", "The checks found that the venv would not work on the workers. Nothing was published."},
             {"126, 127", "COMMAND cannot be run, or cannot be found. Once it has started, the status is its own."},
         });
}

std::string man_examples() {
  std::string roff;
  for (const Subcommand& command : all_commands()) {
    for (const Example& example : command.examples) {
      roff += fmt::format("{}{}.RS 4\n.nf\n\\fB{}\\fR\n.fi\n.RE\n", roff.empty() ? "" : ".PP\n",
                          roff_prose(fmt::format("{}:", example.purpose)), roff_literal(example.command_line));
    }
  }
  return ".SH EXAMPLES\n" + roff;
}

}  // namespace

std::string man_page() {
  // No hyphenation and a ragged margin: names and paths must stay as they are typed.
  return ".TH CSWBUILD 1 \"\" \"cswbuild " CSWBUILD_VERSION "\" \"User Commands\"\n.nh\n.ad l\n" + man_introduction() +
         man_commands() + man_options() + man_settings() + man_environment() + man_files() + man_exit_status() +
         man_examples() + ".SH SEE ALSO\n" + roff_prose("`apptainer`(1), `podman`(1), `skopeo`(1), `srun`(1)");
}

}  // namespace cswbuild::cli
