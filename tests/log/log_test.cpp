#include "ringmux/log/log.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "ringmux/log/rate_limit.h"

namespace ringmux::log {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

std::vector<std::string> lines_of(const std::string& path) {
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

class LogTest : public testing::Test {
 protected:
  void TearDown() override {
    close();
    std::filesystem::remove(path);
    std::filesystem::remove(rotated);
  }
  std::vector<std::string> written() {
    close();
    return lines_of(path);
  }

  const std::string path = fmt::format("{}ringmux-{}.log", testing::TempDir(), getpid());
  const std::string rotated = path + ".1";
};

TEST_F(LogTest, GoesToStandardErrorUntilOpened) {
  testing::internal::CaptureStderr();
  error("early {}", 1);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), EndsWith("error: early 1\n"));
}

TEST_F(LogTest, VerbosityChoosesWhatShows) {
  open(path, kDefaultVerbosity);
  info("shown");
  debug("hidden");
  change_verbosity(1);
  debug("detail");
  change_verbosity(-20);
  warning("hidden");
  error("grave");
  EXPECT_THAT(written(), ElementsAre(EndsWith("info: shown"), EndsWith("now 6"), EndsWith("detail"),
                                     EndsWith("now 0"), EndsWith("error: grave")));
}

TEST_F(LogTest, AMessageStaysOnOneBoundedLine) {
  open(path, kDefaultVerbosity);
  info("key {}", std::string("a\r\n\x1b\0{}é", 9));
  info("key {}", std::string(1 << 20, 'x'));
  const auto lines = written();
  ASSERT_THAT(lines, ElementsAre(EndsWith(R"(key a\x0d\x0a\x1b\x00{}é)"), EndsWith("x...")));
  EXPECT_LT(lines[1].size(), 4096);
}

TEST_F(LogTest, AFloodIsCountedAndSilencesNoOtherMessage) {
  open(path, kDefaultVerbosity);
  {
    std::vector<std::jthread> threads(4);
    for (auto& thread : threads) {
      thread = std::jthread([] {
        for (int i = 0; i < 1000; ++i) warning("flood {}", i);
      });
    }
  }
  info("other");
  const auto lines = written();
  EXPECT_LT(lines.size(), 2 * RateLimit::kBurst);
  EXPECT_THAT(lines, Contains(EndsWith("other")));
  EXPECT_THAT(lines, Contains(HasSubstr("messages like \"flood {}\"")));
}

TEST_F(LogTest, ReopeningFollowsARotation) {
  open(path, kDefaultVerbosity);
  std::filesystem::rename(path, rotated);
  reopen();
  info("after");
  EXPECT_THAT(written(), ElementsAre(EndsWith("after")));
}

TEST_F(LogTest, StalledOutputDoesNotBlockTheCaller) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const int idle_reader = ::open(path.c_str(), O_RDONLY | O_NONBLOCK);
  open(path, kDefaultVerbosity);
  for (int i = 0; i < 5000; ++i) write(Level::kInfo, std::to_string(i) + std::string(500, 'x'), {});
  info("last");

  std::vector<std::string> lines;
  std::thread reader([&] { lines = lines_of(path); });
  close();
  reader.join();
  ::close(idle_reader);
  EXPECT_LT(lines.size(), 5000);
  EXPECT_THAT(lines, Contains(EndsWith("last")));
}

TEST_F(LogTest, AFileThatCannotBeOpenedIsAnError) {
  EXPECT_THROW(open(testing::TempDir(), kDefaultVerbosity), std::exception);
}

TEST(RateLimitTest, AllowsABurstThenOnePerInterval) {
  RateLimit limit;
  const auto start = RateLimit::Clock::now();
  for (int i = 0; i < RateLimit::kBurst; ++i) ASSERT_TRUE(limit.allow(start));
  EXPECT_FALSE(limit.allow(start));
  EXPECT_TRUE(limit.allow(start + RateLimit::kInterval));
  EXPECT_FALSE(limit.allow(start + RateLimit::kInterval));
  EXPECT_EQ(limit.take_refused(), 2);
  EXPECT_EQ(limit.take_refused(), 0);
}

}  // namespace
}  // namespace ringmux::log
