#include "ringmux/app/daemon.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace ringmux::app {
namespace {

TEST(DaemonTest, TheParentSucceedsOnlyIfTheChildBecomesReady) {
  const auto start = [](bool ready) {
    Daemon daemon;
    if (ready) daemon.detach();
    _exit(42);
  };
  EXPECT_EXIT(start(true), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(start(false), testing::ExitedWithCode(1), "");
}

class PidFileTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path); }
  [[nodiscard]] pid_t stored() const {
    pid_t pid = 0;
    std::ifstream(path) >> pid;
    return pid;
  }

  const std::string path = testing::TempDir() + std::to_string(getpid()) + ".pid";
};

TEST_F(PidFileTest, NamesTheProcessUntilItEnds) {
  {
    const PidFile file(path);
    file.publish();
    EXPECT_EQ(stored(), getpid());
  }
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST_F(PidFileTest, AFailedStartLeavesAnotherProxysFileAlone) {
  std::ofstream(path) << getppid();
  { const PidFile file(path); }
  EXPECT_EQ(stored(), getppid());
}

TEST_F(PidFileTest, AnUnwritablePathFailsBeforeTheProxyStarts) {
  EXPECT_THROW(PidFile(path + "/missing/pid"), std::system_error);
}

}  // namespace
}  // namespace ringmux::app
