#include "contents/activation.h"

#include <random>

#include "contents/activation/harmless.h"
#include "contents/activation/pixi.h"
#include "support/text/text.h"
#include "venv.h"

namespace cswbuild::contents {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;
using Why = WithheldVariable::Reason;

class Activating : public testing::Test {
 protected:
  Activating() { prefix.write("conda-meta/history", ""); }

  void package_script(const std::string& text) {
    prefix.install("tool-1", {{"../../../etc/conda/activate.d/tool.sh", text}});
  }
  void own_script(const std::string& text) { prefix.write("etc/conda/activate.d/own.sh", text); }

  Activation activate(const std::vector<std::string>& base = {}) {
    scanner::Environment environment = prefix.scan();
    environment.own_python = "bin/python3.11";
    Activation activation = read_activation(environment, memo, base);
    activation.variables.erase("CONDA_PREFIX");
    return activation;
  }

  static std::map<std::string, Why> reasons(const Activation& activation) {
    std::map<std::string, Why> found;
    for (const auto& [name, withheld] : activation.withheld) {
      found[name] = withheld.reason;
    }
    return found;
  }

  HandmadeVenv prefix;
  Memo memo;
};

TEST_F(Activating, FollowsConditionsFunctionsAndOtherScripts) {
  prefix.write("lib/esmf.mk", "");
  prefix.write("lib/more.sh", "set -eu\nmkdir x\nmore() { export MORE=$(basename \"$1\"); }\nmore a/b\n");
  package_script(R"sh(export CONDA_BACKUP_MK=${MK:-}
if [ -f "$CONDA_PREFIX/lib/esmf.mk" ]; then export MK=$CONDA_PREFIX/lib/esmf.mk; else export WRONG=1; fi
[[ ab =~ a(.) ]] && export MATCH=${BASH_REMATCH[1]}
if echo a | grep -q b; then export WRONG=1; fi
declare -x FLAGS="-I$CONDA_PREFIX/include" GONE=1
unset GONE
. "$CONDA_PREFIX/lib/more.sh"
)sh");
  const Activation activation = activate();
  EXPECT_THAT(activation.variables, ElementsAre(Pair("FLAGS", "-I/opt/cswbuild/include"), Pair("MATCH", "b"),
                                                Pair("MK", "/opt/cswbuild/lib/esmf.mk"), Pair("MORE", "b")));
  EXPECT_THAT(activation.findings, IsEmpty());
}

TEST_F(Activating, AddsToTheSearchPathsOfTheBase) {
  package_script("export OLD=$PATH PATH=$PATH:$CONDA_PREFIX/sbin LD_LIBRARY_PATH=$CONDA_PREFIX/lib:$LD_LIBRARY_PATH");
  EXPECT_THAT(activate({"PATH=/b", "LD_LIBRARY_PATH=/l"}).variables,
              ElementsAre(Pair("LD_LIBRARY_PATH", "/opt/cswbuild/lib:/l"),
                          Pair("PATH", "/opt/cswbuild/bin:/b:/opt/cswbuild/sbin")));
  EXPECT_EQ(activate().variables.at("LD_LIBRARY_PATH"), "/opt/cswbuild/lib");
}

TEST_F(Activating, WithholdsWhatWouldDifferForAnotherUserOrTime) {
  own_script(
      "export A=$(date +%Y) B=$HOME/b C=$SCRATCH/c D=$PWD E=/tmp/$UID F=$$ OK=${OK:-1} L=$'\\xe9'\n[ -z "
      "\"$SLURM_JOB_ID\" ] || export G=1");
  const Activation activation = activate();
  EXPECT_THAT(activation.variables, ElementsAre(Pair("OK", "1")));
  auto found = reasons(activation);
  EXPECT_EQ(found.extract("L").mapped(), Why::not_utf8);
  EXPECT_THAT(found, testing::AllOf(testing::SizeIs(7), testing::Each(Pair(testing::_, Why::personal))));
}

TEST_F(Activating, APackageVouchesOnlyForItsOwnValues) {
  prefix.write("conda-meta/state", R"({"env_vars": {"THING": "q7Zk2PxW9mT4"}})");
  package_script("export COPY=x$THING FLAGS='-Wl,@q7Zk'\n");
  EXPECT_THAT(reasons(activate()), ElementsAre(Pair("COPY", Why::doubtful), Pair("THING", Why::doubtful)));
  prefix.write("etc/conda/activate.d/tool.sh", "export EDITED=x8Yj3QvB5nR1\n");
  EXPECT_EQ(reasons(activate()).at("EDITED"), Why::doubtful);
}

TEST_F(Activating, WritesNothingAndRunsNoProgramForItsEffect) {
  package_script(R"sh(set -e
cd "$CONDA_PREFIX"; mkdir -p made; touch "$CONDA_PREFIX/made"; echo a >> made; echo a > "$CONDA_PREFIX/made"
dd if=/dev/null of=made
export AFTER=1)sh");
  const Activation activation = activate();
  EXPECT_FALSE(fs::exists(prefix.path() / "made"));
  EXPECT_THAT(activation.variables, ElementsAre(Pair("AFTER", "1")));
  EXPECT_THAT(codes_of(activation.findings), ElementsAre(Code::activate_variables));
}

TEST_F(Activating, SeesAnEditOfAScriptOutside) {
  Scratch outside;
  own_script(fmt::format(". {}/site.sh", outside.path().native()));
  for (const char* value : {"1", "22", "333"}) {
    outside.write("site.sh", fmt::format("export A={}", value));
    EXPECT_THAT(activate().variables, ElementsAre(Pair("A", value)));
  }
}

TEST_F(Activating, NamesTheFileThatFailsAndQuotesNoneOfIt) {
  own_script("exit 1");
  EXPECT_THAT(activate().findings.at(0).message, testing::EndsWith("own.sh` ends the shell"));
  prefix.write("conda-meta/state", R"({"env_vars": {"A": "hunter2)");
  const Finding failure = activate().findings.at(0);
  EXPECT_EQ(failure.code, Code::activation_failed);
  EXPECT_THAT(failure.message, testing::EndsWith("state` is no JSON object"));
}

TEST(PlainlyHarmless, SettingsAre) {
  for (const std::string_view setting :
       {"OMP_NUM_THREADS=4", "TOKENIZERS_PARALLELISM=false", "HF_HUB_DISABLE_IMPLICIT_TOKEN=1",
        "A=", "MPLBACKEND=TkAgg", "NCCL_IB_HCA=^mlx5_0,mlx5_1:1", "HF_ENDPOINT=https://mirror.example:8443/hub",
        "DATA=/mnt/data/c4-en_v1.2", "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True", "LANG=en_US.UTF-8",
        "XLA_FLAGS=--xla_cpu_enable_fast_math=false"}) {
    const auto [name, value] = held(split_once(setting, "="));
    EXPECT_TRUE(is_plainly_harmless(name, value)) << setting;
  }
}

TEST(PlainlyHarmless, LoginsAndRandomTextAreNot) {
  for (const std::string_view setting : {"DB_PW=kitten", "A=host=db password=kitten", "A=https://a.example/?x=1",
                                         "A=me:kitten@db", "A=4f2a-b81c-77d0-a1b2", "WANDB_API_KEY_TEAM=abc"}) {
    const auto [name, value] = held(split_once(setting, "="));
    EXPECT_FALSE(is_plainly_harmless(name, value)) << setting;
  }
  std::mt19937 random(1);
  for (const std::string_view alphabet : {"0123456789abcdef", "abcdefghijklmnopqrstuvwxyz",
                                          "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"}) {
    for (int i = 0; i < 300; ++i) {
      std::string token(24 + (random() % 40), ' ');
      std::ranges::generate(token, [&] { return alphabet[random() % alphabet.size()]; });
      EXPECT_FALSE(is_plainly_harmless("A", token)) << token;
    }
  }
}

TEST(PixiManifest, EachVariableIsExportedOnceAndAfterThoseThatItNames) {
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    std::string names = "ABCDEF";
    std::ranges::shuffle(names, random);
    std::string manifest = fmt::format("[tool.pixi.activation.env]\n{} = 'x'\n", names[0]);
    for (std::size_t i = 1; i < names.size(); ++i) {
      manifest += fmt::format("{} = '${}'\n", names[i], names[i - 1]);
    }
    const std::string path = "/p/pyproject.toml";
    const std::string command = pixi_steps(parse_pixi_activation(manifest, path, "default"), path).back().command;
    std::string order;
    for (std::size_t at = command.find('='); at != std::string::npos; at = command.find('=', at + 1)) {
      order += command[at - 1];
    }
    EXPECT_EQ(order, names);
  }
}

}  // namespace
}  // namespace cswbuild::contents
