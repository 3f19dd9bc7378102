#include "ringmux/routing/journal.h"

namespace ringmux::routing {

void Journal::set_limit(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  limit_ = bytes;
}

void Journal::add(std::string_view stand_in, std::uint32_t database, std::string_view key) {
  constexpr std::size_t kEntryOverhead = 96;
  const std::lock_guard lock(mutex_);
  empty_ = false;
  if (record_.bytes > limit_) {
    const auto keys = record_.by_stand_in.find(stand_in);
    if (keys == record_.by_stand_in.end() || !keys->second.contains({database, std::string(key)})) {
      record_.incomplete = true;
    }
  } else if (record_.by_stand_in[std::string(stand_in)].emplace(database, key).second) {
    record_.bytes += key.size() + kEntryOverhead;
  }
}

void Journal::mark_incomplete() {
  const std::lock_guard lock(mutex_);
  empty_ = false;
  record_.incomplete = true;
}

Journal::Record Journal::take() {
  const std::lock_guard lock(mutex_);
  empty_ = true;
  return std::exchange(record_, {});
}

void Journal::put_back(const Record& record) {
  if (record.incomplete) mark_incomplete();
  for (const auto& [stand_in, keys] : record.by_stand_in) {
    for (const auto& [database, key] : keys) add(stand_in, database, key);
  }
}

bool Journal::incomplete() const {
  const std::lock_guard lock(mutex_);
  return record_.incomplete;
}

std::size_t Journal::bytes() const {
  const std::lock_guard lock(mutex_);
  return record_.bytes;
}

}  // namespace ringmux::routing
