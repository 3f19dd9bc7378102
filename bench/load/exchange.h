// A request with the one reply it may get. Knowing every reply in advance makes checking it a
// comparison of bytes, which keeps the generator far lighter than what it measures.
#pragma once

#include <cstddef>
#include <string>

namespace ringmux::bench {

struct Exchange {
  std::string request;
  std::string reply;
  // The bytes of the reply that the server chooses, such as a CAS token.
  std::size_t free_begin = 0;
  std::size_t free_end = 0;
};

// A set-up request whose reply is known only by how it ends.
struct Greeting {
  std::string request;
  std::string ending;
};

}  // namespace ringmux::bench
