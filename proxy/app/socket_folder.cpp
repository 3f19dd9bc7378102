#include "ringmux/app/socket_folder.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <cstdlib>

namespace ringmux::app {
namespace {

constexpr std::string_view kSocketFolderPrefix = "ringmux-sockets.";
// A socket's whole path has room for 107 bytes.
constexpr std::size_t kLongestTemporaryPath = 64;

std::filesystem::path short_temporary_path() {
  const auto path = std::filesystem::absolute(std::filesystem::temp_directory_path());
  return path.native().size() <= kLongestTemporaryPath ? path : "/tmp";
}

// Holds no descriptor unless the folder is this user's, still exists, and was not locked.
Descriptor claim_folder(const std::filesystem::path& path) {
  Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  const bool claimed = flock(folder.get(), LOCK_EX | LOCK_NB) == 0 &&
                       lstat(path.c_str(), &status) == 0 && status.st_uid == geteuid();
  return claimed ? std::move(folder) : Descriptor();
}

void remove_abandoned_folders(const std::filesystem::path& parent) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(parent, ignored)) {
    if (!entry.path().filename().native().starts_with(kSocketFolderPrefix)) continue;
    const Descriptor lock = claim_folder(entry);
    if (lock.get() >= 0) std::filesystem::remove_all(entry, ignored);
  }
}

}  // namespace

SocketFolder::SocketFolder() {
  const std::filesystem::path parent = short_temporary_path();
  remove_abandoned_folders(parent);
  // Until the new folder is locked, another starting proxy may take it for an abandoned one.
  for (int attempt = 0; attempt < 5; ++attempt) {
    std::string name = (parent / kSocketFolderPrefix).native() + "XXXXXX";
    if (mkdtemp(name.data()) == nullptr) break;
    path_ = name;
    lock_ = claim_folder(path_);
    if (lock_.get() >= 0) return;
  }
  throw std::system_error(errno, std::generic_category(),
                          "cannot create a folder for sockets in " + parent.native());
}

SocketFolder::~SocketFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace ringmux::app
