#include <map>
#include <random>

#include "account.h"
#include "cli/command_line/completion.h"
#include "cli/command_line/help.h"
#include "cli/command_line/man_page.h"
#include "cli/command_line/released_hook.h"

namespace cswbuild::cli {
namespace {

using Parser = Account;
using ValuesByName = std::map<std::string_view, Words>;

ValuesByName values_in(const Words& words) {
  ValuesByName values;
  for (const Assignment& flag : parse_arguments(words).flags) {
    values[flag.option->name] = flag.values;
  }
  return values;
}

template <class Item>
Item drawn_from(const std::vector<Item>& items, std::mt19937& random) {
  return items[random() % items.size()];
}

std::vector<Words> spellings_of(const Option& option, const std::string& value) {
  const std::string letter{'-', option.short_flag};
  std::vector<Words> spellings{{option.flag() + "=" + value}};
  if (option.kind == Option::Kind::boolean) {
    const bool is_on = value == "true";
    spellings.push_back({is_on ? option.flag() : option.opposite_flag()});
    spellings.push_back({option.opposite_flag() + (is_on ? "=no" : "=1")});
    if (is_on && option.short_flag != '\0') {
      spellings.push_back({letter});
    }
    return spellings;
  }
  spellings.push_back({option.flag(), value});
  if (option.short_flag != '\0') {
    spellings.insert(spellings.end(), {Words{letter, value}, Words{letter + value}});
  }
  return spellings;
}

/// Draws a few options of `command` and returns their words. `meant` gets the values that they should come to.
Words draw_options(const Subcommand& command, std::mt19937& random, ValuesByName& meant) {
  Words words;
  for (int tries = 0; tries < 6; ++tries) {
    const Option& option = all_options()[random() % all_options().size()];
    if (!command.takes(option)) {
      continue;
    }
    const std::string value = drawn_from(option.kind == Option::Kind::boolean
                                             ? Words{"true", "false"}
                                             : Words{"a", "a=b", "[a,b]", "{}", "exec", "help", "-1", "\xff _"},
                                         random);
    const Words spelling = drawn_from(spellings_of(option, value), random);
    words.insert(words.end(), spelling.begin(), spelling.end());
    if (option.kind != Option::Kind::list) {
      meant.erase(option.name);
    }
    meant[option.name].push_back(value);
  }
  return words;
}

Words joined_words(const std::vector<Words>& parts) {
  Words all;
  for (const Words& part : parts) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

TEST_F(Parser, EverySpellingAndOrderMeansWhatWasMeant) {
  std::mt19937 random(24);
  for (int round = 0; round < 2000; ++round) {
    const Subcommand& command = all_commands()[random() % all_commands().size()];
    ValuesByName meant;
    const Words before = draw_options(command, random, meant);
    const Words after = draw_options(command, random, meant);
    const bool has_separator = random() % 2 == 0;
    Words operands(command.least_operands);
    for (std::string& operand : operands) {
      operand = drawn_from(has_separator ? Words{"", "--", "--help", "-v"} : Words{"a", "help", "exec", "a=b"}, random);
    }
    const Words words =
        joined_words({before, {std::string(command.name)}, after, has_separator ? Words{"--"} : Words{}, operands});
    SCOPED_TRACE(testing::PrintToString(words));

    const Arguments arguments = parse_arguments(words);
    ASSERT_EQ(arguments.command, &command);
    ASSERT_EQ(arguments.operands, operands);
    ASSERT_EQ(arguments.option_words, joined_words({before, after}));
    ASSERT_EQ(values_in(words), meant);
  }
}

TEST_F(Parser, AnyWordsAreTakenOrRefusedAsUsage) {
  const Words pieces{"",       "-",     "--",     "---",          "-=",   "--=",    "-v", "-qj",  "-vx",  "--tag",
                     "--tag=", "--no-", "--json", "--alloc_node", "True", "launch", "a",  "exec", "help", "pre-step"};
  std::mt19937 random(24);
  int taken = 0;
  for (int round = 0; round < 3000; ++round) {
    Words words(random() % 5);
    std::ranges::generate(words, [&] { return drawn_from(pieces, random); });
    try {
      taken += parse_arguments(words).command != nullptr ? 1 : 0;
    } catch (const Error& error) {
      ASSERT_EQ(error.failure(), Failure::usage) << testing::PrintToString(words);
      ASSERT_NE(error.hint(), "") << testing::PrintToString(words);
    }
  }
  EXPECT_GT(taken, 500);
  EXPECT_LT(taken, 2500);
}

TEST_F(Parser, JoinsShortOptionsAndTakesTheHabitsOfCsrunCpu) {
  EXPECT_EQ(values_in({"-vqj", "4"}), (ValuesByName{{"verbose", {"true"}}, {"quiet", {"true"}}, {"jobs", {"4"}}}));
  const Words words{"exec", "--alloc_node", "False", "--mount_dirs=/a_b", "python", "--mount_dirs", "--", "-h"};
  EXPECT_EQ(values_in(words), (ValuesByName{{"alloc-node", {"False"}}, {"mount-dirs", {"/a_b"}}}));
  EXPECT_EQ(parse_arguments(words).operands, (Words{"python", "--mount_dirs", "--", "-h"}));
}

TEST_F(Parser, OffersThePreStepToNobody) {
  EXPECT_EQ(parse_arguments({"pre-step", "--", "python", "{}"}).command, &pre_step_command());
  for (const std::string& text : {overview_help(), man_page(), completion_script({})}) {
    EXPECT_THAT(text, testing::Not(testing::HasSubstr(std::string(pre_step_command().summary))));
  }
  EXPECT_THAT(complaint_of([] { parse_arguments({"prestep"}); }), testing::HasSubstr("lists the commands"));
}

TEST_F(Parser, TranslatesTheCallOfAReleasedHookAndNoOther) {
  const Arguments launch = parse_arguments({"launch", "--venv", "v", "--json", "--", "python"});
  EXPECT_EQ(translate_released_hook_call(launch).command->name, "launch");
  set("CSWBUILD_REQUEST", "{}");
  EXPECT_EQ(translate_released_hook_call(launch).command, &pre_step_command());
  EXPECT_EQ(translate_released_hook_call(launch).operands, (Words{"python", "{}"}));
  EXPECT_EQ(translate_released_hook_call(parse_arguments({"scan"})).command->name, "scan");
}

}  // namespace
}  // namespace cswbuild::cli
