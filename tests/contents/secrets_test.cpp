#include "contents/secrets.h"

#include <fmt/core.h>

#include <random>

#include "scanner/direct_url.h"
#include "scratch.h"
#include "support/http/url.h"

namespace cswbuild::contents {
namespace {

constexpr std::string_view base62 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
constexpr std::string_view hex_digits = "0123456789abcdef";

/// Values are drawn here, so that no scanner finds one in this file.
class Secrets : public testing::Test {
 protected:
  std::string drawn(std::size_t length, std::string_view alphabet = base62) {
    std::string value;
    while (value.size() < length) {
      value += alphabet[random() % alphabet.size()];
    }
    return value;
  }

  static std::string filled(std::string_view form, std::string_view value) { return replace_all(form, "VALUE", value); }

  std::mt19937 random{1};
};

TEST_F(Secrets, AValueIsFoundAndMaskedHoweverItIsAssigned) {
  for (const std::string_view form : {"export MY_SERVICE_KEY=VALUE",
                                      "api_key: str = 'VALUE'",
                                      R"(os.environ["A_TOKEN"] = "VALUE")",
                                      R"(os.environ.setdefault("A_TOKEN", "VALUE"))",
                                      R"({"clientSecret":"VALUE"})",
                                      R"("a\napiKey = \"VALUE\"\n")",
                                      "train.py --hf-token VALUE --steps 3",
                                      "wandb login VALUE",
                                      "wandb.login(key='VALUE')",
                                      "<password>VALUE</password>",
                                      "machine a login b password VALUE",
                                      "-H 'Authorization: Bearer VALUE'",
                                      "https://a.example/b?c=d&key=VALUE&e=f",
                                      "https://VALUE@a.example/b.git",
                                      "https://a.example/?sig=VALUE",
                                      "https://discord.com/api/webhooks/1234/VALUE",
                                      "https://a.example/t/VALUE/b",
                                      "WANDB_API_KEY = (\n    \"VALUE\"\n)",
                                      "API_KEY: Final = 'VALUE'",
                                      "token: Final[str | None] = 'VALUE'",
                                      "api_key=b'VALUE'",
                                      "PASSWORD = r'VALUE'",
                                      "setenv WANDB_API_KEY VALUE",
                                      "set -gx HF_TOKEN VALUE",
                                      "ENV API_KEY VALUE",
                                      "#define API_KEY \"VALUE\"",
                                      "- name: WANDB_API_KEY\n  value: VALUE\n",
                                      R"({"name": "HF_TOKEN", "value": "VALUE"})",
                                      "api_key: >-\n  VALUE\n",
                                      "curl -u bob:VALUE a",
                                      "curl -su 'VALUE:' a",
                                      "curl --user=bob:VALUE",
                                      "WANDB_TEAM_KEY=VALUE"}) {
    for (int round = 0; round < 20; ++round) {
      const std::string text = filled(form, drawn(40, round % 2 == 0 ? base62 : hex_digits));
      EXPECT_EQ(without_credentials(text, Suspicion::usual), filled(form, "****")) << text;
    }
  }
}

TEST_F(Secrets, ATokenIsFoundAfterAnEscapeAndInBinaryData) {
  const std::string token = "hf_" + drawn(34);
  for (const std::string_view form : {"a\\nVALUE", "a%3DVALUE", "\x1b[32mVALUE\x1b[0m", "\1\2XVALUE\3",
                                      "T=${GH:-VALUE}", "T=${GH-VALUE}", "a\n-VALUE\n"}) {
    EXPECT_EQ(without_credentials(filled(form, token), Suspicion::low), filled(form, "****"));
  }
}

TEST_F(Secrets, CodeExamplesAndHashesAreNone) {
  for (const std::string_view form :
       {"password = args.db_password2", "password: Optional[str] = None", "token = getAccessTokenFromEnvironment",
        "api_key = 'YOUR_API_KEY_GOES_HERE'", "password = \"${DB_PASSWORD}\"", "\"password\": 12345678",
        "eos_token = '<|end_of_text_128001|>'", "hf_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx", "https://user:password@host/a",
        "ssh://git@a.example/b", "commit = 'VALUE'", "cache_key: VALUE", "next_page_token: VALUE",
        "https://a.example/blob/VALUE/hooks/a.py", "https://discuss.example/t/how-to-use-fp16-on-a-v100-card/1234",
        "It starts with -----BEGIN PRIVATE KEY----- and so on.", "tokenizer_revision=VALUE",
        "private_key: Ed25519PrivateKey", "socks5://<username>:<password>@proxy-host"}) {
    EXPECT_TRUE(find_credentials(filled(form, drawn(40, hex_digits))).empty()) << form;
  }
}

TEST_F(Secrets, TermsVariablesAndStockLoginsAreNone) {
  for (const std::string_view form :
       {"FORWARD_PASS = \"bfloat16\"", "FIRST_PASS: float32", "FUSION_PASS = 'conv2d'", "password = password1",
        "password = newPassword2", "value2 = read()\npassword = value2", "connect(password=dbPass2)",
        "DATASET_KEY = \"VALUE\"", "# postgresql://scott:tiger@localhost/db", "oracle://scott:tiger@dsn",
        "amqp://ann:rabbit@localhost:5672", "https://user:pass123@example.com/", "passwd='geheim$parole')",
        "docker run -u app:group1", "load(token=token, revision='VALUE')", "HF_TOKEN = None\ncommit = 'VALUE'",
        "- HF_TOKEN\n- VALUE\n", "- name: REVISION\n  value: VALUE"}) {
    EXPECT_TRUE(find_credentials(filled(form, drawn(32, hex_digits))).empty()) << form;
  }
}

TEST_F(Secrets, APasswordThatAPersonChoseIsFound) {
  for (const std::string_view form :
       {"password = VALUE", "DB_PASS=VALUE", "GRAFANA_PASS: VALUE", "PASSWORD: Final = r'VALUE'",
        "setenv DB_PASSWORD VALUE", "curl -u bob:VALUE a"}) {
    EXPECT_EQ(without_credentials(filled(form, "Winter2031"), Suspicion::usual), filled(form, "****"));
  }
  EXPECT_EQ(without_credentials("pg://ann:Winter2031@localhost/a", Suspicion::usual), "pg://****@localhost/a");
}

TEST_F(Secrets, VariablesByNameOrByValue) {
  for (const auto& [name, value] : std::vector<std::pair<std::string, std::string>>{
           {"WANDB_API_KEY_TEAM", drawn(40, hex_digits)},
           {"AWS_BEARER_TOKEN_BEDROCK", drawn(60)},
           {"GH", "gho_" + drawn(36)},
           {"STORAGE", "AccountName=a;AccountKey=" + drawn(86) + "=="},
           {"DSN", "host=a password=horse"},
           {"DATA", "https://a.example/b?sig=" + drawn(43)},
           {"NOTIFY", "https://hooks.slack.com/services/T01/B02/" + drawn(24)},
           {"hf_token", "short"},
           {"PGPASSWORD", "123456"}}) {
    EXPECT_TRUE(is_secret_variable(name, value)) << name;
  }
  for (const auto& [name, value] :
       std::vector<std::pair<std::string, std::string>>{{"TOKENIZERS_PARALLELISM", "false"},
                                                        {"MAX_TOKENS", "9"},
                                                        {"PAD_TOKEN", "<pad>"},
                                                        {"HF_HUB_DISABLE_IMPLICIT_TOKEN", "1"},
                                                        {"HF_TOKEN_PATH", "/mounted/token"},
                                                        {"GOOGLE_APPLICATION_CREDENTIALS", "/mounted/account.json"},
                                                        {"LABEL_KEY", "label"},
                                                        {"HF_ENDPOINT", "https://mirror.example/models"},
                                                        {"REVISION", drawn(40, hex_digits)}}) {
    EXPECT_FALSE(is_secret_variable(name, value)) << name;
  }
}

TEST_F(Secrets, NamesOfLoginStores) {
  EXPECT_EQ(login_store_in("a/.ssh/config"), "a/.ssh");
  for (const char* path : {"a/.env", "prod.env", ".env.local", "pip.conf.bak", ".netrc~", "a/gh/hosts.yml"}) {
    EXPECT_TRUE(has_secret_name(path)) << path;
  }
  for (const char* path : {"a/id_rsa_parser.py", ".envs/a", "my.env/a", ".env/a", ".env.example", "high/hosts.yml"}) {
    EXPECT_FALSE(has_secret_name(path)) << path;
  }
}

TEST_F(Secrets, AFileIsSearchedAcrossItsPieces) {
  const std::string line = "\nA_TOKEN=" + drawn(40) + "\n";
  for (const std::size_t edge : {256 * KiB - credential_reach, 256 * KiB, 512 * KiB - credential_reach}) {
    for (const std::size_t start : {edge - 30, edge - 9, edge - 4}) {
      Memo memo;
      const Entry file = Entry::bytes("a", "\n" + std::string(start - 1, ' ') + line + std::string(10 * KiB, ' '));
      EXPECT_EQ(describe_credential_in(file, memo), "a key or a token in line 3") << start;
    }
  }
}

TEST_F(Secrets, AUrlShowsNoTokenAndStillLeadsThere) {
  const std::string address = filled("https://a.example/t/VALUE/b/", drawn(32, hex_digits));
  const Url url = Url::parse(address);
  EXPECT_EQ(url.shown(), "https://a.example/t/****/b/");
  EXPECT_EQ(url.resolve("c").text(), address + "c");
  EXPECT_EQ(scanner::parse_direct_url(R"({"url": "https://a.example/t/short/b.whl"})").url,
            "https://a.example/t/****/b.whl");
  EXPECT_EQ(scanner::parse_direct_url(R"({"url": "file:///t/short/b"})").url, "file:///t/short/b");
}

TEST_F(Secrets, WhateverSurroundsATokenItIsMasked) {
  const std::vector<std::string> pieces{"token", "password", "=",     ":",  "\"", "\\",          "://",
                                        "@",     "/t/",      "?sig=", "--", "a1", " ",           "\n",
                                        "[",     "%",        ",",     "<",  ">",  "-----BEGIN ", std::string(9, '\0')};
  const auto noise = [&] {
    std::string text;
    for (auto count = random() % 12; count > 0; --count) {
      text += pieces[random() % pieces.size()];
    }
    return text;
  };
  for (int round = 0; round < 3000; ++round) {
    const std::string secret = drawn(36);
    const std::string text = noise() + " ghp_" + secret + " " + noise();
    const Suspicion suspicion = round % 2 == 0 ? Suspicion::high : Suspicion::usual;
    EXPECT_FALSE(contains(without_credentials(text, suspicion), secret)) << text;
  }
}

}  // namespace
}  // namespace cswbuild::contents
