// The folder in which a bundled Redis pool keeps its data.
//
// Its layout is a stored format:
//
//   shard-0/, shard-1/ ...  Redis's own files, one folder per server in the order of `servers`.
//   proxy.lock              flock()ed by the proxy, so that a second one is refused at once.
//   servers.lock            flock()ed, and inherited by the servers. They may still be saving after
//                           their proxy was killed, and the next proxy waits for them.
//   manifest                What the data was written under, as "name: value" lines in this order:
//
//     format: 1
//     persistence: snapshot or log
//     hash: the name that the configuration uses
//     distribution: likewise
//     hash_tag: two C-escaped bytes, or none
//     count: the number of servers
//     servers: name=weight for each, with spaces between
//
// A pool whose manifest would differ is refused: another ring would strand keys, and Redis reads
// only the files of the persistence it is started with.
#pragma once

#include <cstddef>
#include <filesystem>

#include "ringmux/app/descriptor.h"
#include "ringmux/config/config.h"

namespace ringmux::app {

class DataFolder {
 public:
  // Creates or locks the pool's `dir`. Throws if it is in use, or was written for another pool.
  explicit DataFolder(const config::Pool& pool);

  // Throws unless `pool` would find all the data that is here.
  void check(const config::Pool& pool) const;

  [[nodiscard]] std::filesystem::path shard(std::size_t index) const;
  [[nodiscard]] int servers_lock() const { return servers_lock_.get(); }

 private:
  std::filesystem::path path_;
  Descriptor proxy_lock_;
  Descriptor servers_lock_;
};

}  // namespace ringmux::app
