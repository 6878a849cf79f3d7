#include "cluster/job/job.h"

#include <gtest/gtest.h>

#include <random>

#include "support/text.h"

namespace cswbuild::cluster {
namespace {

Command words_of_line(std::string_view line) {
  const auto words = split(line, " ");
  return {words.begin(), words.end()};
}

Job job_of_line(std::string_view line) { return Job(words_of_line(line)); }

TEST(Job, ReadsEverySpellingOfAnOption) {
  for (const char* line : {
           "python run.py CSX --params p",
           "python run.py CSX --params=p",
           "python run.py CSX --par p",
           "python run.py CSX -p p",
           "python run.py CSX -pp",
           "python run.py CSX -p q --params p",
           "python3.8 -u -X dev -W error run.py CSX -p p",
           "python -um models.run CSX -p p",
           "srun -p gpu -J python env A=b.py /v/bin/python run.py CSX -p p",
           "./run.py CSX -p p",
           "cszoo fit p",
           "python /v/bin/cszoo fit --num_csx 2 --disable_version_check p",
           "python -m cerebras.modelzoo.cli.main validate p",
           "./job.sh --params p",
       }) {
    EXPECT_EQ(job_of_line(line).value("params"), "p") << line;
    EXPECT_FALSE(job_of_line(line).starts_no_workers()) << line;
  }
}

TEST(Job, TakesNoOptionOfAnotherProgram) {
  for (const char* line : {"mkdir -p p", "srun -p p python run.py CSX", "python run.py CSX --p p", "python -m"}) {
    EXPECT_FALSE(job_of_line(line).has("params")) << line;
  }
}

TEST(Job, KnowsWhatStartsNoWorkers) {
  for (const char* line : {"python run.py CPU", "python run.py --x 1 GPU", "python run.py CSX --compile_only",
                           "python run.py CSX --validate", "python run.py CSX -h", "cszoo fit p --target_device=CPU",
                           "cszoo config validate p", "cszoo"}) {
    EXPECT_TRUE(job_of_line(line).starts_no_workers()) << line;
  }
  EXPECT_FALSE(job_of_line("python run.py CSX --model_dir CPU --job_labels a GPU").starts_no_workers());
}

TEST(Job, TellsDebugSettingsFromTheOldAbbreviationOfThePath) {
  const Job job = job_of_line("python run.py CSX --debug_args a=1 b=2 --debug_args=c=3 --debug_args file");
  EXPECT_EQ(job.debug_settings(), words_of_line("a=1 b=2 c=3"));
  EXPECT_EQ(job.value("debug_args_path"), "file");
  EXPECT_EQ(job.without_debug_settings({"a", "c"}).command(),
            words_of_line("python run.py CSX --debug_args b=2 --debug_args file"));
  EXPECT_EQ(job.without_debug_settings({"a", "b", "c"}).command(),
            words_of_line("python run.py CSX --debug_args file"));
}

TEST(Job, ChangesValuesWhereTheyStand) {
  EXPECT_EQ(
      job_of_line("python run.py CSX -pa --par=b -- c").with_value("params", "z").with_value("mode", "m").command(),
      words_of_line("python run.py CSX -pz --par=z --mode m -- c"));
  EXPECT_EQ(job_of_line("cszoo fit p --mount_dirs a --mount b c --python_paths=d")
                .with_more("mount_dirs", {"x"})
                .with_more("python_paths", {"y"})
                .command(),
            words_of_line("cszoo fit p --mount_dirs a --mount b c x --python_paths=d --python_paths d y"));
}

TEST(Job, HoldsTheValueItWasGivenWhateverElseItsWordsAre) {
  Command pool =
      words_of_line("CSX - -- -p -m --debug_args --debug_args= --debug_args_path --debug_args_p=x a=b --= -1");
  pool.emplace_back();
  std::mt19937 random(5);
  for (int round = 0; round < 2000; ++round) {
    Command command{"python", "run.py"};
    for (auto count = random() % 7; count > 0; --count) {
      command.push_back(pool[random() % pool.size()]);
    }
    const Job job = Job(command).without_debug_settings({"a"}).with_value("debug_args_path", "/z");
    ASSERT_EQ(job.value("debug_args_path"), "/z") << testing::PrintToString(command);
  }
}

}  // namespace
}  // namespace cswbuild::cluster
