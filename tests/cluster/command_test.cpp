#include "cluster/job/command.h"

#include <gtest/gtest.h>

#include "support/text/text.h"

namespace cswbuild::cluster {
namespace {

Command words_of_line(std::string_view line) {
  const auto words = split(line, " ");
  return {words.begin(), words.end()};
}

TEST(JobCommand, FindsPythonBehindItsWrappers) {
  EXPECT_EQ(find_job_program(words_of_line("python3.8 -u run.py")), 0);
  EXPECT_EQ(find_job_program(words_of_line("srun -p gpu -J python python run.py")), 5);
  EXPECT_EQ(find_job_program(words_of_line("env A=b.py /v/bin/cszoo fit")), 2);
  EXPECT_EQ(find_job_program(words_of_line("./job.sh --params p")), 0);
}

TEST(JobCommand, ReadsOnlyPythonsOwnOptions) {
  EXPECT_EQ(isolating_options(words_of_line("python -uI -X dev -W ignore::E -S run.py -E")), "IS");
  EXPECT_EQ(isolating_options(words_of_line("python -EmTRAIN -I")), "E");
  EXPECT_EQ(isolating_options(words_of_line("srun -E python -Wignore::ImportWarning -c -I")), "");
  EXPECT_EQ(isolating_options(words_of_line("./run.py -I")), "");
}

TEST(JobCommand, ChangesAValueOnlyUnderItsFullName) {
  EXPECT_EQ(with_option_value(words_of_line("srun --path a python run.py --pat b --path c --path=d -- --path e"),
                              "--path", "z"),
            words_of_line("srun --path a python run.py --pat b --path z --path=z -- --path e"));
}

}  // namespace
}  // namespace cswbuild::cluster
