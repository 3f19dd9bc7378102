// What to send, where, and how hard. The command line in main.cpp explains each field.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <string>

namespace ringmux::bench {

struct Options {
  std::uint16_t port = 0;
  bool tls = false;
  pid_t watch = 0;

  std::string dialect = "resp2";
  std::string shape = "get";
  std::size_t size = 100;
  std::size_t width = 1;
  double writes = 0.1;
  double misses = 0;

  std::size_t connections = 50;
  std::size_t depth = 1;
  double rate = 0;
  bool reconnect = false;
  double warmup = 0.2;
  double seconds = 1;
};

}  // namespace ringmux::bench
