// Decides when a loop should pause between turns, so that its next reads and writes are larger.
#pragma once

#include <cstdint>

namespace ringmux::net {

class Pacer {
 public:
  // Clients that await a reply. With few, a pause would be felt, so there is none.
  void add_waiting(int change) { waiting_ += change; }
  // A read that stopped short of a whole message, or was large: waiting would gain nothing.
  void note_bulk() { bulk_ = true; }
  void note_read() { ++reads_; }

  void end_turn();

 private:
  int waiting_ = 0;
  int reads_ = 0;
  bool bulk_ = false;
};

}  // namespace ringmux::net
