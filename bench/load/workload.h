// The shapes of traffic. Each builds all its requests before the clock starts.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "exchange.h"
#include "options.h"

namespace ringmux::bench {

struct Workload {
  std::vector<Exchange> fill;   // Sent once, to store what `cycle` reads.
  std::vector<Exchange> cycle;  // Sent round and round, each by whichever client is next.
  // Set when the cycle depends on the fill, and so has to be learnt from the server after it.
  std::vector<Exchange> (*learn)(const Options&) = nullptr;

  // Each subscriber must receive `message` once for every request of the cycle.
  std::size_t subscribers = 0;
  Greeting subscription;
  Exchange message;
};

const std::map<std::string, Workload (*)(const Options&)>& shapes();

}  // namespace ringmux::bench
