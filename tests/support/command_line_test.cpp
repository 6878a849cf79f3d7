#include "support/credentials/command_line.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "scoped_variable.h"
#include "support/shell.h"
#include "support/text/text.h"

namespace cswbuild {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Each has `@@` where a secret stands.
std::vector<Command> commands_with_a_secret() {
  return {{"--token", "@@"},          {"--hf_token=@@"},
          {"--hfToken", "@@"},        {"-password", "@@"},
          {"--api-key", "@@"},        {"env", "WANDB_API_KEY=@@"},
          {"--env=HF_TOKEN=@@"},      {"--debug_args", "debug_wrk.env_vars.DB_PASSWORD=@@"},
          {"--set", "lr=1,secret=@@"}};
}

Command with_secret(Command command, std::string_view secret) {
  for (std::string& word : command) {
    word = replace_all(word, "@@", secret);
  }
  return command;
}

TEST(CommandWithoutCredentials, HidesTheWholeValueOfANameWhateverItsCharacters) {
  constexpr std::string_view alphabet = "abcXYZ019 '\"\\(){}[],;&=<>!\n\xc3\xa9";
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::string secret = "q";
    while (secret.size() < 8) {
      secret += alphabet[random() % alphabet.size()];
    }
    for (Command form : commands_with_a_secret()) {
      form.insert(form.begin(), "run.py");
      form.insert(form.end(), {"--mode", "train"});
      EXPECT_EQ(command_without_credentials(with_secret(form, secret)), with_secret(form, "****")) << secret;
    }
  }
}

TEST(CommandWithoutCredentials, HidesWhatItsShapeOrItsPlaceGivesAway) {
  const ScopedVariable variable("SITE_PASSWORD", "plain-words");
  const ScopedVariable nameless("HOOK", "tZ4Kq8Wm1YC6hd3Nf9Ra");
  const std::vector<std::pair<Command, std::string>> cases{
      {{"run.py", "@@"}, "hf_" + std::string(17, 'a') + std::string(17, 'B')},
      {{"--data", "https://@@@data.example/set"}, "me:pw"},
      {{"--data=https://data.example/set?sig=@@"}, "a1b2c3d4e5"},
      {{"--header", "Authorization: Bearer @@"}, "a1b2c3d4e5"},
      {{"--config", R"({"password": "@@"})"}, "a1b2c3d4e5"},
      {{"-u", "me:@@"}, "sesame"},
      {{"--db", "me:@@@host/db"}, "sesame"},
      {{"--header", "X-Api-Key:@@"}, "sesame"},
      {{"--pw", "@@"}, "sesame"},
      {{"--aws_key", "@@"}, "ab/cd+EFgh12ij34KL56mn78=="},
      {{"--kaggle_key=@@"}, "sesame77"},
      {{"--proxy_auth", "@@"}, "sesame"},
      {{"--user=me:@@"}, "sesame"},
      {{"-ume:@@"}, "sesame"},
      {{"--db", "me:@@@10.0.0.1/db?ssl=true"}, "ses=ame"},
      {{"--anything=@@"}, "q7Zp2Lx9Vb4Nc8Rt1Kd5aB=="},
      {{"run.py", "@@"}, "q7Zp2Lx9Vb4Nc8Rt1Kd5aB=="},
      {{"--use_auth_token", "@@"}, "sesame"},
      {{"--password", "@@"}, "/sesame"},
      {{"--set", "token", "@@"}, "sesame"},
      {{"--anything", "@@"}, "q7Zp2Lx9Vb4Nc8Rt1Kd5"},
      {{"--db", "me:@@@db"}, "Xk3/9fQz"},
      {{"--set", "data=/a/b,db=me:@@@db.example"}, "sesame"},
      {{"--proxy-user", "me:@@"}, "sesame"},
      {{"--set", "db.password:@@"}, "sesame"},
      {{"--login", "site/me:@@"}, "q7Zp2Lx9Vb4Nc8Rt1Kd5"},
      {{"--secret_id", "@@"}, "0b9c1e52-7a41-4c3e-9d18-5f2a6c7e8b90"},
      {{"--request_token", "@@"}, "q7Zp2Lx9Vb4Nc8Rt1Kd5"},
      {{"env", "NEXT_AUTH_SECRET=@@"}, "q7Zp2Lx9Vb4Nc8Rt1Kd5"},
      {{"--api_hash", "@@"}, "f1fd1e091dc67917b91ec213ecd63e48"},
      {{"--db", "postgresql://me:@@@db/set"}, "Xk3/9fQz"},
      {{"--db=postgresql://me:@@@db/set"}, "xk3?9fqz"},
      {{"--data", "s3://me:@@@bucket/set"}, "ab/cd+ef/gh"},
      {{"--db", "hf:@@@db"}, "sesame"},
      {{"--db_pw", "@@"}, "sesame"},
      {{"--set", "db.pw:@@"}, "sesame"},
      {{"--url", "https://chat.example/hook/@@"}, "tZ4Kq8Wm1YC6hd3Nf9Ra"},
      {{"bash", "-c", "python run.py --password '@@' --mode train"}, "two words"},
      {{"ssh", "node", R"(bash -c "python run.py --comet '@@'")"}, "q7Zp2Lx9Vb4Nc8Rt1Kd5"},
      {{"--login-with", "me/@@"}, "plain-words"}};
  for (const auto& [form, secret] : cases) {
    EXPECT_EQ(command_without_credentials(with_secret(form, secret)), with_secret(form, "****")) << shell_line(form);
    const Command nested{"bash", "-c", fmt::format("python run.py -v 1 {}", fmt::join(form, " "))};
    EXPECT_THAT(command_without_credentials(with_secret(nested, secret)).back(), Not(HasSubstr(secret)));
  }
}

