#include "contents/editable/checkout_state.h"

#include <gtest/gtest.h>

#include "contents/editable/source_walk.h"
#include "scoped_variable.h"
#include "support/fs/temporary.h"
#include "support/process.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

/// A project whose `src` ships, in a checkout that has another project too.
class Checkout : public testing::Test {
 protected:
  Checkout() {
    shell(
        "git init -q && mkdir -p app/src other && echo '*.so' > .gitignore && echo 1 > app/src/a.py && "
        "echo 1 > app/src/b.py && echo 1 > app/train.py && echo 1 > other/c.py && git add . && git commit -qm a");
  }

  std::string shell(const std::string& script) {
    const Process::Result result = run({"env", "-i", "PATH=/usr/bin:/bin", "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a",
                                        "EMAIL=a@a.example", "sh", "-ec", R"(cd "$0"; )" + script, top});
    EXPECT_EQ(result.status, 0) << script << ": " << result.errors;
    return std::string(trim(result.output));
  }

  /// As a job takes it.
  [[nodiscard]] Entries listing() const {
    Memo memo;
    Findings findings;
    const Placement placement{{.project = project, .roots = {project + "/src"}}, project, "src/app"};
    Entries entries = list_source(placement, memo, 1, findings).entries;
    for (Entry& entry : entries) {
      if (entry.is_on_disk()) {
        entry.keep_in_memory();
      }
    }
    return entries;
  }

  std::optional<bool> has_changes_after(const std::string& script) {
    shell(script);
    return read_checkout_state(project, listing()).has_changes;
  }

  TemporaryDirectory folder;
  std::string top = real_location(folder.path());
  std::string project = top + "/app";
};

TEST_F(Checkout, HasNoChangesUntilTheProjectDiffersFromItsCommit) {
  EXPECT_EQ(read_checkout_state(project, listing()).commit, shell("git rev-parse HEAD"));
  for (const char* script :
       {"true", "touch app/src/a.py app/train.py", "echo 2 > other/c.py", "touch app/job.log app/src/built.so",
        "mkdir app/src/app.egg-info; touch app/src/app.egg-info/PKG-INFO", "git update-index --split-index",
        "ln -s a.py app/src/link.py; git add app/src/link.py; git commit -qm b",
        "cd app/src; echo 't eol=crlf' >.gitattributes; printf 'a\\r\\n' >t; git add .git* t; git commit -qm c"}) {
    EXPECT_EQ(has_changes_after(script), false) << script;
  }
}

TEST_F(Checkout, HasChangesOfEachKind) {
  for (const char* script : {"echo 2 > app/src/a.py", "echo 2 > app/train.py", "rm app/src/b.py",
                             "touch app/src/new.py", "echo 2 > app/src/a.py; git add app"}) {
    EXPECT_EQ(has_changes_after(script), true) << script;
    shell("git reset -q --hard; git clean -qf");
  }
}

TEST_F(Checkout, HasChangesThatGitWasToldToOverlook) {
  EXPECT_EQ(has_changes_after("git update-index --skip-worktree app/src/a.py; echo 2 > app/src/a.py"), true);
  EXPECT_EQ(has_changes_after("echo 1 > app/src/a.py; git update-index --assume-unchanged app/src/b.py"), false);
  EXPECT_EQ(has_changes_after("echo 2 > app/src/b.py"), true);
  EXPECT_EQ(has_changes_after("rm app/src/b.py"), true);
}

TEST_F(Checkout, HasChangesInASkippedFileThatDoesNotShipUnlessItIsAbsent) {
  EXPECT_EQ(has_changes_after("git update-index --skip-worktree app/train.py"), false);
  EXPECT_EQ(has_changes_after("echo 22 > app/train.py"), true);
  EXPECT_EQ(has_changes_after("rm app/train.py"), false);
}

TEST_F(Checkout, IsJudgedAsItWasListed) {
  const Entries clean = listing();
  shell("echo 22 > app/src/a.py");
  EXPECT_EQ(read_checkout_state(project, clean).has_changes, false);
  const Entries edited = listing();
  shell("git stash -q");
  EXPECT_EQ(read_checkout_state(project, edited).has_changes, true);
}

TEST_F(Checkout, HasGitLookOnlyAtTheFilesThatWereNotListed) {
  // With fewer files, git would not preload its index.
  shell(
      "seq -f app/src/many%g.py 1100 | xargs touch -d 2020-01-01; git add app; git commit -qm b; mkdir bin; "
      "printf '#!/bin/sh\\nexec strace -f -A -e trace=file -o %s/log /usr/bin/git \"$@\"\\n' \"$PWD\" > bin/git; "
      "chmod +x bin/git");
  const Entries shipped = listing();
  const ScopedVariable path("PATH", top + "/bin:/usr/bin:/bin");
  EXPECT_EQ(read_checkout_state(project, shipped).has_changes, false);
  const std::string log = read_file(top + "/log", MiB);
  EXPECT_TRUE(contains(log, "app/train.py"));
  EXPECT_FALSE(contains(log, "app/src/many"));
}

TEST_F(Checkout, CountsASubmoduleThatShips) {
  EXPECT_EQ(has_changes_after("git init -q app/src/sub; cd app/src/sub; echo 1 > d.py; git add .; git commit -qm a; "
                              "cd ..; git add sub; git commit -qm b"),
            false);
  EXPECT_EQ(has_changes_after("echo 2 > app/src/sub/d.py"), true);
  EXPECT_EQ(has_changes_after("cd app/src/sub; git commit -qam b"), true);
  EXPECT_EQ(has_changes_after("git add app/src/sub"), true);
}

TEST_F(Checkout, MayBeLinkedSparseOrOfSha256) {
  EXPECT_EQ(has_changes_after("git sparse-checkout set --sparse-index app"), false);
  EXPECT_EQ(has_changes_after("rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm a"), false);
  project = top + "/linked/app";
  EXPECT_EQ(has_changes_after("git worktree add -q linked; cd linked; git commit -qm b --allow-empty"), false);
  EXPECT_EQ(read_checkout_state(project, listing()).commit, shell("cd linked; git rev-parse HEAD"));
  EXPECT_EQ(has_changes_after("echo 2 > linked/app/train.py"), true);
}

TEST_F(Checkout, IsNotWrittenAndRunsNothingThatItNames) {
  shell(
      "printf '#!/bin/sh\\ntouch %s/ran\\n' \"$PWD\" > .git/hooks/post-index-change; chmod +x .git/hooks/*; "
      "for key in core.fsmonitor core.pager filter.a.clean; do git config $key \"$PWD/.git/hooks/post-index-change\"; "
      "done; echo '* filter=a' > .gitattributes; touch app/train.py");
  const std::string list = "find . -printf '%p %T@ %C@\\n'";
  const std::string before = shell(list);
  EXPECT_EQ(has_changes_after("true"), false);
  EXPECT_EQ(shell(list), before);
}

TEST_F(Checkout, SaysNothingWhereGitCannot) {
  for (const char* script : {"git rm -rq --cached app; git commit -qm b", "echo damaged > .git/index",
                             "rm -rf .git; git init -q", "rm -rf .git"}) {
    shell(script);
    const CheckoutState state = read_checkout_state(project, listing());
    EXPECT_EQ(state.commit, "") << script;
    EXPECT_EQ(state.has_changes, std::nullopt) << script;
  }
}

}  // namespace
}  // namespace cswbuild::contents
