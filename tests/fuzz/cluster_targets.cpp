// What a job is started with, and the settings of its site.

#include "cli/command_line/arguments.h"
#include "cli/settings/merge.h"
#include "cli/settings/settings_file.h"
#include "cluster/job/adapter.h"
#include "cluster/job/command.h"
#include "cluster/job/worker_report.h"
#include "cluster/site/cluster_config.h"
#include "cluster/site/site_script.h"
#include "support/text/text.h"
#include "support/yaml.h"
#include "targets.h"
#include "worker/queue.h"
#include "worker/slurm.h"

namespace cswbuild::fuzz {
namespace {

void fuzz_yaml(std::string_view input) { parse_yaml(input, "a.yaml"); }

void fuzz_cluster_config(std::string_view input) {
  Findings findings;
  cluster::parse_cluster_config(input, "config_v2", findings);
}

void fuzz_site_script(std::string_view input) {
  Findings findings;
  cluster::parse_site_script(input, "csrun_cpu", findings);
}

void fuzz_settings(std::string_view input) {
  const cli::Assignments found = cli::parse_settings(input, "config.yaml");
  check_law("only a list has other than one value", [&] {
    return std::ranges::all_of(found, [](const cli::Assignment& each) {
      return each.option->kind == cli::Option::Kind::list || each.values.size() == 1;
    });
  });
  const cli::Settings settings = cli::merge_settings({found});
  expect_parsed(settings.max_layers.value.has_value());
}

void fuzz_job(std::string_view input) {
  const auto words = split(input, " ");
  expect_parsed(!words.empty());
  const Command command(words.begin(), words.end());
  cluster::isolating_options(command);
  check_law("no word is added or lost",
            [&] { return cluster::with_option_value(command, "--params", "p").size() == command.size(); });
}

void fuzz_command_line(std::string_view input) {
  const auto words = split(input, " ");
  cli::merge_settings({cli::parse_arguments({words.begin(), words.end()}).flags});
}

void fuzz_adapter_request(std::string_view input) {
  if (!cluster::parse_report_question(input)) {
    cluster::parse_adapter_request(input);
  }
}

void fuzz_worker_report(std::string_view input) {
  const auto report = cluster::WorkerReport::parse(input);
  check_law("a report that is kept is read back the same",
            [&] { return cluster::WorkerReport::parse(report.serialise()) == report; });
}

void fuzz_slurm(std::string_view input) {
  const auto jobs = worker::parse_queue(input);
  check_law("a job has an id",
            [&] { return std::ranges::none_of(jobs, [](const worker::SlurmJob& job) { return job.id.empty(); }); });
  expect_parsed(worker::parse_memory_limit(input, "") || worker::parse_memory_limit(input, "a,b") || !jobs.empty());
}

}  // namespace

std::vector<Target> cluster_targets() {
  return {
      {"yaml",
       fuzz_yaml,
       {"x: &x {model_dir: !!str a}\nrunconfig:\n  <<: *x\n  debug_args: {c.d: 1}\n  mount_dirs: ['/a']\n",
        "trainer:\n- init:\n    callbacks:\n    - DebugArgsPath: {debug_args_path: a}\n"}},
      {"cluster-config",
       fuzz_cluster_config,
       {R"({"clusters":[{"name":"a","server":"a.example:443","authority":"b","namespaces":[{"name":"c"}]}],)"
        R"("contexts":[{"name":"d","cluster":"a"}],"currentContext":"d"})"}},
      {"site-script",
       fuzz_site_script,
       {"#!/bin/bash\nA=/a\nexport SINGULARITY_IMAGE=\"${A}/b\\$.sif\" # c\nMOUNT_DIRS=$A,'/d e',${F:-/g}\nh() "
        "{\n}\n"}},
      {"settings",
       fuzz_settings,
       {"registry: r.example/{user}\noutput: dir:~/a\nmax_layers: 9\noffline: Yes\ncompression: zstd\ntag: [a, 'b']\n",
        "cache-dir: &a /c # d\nca-cert:\n- *a\nbase:\n"}},
      {"slurm", fuzz_slurm, {"12 11 /a b\n", "PartitionName=b Default=YES MaxMemPerCPU=200\nMaxMemPerNode = 9\n"}},
      {"command-line", fuzz_command_line, {"-j4 build --venv=a --tag b --no-json -v", "exec --venv a -- b -c"}},
      {"adapter-request",
       fuzz_adapter_request,
       {R"({"format":1,"model_dir":"/a","mount_dirs":["/b"],"client":{"version":"2.5","takes_image":true}})",
        R"({"format":1,"reports":{"record":"/a","image":"","snapshot":"/b","told":["c"],"is_last":true}})"}},
      {"worker-report",
       fuzz_worker_report,
       {R"({"format":1,"snapshot":"/a","has_own_python":false,"os":"b","machine":"x86_64","glibc":"2.33",)"
        R"("python":"3.11.2","home":"/c","hidden":["d"],"libraries":{"libc.so.6":["GLIBC_2.2.5"]},"exception":"e"})"}},
      {"job",
       fuzz_job,
       {"env A=b python -u run.py CSX -p a.yaml --model_dir=b --debug_args a.b=c --mount_dirs /d -- e",
        "srun cszoo fit a.yaml --target_device CSX"}},
  };
}

}  // namespace cswbuild::fuzz