TEST(CommandWithoutCredentials, KeepsAnOrdinaryCommand) {
  const ScopedVariable revision("REV", "f1fd1e091dc67917b91ec213ecd63e48fd144477");
  const ScopedVariable experiment("EXP", "llama3_8b_lr3e4_bs1024seq8192");
  const std::vector<Command> commands{
      {"cszoo", "fit", "params.yaml", "", "a b", "--job_labels", "user=me", "--num_csx=2"},
      {"--tokenizer", "gpt2", "--max_tokens", "4096", "--eos_token", "</s>", "--data_key", "input_ids"},
      {"--revision", "f1fd1e091dc67917b91ec213ecd63e48fd144477", "--run_id=0b9c1e52-7a41-4c3e-9d18-5f2a6c7e8b90"},
      {"--model", "Llama3p1Instruct8B", "--name", "llama3_8b_lr3e4_bs1024seq8192", "--input", "zoo.auth:loader"},
      {"--tokenize_by", "token", "-p", "params.yaml", "--data", "hf:org/set@main", "--metric", "val:acc@1"},
      {"--eot_token", "<|eot|>", "--special_token", "[X]"},
      {"--jsonl_key", "article_body_text", "--label_key", "top1class", "--input", "zoo.loader:batches"},
      {"--model", "Meta-Llama-3-8B-Instruct", "--run", "gpt2_small_20270102", "--image", "worker:june@sha256:0a1b"},
      {"--image", "registry.example/team/worker:csw-3aa03f8f12f64977", "-url=http://data.example/set"},
      {"--tokenizer_revision", "f1fd1e091dc67917b91ec213ecd63e48fd144477", "--data=hf:org/set@v1.0"},
      {"bash", "-c", "python run.py --revision f1fd1e091dc67917b91ec213ecd63e48fd144477 --mode train"},
      {"--loader", "zoo.token_stream:build_train_loader", "--input", "zoo.auth:loader2", "-gpu", "cuda:0"},
      {"train:/home/Me@lab.example/set", "wandb:team/proj@latest", "hf:Org/set@main", "https://data.example:8443/A@b"},
      {"bash", "-c", "python run.py --eot_token '<|eot|>'"},
      {"--use_auth_token", "--mode", "train", "--token_file", "secrets/token"},
      {"--credentials_path", "/opt/cerebras/certs/tls.crt", "--mgmt_address", "cluster.example:9000"}};
  for (const Command& command : commands) {
    EXPECT_EQ(command_without_credentials(command), command);
  }
}

}  // namespace
}  // namespace cswbuild
