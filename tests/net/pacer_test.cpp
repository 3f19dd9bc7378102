#include "ringmux/net/pacer.h"

#include <gtest/gtest.h>

namespace ringmux::net {
namespace {

// Steady traffic: each turn answers one batch of every client. Times are in microseconds.
struct Traffic {
  std::uint64_t clients = 50;
  std::uint64_t depth = 1;
  std::uint64_t wait = 500;
  std::uint64_t work = 150;
  std::uint64_t turns = 100;
};

class PacerTest : public testing::Test {
 protected:
  // Returns the last turn's pause.
  std::int64_t pause_after(const Traffic& traffic) {
    std::int64_t pause = 0;
    for (std::uint64_t turn = 0; turn < traffic.turns; ++turn) {
      pacer_.note_read(now_);
      for (std::uint64_t i = 1; i <= traffic.clients * traffic.depth; ++i) {
        pacer_.note_wait(traffic.wait, i % traffic.depth == 0);
      }
      pause = pacer_.end_turn(now_ + traffic.work).count();
      now_ += traffic.wait;
    }
    return pause;
  }

  Pacer pacer_;
  std::uint64_t now_ = 1'000'000;
};

TEST_F(PacerTest, ACrowdSpacesTurnsByHalfItsWait) { EXPECT_EQ(pause_after({}), 100); }

TEST_F(PacerTest, TheSpacingIsBoundedHoweverSlowTheServersAre) {
  EXPECT_EQ(pause_after({.wait = 1500, .work = 350}), 150);
}

TEST_F(PacerTest, ALongTurnShortensThePauseAndThenEndsIt) {
  EXPECT_EQ(pause_after({.work = 200}), 50);
  EXPECT_EQ(pause_after({.work = 230}), 0);
  EXPECT_EQ(pause_after({.work = 400}), 0);
}

TEST_F(PacerTest, FewClientsNeverPause) {
  EXPECT_EQ(pause_after({.clients = 7}), 0);
  EXPECT_EQ(pause_after({.clients = 1, .depth = 128}), 0);
}

TEST_F(PacerTest, AMostlyIdleLoopDoesNotPauseForDistantServers) {
  EXPECT_EQ(pause_after({.work = 50}), 0);
  EXPECT_FALSE(pacer_.is_batching());
}

TEST_F(PacerTest, ABriefCrowdDoesNotPause) { EXPECT_EQ(pause_after({.turns = 12}), 0); }

TEST_F(PacerTest, PausingStopsWhenTheCrowdHasGone) {
  ASSERT_GT(pause_after({}), 0);
  EXPECT_EQ(pause_after({.clients = 1, .turns = 20}), 0);
}

}  // namespace
}  // namespace ringmux::net
