#include "ringmux/app/data_folder.h"

#include <absl/strings/escaping.h>
#include <sys/file.h>

#include <chrono>
#include <fstream>
#include <thread>

#include "ringmux/log/log.h"

namespace ringmux::app {
namespace {

constexpr std::chrono::seconds kLongestSave{60};

// In the order of their enums. These spellings are part of the stored format.
constexpr std::array kStoredPersistences{"none", "snapshot", "log"};
constexpr std::array kStoredDistributions{"ketama", "modula", "random"};
constexpr std::array kStoredHashes{"xxh3",   "one_at_a_time", "md5",      "crc16",   "crc32",
                                   "crc32a", "fnv1_64",       "fnv1a_64", "fnv1_32", "fnv1a_32",
                                   "hsieh",  "murmur",        "jenkins"};

std::string spelling(const auto& names, auto value) {
  return names.at(static_cast<std::size_t>(value));
}

std::vector<std::string> manifest_lines(const config::Pool& pool) {
  std::string servers = "servers:";
  for (const config::Server& server : pool.servers) {
    servers += fmt::format(" {}={}", absl::CEscape(server.name), server.weight);
  }
  return {"format: 1",
          "persistence: " + spelling(kStoredPersistences, pool.bundled->persistence),
          "hash: " + spelling(kStoredHashes, pool.hash),
          "distribution: " + spelling(kStoredDistributions, pool.distribution),
          "hash_tag: " + (pool.hash_tag.empty() ? "none" : absl::CEscape(pool.hash_tag)),
          fmt::format("count: {}", pool.servers.size()),
          servers};
}

// After a power cut the manifest is either whole or absent.
void write_manifest(const std::filesystem::path& folder, const config::Pool& pool) {
  std::string text;
  for (const std::string& line : manifest_lines(pool)) text += line + '\n';
  const std::string draft = folder / "manifest.new";
  const Descriptor file = Descriptor::open(draft, O_WRONLY | O_CREAT | O_TRUNC);
  or_throw(dprintf(file.get(), "%s", text.c_str()), "cannot write " + draft);
  or_throw(fsync(file.get()), "cannot write " + draft);
  std::filesystem::rename(draft, folder / "manifest");
  fsync(Descriptor::open(folder, O_RDONLY).get());
}

bool try_lock_file(const Descriptor& file) {
  const int result = flock(file.get(), LOCK_EX | LOCK_NB);
  if (result < 0 && errno == EWOULDBLOCK) return false;
  return or_throw(result, "cannot lock the data folder") == 0;
}

void await_earlier_servers(const Descriptor& lock, const std::string& folder) {
  if (try_lock_file(lock)) return;
  log::info("waiting for the servers of an earlier ringmux to finish saving in {}", folder);
  const auto deadline = std::chrono::steady_clock::now() + kLongestSave;
  while (!try_lock_file(lock)) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error("the servers of an earlier ringmux are still writing to " + folder);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace

DataFolder::DataFolder(const config::Pool& pool) : path_(pool.bundled->dir) {
  namespace fs = std::filesystem;
  fs::create_directories(path_);
  proxy_lock_ = Descriptor::open(path_ / "proxy.lock", O_RDWR | O_CREAT);
  if (!try_lock_file(proxy_lock_)) {
    throw std::runtime_error(path_.native() + " is in use by another ringmux or another pool");
  }
  servers_lock_ = Descriptor::open(path_ / "servers.lock", O_RDWR | O_CREAT);
  await_earlier_servers(servers_lock_, path_);

  if (!fs::exists(path_ / "manifest")) {
    if (fs::exists(shard(0))) {
      throw std::runtime_error(path_.native() + " has data but no manifest of where its keys are");
    }
    write_manifest(path_, pool);
  }
  check(pool);
  for (std::size_t index = 0; index < pool.servers.size(); ++index) {
    if (fs::create_directory(shard(index))) fs::permissions(shard(index), fs::perms::owner_all);
  }
}

void DataFolder::check(const config::Pool& pool) const {
  std::ifstream manifest(path_ / "manifest");
  for (const std::string& wanted : manifest_lines(pool)) {
    std::string stored;
    std::getline(manifest, stored);
    if (stored == wanted) continue;
    throw std::runtime_error(
        fmt::format("the data in {} was written with '{}', and '{}' would strand its keys; "
                    "go back to that setting, or name an empty 'dir'",
                    path_.native(), stored, wanted));
  }
}

std::filesystem::path DataFolder::shard(std::size_t index) const {
  return path_ / fmt::format("shard-{}", index);
}

}  // namespace ringmux::app
