// A private temporary folder for the Unix sockets of bundled servers.
#pragma once

#include <filesystem>
#include <string>

#include "ringmux/app/descriptor.h"

namespace ringmux::app {

// Its owner keeps it locked. A proxy that is killed cannot remove its folder, so each new one
// removes those that it finds unlocked.
class SocketFolder {
 public:
  SocketFolder();
  ~SocketFolder();

  // A path that was never handed out before, and is short enough for a socket.
  std::string new_socket() { return path_ / (std::to_string(sockets_++) + ".sock"); }

 private:
  std::filesystem::path path_;
  Descriptor lock_;
  unsigned sockets_ = 0;
};

}  // namespace ringmux::app
