#include "ringmux/app/options.h"

#include <gmock/gmock.h>

#include <filesystem>

namespace ringmux::app {
namespace {

Options parse(std::vector<const char*> arguments, const char* program = "ringmux") {
  arguments.insert(arguments.begin(), program);
  return parse_options(static_cast<int>(arguments.size()), arguments.data());
}

TEST(OptionsTest, TakesTwemproxysFlagsInEverySpelling) {
  for (const Options& options :
       {parse({"-d", "-c", "/c", "-o", "/o", "-p", "/p", "-v", "7", "-s", "99", "-a", "::1", "-i",
               "10", "-m", "512"}),
        parse({"-dc/c", "-o/o", "-p/p", "-v3", "-v7", "-s99", "-a::1", "-d"}),
        parse({"--daemonize", "--conf-file=/c", "--output=/o", "--pid-file", "/p", "--verbose=7",
               "--stats-port=99", "--stats-addr=::1", "--stats-interval=1", "--mbuf-size=512"})}) {
    EXPECT_EQ(options.action, Action::kServe);
    EXPECT_TRUE(options.daemonize);
    EXPECT_EQ(options.config_file, "/c");
    EXPECT_EQ(options.log_file, "/o");
    EXPECT_EQ(options.pid_file, "/p");
    EXPECT_EQ(options.verbosity, 7);
    EXPECT_EQ(options.stats_address({}), (config::Address{"::1", 99}));
  }
}

TEST(OptionsTest, RefusesBadFlags) {
  for (const char* flag : {"--bogus", "-vx", "-s0", "-s65536", "-m511", "-ix", "-c", "locate",
                           "--workers=-1", "--admin=nonsense"}) {
    EXPECT_THROW(parse({flag}), std::runtime_error) << flag;
  }
}

TEST(OptionsTest, FlagsChooseTheAction) {
  EXPECT_EQ(parse({"-t", "-d"}).action, Action::kTest);
  EXPECT_EQ(parse({"-V", "-t"}).action, Action::kVersion);
  EXPECT_EQ(parse({"-D"}).action, Action::kDescribeStats);
  EXPECT_EQ(parse({"-?"}).action, Action::kHelp);
  EXPECT_EQ(parse({"convert", "-c", "x"}).action, Action::kConvert);
  EXPECT_THAT(parse({"-h"}).help, testing::HasSubstr("need no tuning"));
}

TEST(OptionsTest, LocateTakesAnyWordForAKey) {
  const Options options = parse({"locate", "-c", "/c", "pool", "a", "convert", "[x,y]", "locate"});
  EXPECT_EQ(options.action, Action::kLocate);
  EXPECT_EQ(options.config_file, "/c");
  EXPECT_EQ(options.pool, "pool");
  EXPECT_THAT(options.keys, testing::ElementsAre("a", "convert", "[x,y]", "locate"));
  EXPECT_THAT(parse({"locate", "pool", "--", "-x"}).keys, testing::ElementsAre("-x"));
}

TEST(OptionsTest, TheStatsPortIsOnByDefaultOnlyForATwemproxyFile) {
  EXPECT_EQ(parse({}).stats_address({}), std::nullopt);
  EXPECT_EQ(parse({}).stats_address({.twemproxy_shape = true}),
            (config::Address{"127.0.0.1", 22222}));
}

TEST(OptionsTest, TheDefaultFileFollowsTheProgramsName) {
  EXPECT_EQ(parse({}).config_file, "/etc/ringmux/ringmux.yml");
  EXPECT_EQ(parse({}, "/usr/sbin/nutcracker").config_file, "/etc/nutcracker/nutcracker.yml");
}

TEST(OptionsTest, RelativePathsBecomeAbsolute) {
  const Options options = parse({"-c", "c", "-o", "o", "-p", "p"});
  EXPECT_EQ(options.config_file, std::filesystem::current_path() / "c");
  EXPECT_EQ(options.log_file, std::filesystem::current_path() / "o");
  EXPECT_EQ(options.pid_file, std::filesystem::current_path() / "p");
}

TEST(OptionsTest, WorkersMayBeANumberOrAuto) {
  EXPECT_EQ(parse({}).workers, std::nullopt);
  EXPECT_EQ(parse({"--workers", "3"}).workers, 3);
  EXPECT_EQ(parse({"--workers", "auto"}).workers, 0);
}

}  // namespace
}  // namespace ringmux::app
