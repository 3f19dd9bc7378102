// One redis-server or memcached process of a bundled pool.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "ringmux/app/child.h"
#include "ringmux/app/data_folder.h"
#include "ringmux/config/config.h"

namespace ringmux::app {

class BundledServer {
 public:
  // Starts `pool.servers[index]`. `data` is null unless the pool keeps its data.
  BundledServer(const config::Pool& pool, std::size_t index, std::string socket,
                std::shared_ptr<DataFolder> data);

  // Waits until it answers, however long its data takes to load. Throws if it ends instead.
  void await_ready() const;
  // Applies a new limit to the running server, which keeps as much of its data as fits.
  void set_memory(std::size_t memory);
  void stop() { child_.stop(); }

  [[nodiscard]] const std::string& socket() const { return socket_; }
  [[nodiscard]] const config::Bundled& settings() const { return settings_; }
  [[nodiscard]] const std::shared_ptr<DataFolder>& data() const { return data_; }

 private:
  [[nodiscard]] std::vector<std::string> redis_arguments() const;
  [[nodiscard]] std::vector<std::string> memcached_arguments() const;
  [[nodiscard]] Child::Command command() const;

  std::string label_;
  bool redis_;
  config::Bundled settings_;
  std::size_t index_;
  std::string socket_;
  std::shared_ptr<DataFolder> data_;
  Child child_;  // Last, so that the folder stays locked until the process is gone.
};

// Sends one line to a server's Unix socket. Returns the start of its reply, or "" if there is none.
std::string ask_server(const std::string& socket, const std::string& line);

}  // namespace ringmux::app
