// The keys written while a shard is out. Its copies of them are stale, and after it rejoins so are
// those of the stand-ins.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace ringmux::routing {

// Workers write it, and the control thread takes it.
class Journal {
 public:
  using Key = std::pair<std::uint32_t, std::string>;  // With its database.

  struct Record {
    std::map<std::string, std::set<Key>, std::less<>> by_stand_in;  // "" where there is none.
    std::size_t bytes = 0;
    bool incomplete = false;  // Writes are missing, so nothing on the shard can be trusted.
  };

  void set_limit(std::size_t bytes);
  void add(std::string_view stand_in, std::uint32_t database, std::string_view key);
  void mark_incomplete();
  Record take();
  void put_back(const Record& record);

  [[nodiscard]] bool empty() const { return empty_; }
  [[nodiscard]] bool incomplete() const;
  [[nodiscard]] std::size_t bytes() const;

 private:
  mutable std::mutex mutex_;
  Record record_;
  std::atomic<bool> empty_ = true;  // Mirrors the record, so that requests can ask without a lock.
  std::size_t limit_ = 0;
};

}  // namespace ringmux::routing
