#include "ringmux/app/daemon.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "ringmux/app/descriptor.h"

namespace ringmux::app {

Daemon::Daemon() {
  Pipe news;
  if (or_throw(fork(), "cannot fork") > 0) {
    news.writer = Descriptor();
    char ready = 0;
    _exit(read(news.reader.get(), &ready, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  to_parent_ = news.writer.release();
  or_throw(setsid(), "cannot start a session");
  or_throw(chdir("/"), "cannot leave the working directory");
}

void Daemon::detach() {
  const Descriptor null = Descriptor::open("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null.get(), stream);
  // Fails only if the parent was killed, and then nobody waits for the news.
  [[maybe_unused]] const auto told = write(to_parent_, "+", 1);
  close(std::exchange(to_parent_, -1));
}

PidFile::PidFile(std::string path) : path_(std::move(path)) {
  Descriptor::open(path_, O_WRONLY | O_CREAT);
}

PidFile::~PidFile() {
  std::string owner;
  std::ifstream(path_) >> owner;
  std::error_code ignored;
  // Init scripts that want no pid file sometimes name /dev/null.
  if (!std::filesystem::is_regular_file(path_, ignored)) return;
  if (owner.empty() || owner == std::to_string(getpid())) unlink(path_.c_str());
}

void PidFile::publish() const {
  const std::string pid = std::to_string(getpid()) + "\n";
  const Descriptor file = Descriptor::open(path_, O_WRONLY | O_CREAT | O_TRUNC);
  or_throw(write(file.get(), pid.data(), pid.size()), "cannot write " + path_);
}

}  // namespace ringmux::app
