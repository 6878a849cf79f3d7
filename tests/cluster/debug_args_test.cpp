#include "cluster/client/debug_args.h"

#include <gmock/gmock.h>

namespace cswbuild::cluster {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using DebugWords = std::vector<std::string>;

Client client_with(Schema::Message manager, bool can_skip_venv_mount) {
  manager["labels"] = {.type = "Label", .repeated = true};
  return {.version = "9.9",
          .schema = {"Args",
                     {{"Args", {{"debug_usr", {"Usr"}}, {"debug_mgr", {"Mgr"}}}},
                      {"Usr",
                       {{"skip_image_build", {"bool"}},
                        {"skip_user_venv_mount", {"bool"}},
                        {"count", {"int32"}},
                        {"level", {"enum", false, {"LOW"}}}}},
                      {"Mgr", manager},
                      {"Label", {{"key", {"string"}}, {"value", {"string"}}}},
                      {"Hint", {{"key", {"string"}}, {"value", {"Task"}}}},
                      {"Task", {{"container_image", {"string"}}}},
                      {"Sidecar", {{"image", {"string"}}}}}},
          .can_skip_venv_mount = can_skip_venv_mount};
}

Client container_client() { return client_with({{"task_spec_hints", {"Hint", true}}}, true); }

Client sidecar_client() {
  return client_with(
      {{"task_spec_hints", {"Hint", true}}, {"worker_sidecar", {"Sidecar"}}, {"new_sidecar", {"Sidecar"}}}, false);
}

TEST(DebugArgs, FindsTheFlag) {
  EXPECT_EQ(flag_in_text("debug_usr { build_custom_worker: t }"), true);
  EXPECT_EQ(flag_in_text("debug_usr { build_custom_worker: False }"), false);
  EXPECT_EQ(flag_in_text("debug_mgr { labels { key: 'build_custom_worker' value: 'true' } }"), true);
  EXPECT_EQ(flag_in_text("# debug_usr { build_custom_worker: true }\nbuild_custom_worker: true"), std::nullopt);
  EXPECT_THROW(flag_in_text("debug_usr { build_custom_worker: yes }"), Error);
  EXPECT_THROW(flag_in_text("debug_usr { build_custom_worker: [] }"), Error);

  EXPECT_EQ(flag_in_words(DebugWords{"a=b", "debug_usr.build_custom_worker=True"}), true);
  EXPECT_EQ(flag_in_words(DebugWords{"debug_usr.build_custom_worker=1", "debug_usr.build_custom_worker=false"}), false);
  EXPECT_EQ(flag_in_words(DebugWords{"a=debug_usr.build_custom_worker=true"}), std::nullopt);
  EXPECT_THROW(flag_in_words(DebugWords{"debug_usr.build_custom_worker=maybe"}), Error);
}

TEST(DebugArgs, AnOldClientGetsTheWorkersContainerAndNoMount) {
  const DerivedArgs args = derive("\xEF\xBB\xBF# mine\ndebug_usr {\n  build_custom_worker: true\n}\nother { a: 1 }\n",
                                  container_client(), "r@d");
  EXPECT_EQ(args.text,
            "# mine\ndebug_usr {\n  skip_image_build: true\n  skip_user_venv_mount: true\n}\n"
            "debug_mgr {\n  task_spec_hints {\n    key: \"worker\"\n    value {\n      container_image: \"r@d\"\n"
            "    }\n  }\n}\n");
  EXPECT_THAT(args.dropped, ElementsAre("debug_usr.build_custom_worker", "other"));
  EXPECT_TRUE(container_client().needs_cbcore_base());
  EXPECT_THAT(derive("debug_usr { skip_user_venv_mount: f }", container_client(), "r@d").text,
              HasSubstr("skip_user_venv_mount: f "));
}

TEST(DebugArgs, ANewClientGetsEverySidecarAndKeepsItsMount) {
  const DerivedArgs args =
      derive("debug_usr { skip_user_venv_mount: true } debug_mgr { worker_sidecar { image: 'old' } }", sidecar_client(),
             "r@d");
  EXPECT_EQ(args.text,
            "debug_usr { skip_user_venv_mount: false skip_image_build: true } "
            "debug_mgr { worker_sidecar { image: \"r@d\" } new_sidecar { image: \"r@d\" } }");
  EXPECT_THAT(args.replaced, ElementsAre("debug_usr.skip_user_venv_mount", "debug_mgr.worker_sidecar.image"));
  EXPECT_FALSE(sidecar_client().needs_cbcore_base());
}

TEST(DebugArgs, AClientWithNoImageFieldIsSentToTheFolderRoute) {
  const Client client = client_with({}, true);
  EXPECT_THAT([&] { derive("", client, "r@d"); },
              testing::Throws<Error>(testing::Property(&Error::hint, HasSubstr("--output dir:"))));
  EXPECT_EQ(derive_without_image("", client).text,
            "debug_usr {\n  skip_image_build: true\n  skip_user_venv_mount: true\n}\n");
}

TEST(DebugArgs, AppendedCopiesAreMerged) {
  const DerivedArgs args =
      derive_without_image("debug_usr { count: 1 }\ndebug_usr { count: 2 x: 1 }\n", container_client());
  EXPECT_EQ(args.text, "debug_usr { count: 2 skip_image_build: true skip_user_venv_mount: true }\n");
  EXPECT_THAT(args.replaced, ElementsAre("debug_usr.count"));
}

TEST(DebugArgs, TheDerivedTextNeverStartsThePreStepAgain) {
  const std::string label = "debug_mgr { labels { key: 'build_custom_worker' value: 'true' } }";
  EXPECT_EQ(flag_in_text(derive(label, sidecar_client(), "r@d").text), false);
  Client knowing = container_client();
  knowing.schema.messages["Usr"]["build_custom_worker"] = {"bool"};
  EXPECT_EQ(flag_in_text(derive(with_flag(""), knowing, "r@d").text), std::nullopt);
}

TEST(DebugArgs, AValueOfTheWrongTypeIsAnError) {
  for (const std::string field : {"count: 'x'", "count: 1.5", "count: [1]", "level: HIGH", "skip_image_build {}"}) {
    EXPECT_THAT([&] { derive("debug_usr {\n" + field + "}", sidecar_client(), "r@d"); },
                testing::ThrowsMessage<Error>(testing::StartsWith("line 2: `debug_usr.")));
  }
  EXPECT_THAT(rejected_fields("debug_usr { count: -0x1F level: LOW }", sidecar_client().schema), testing::IsEmpty());
}

TEST(DebugArgs, WordsCannotUndoTheDerivedText) {
  DerivedArgs args = derive("", container_client(), "r@d");
  const DebugWords words{"debug_usr.build_custom_worker=true",
                         "debugUsr.skipImageBuild=false",
                         "debug_usr.count=3",
                         "debug_mgr.task_spec_hints.worker.container_image=x",
                         "debug_mgr.labels.myTeam=a=b",
                         "no.such=1"};
  EXPECT_THAT(derive_words(words, container_client(), args),
              ElementsAre("debug_usr.count=3", "debug_mgr.labels.myTeam=a=b"));
  EXPECT_THAT(args.dropped, ElementsAre("debug_usr.build_custom_worker", "no.such"));
  EXPECT_THAT(args.replaced,
              ElementsAre("debug_usr.skip_image_build", "debug_mgr.task_spec_hints.worker.container_image"));
}

}  // namespace
}  // namespace cswbuild::cluster
