// Expectations that hold wherever a stream's reads end.
#pragma once

#include <gtest/gtest.h>

#include <random>

#include "transcript.h"

namespace ringmux::protocol {

using Reader = std::function<Transcript(std::string_view, const Cuts&)>;

inline void expect_at_every_split(const Reader& read, std::string_view input,
                                  const Transcript& expected) {
  SCOPED_TRACE(input.substr(0, 200));
  ASSERT_EQ(read(input, every(1, input)), expected) << "byte by byte";
  for (std::size_t cut = 0; cut < input.size(); ++cut) {
    ASSERT_EQ(read(input, {cut}), expected) << "split at " << cut;
  }
}

// Joins random pieces, damages a few bytes, and cuts the result at random.
inline void expect_random_streams_alike(const Reader& read, const Transcript& pieces) {
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    std::string input;
    for (int i = 0; i < 6; ++i) input += pieces[random() % pieces.size()];
    for (auto damage = random() % 4; damage > 0; --damage) {
      char& byte = input[random() % input.size()];
      byte = random() % 2 == 0 ? input[random() % input.size()] : static_cast<char>(random());
    }
    Cuts cuts;
    for (std::size_t at = 0; (at += 1 + random() % 20) < input.size();) cuts.push_back(at);
    ASSERT_EQ(read(input, cuts), read(input, {})) << input;
  }
}

}  // namespace ringmux::protocol
