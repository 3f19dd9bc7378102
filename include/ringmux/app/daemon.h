// Running in the background, the way init scripts expect.
#pragma once

#include <string>

namespace ringmux::app {

class Daemon {
 public:
  // Forks, so call it before any thread starts. It returns only in the child. The parent exits
  // with 0 once the child calls detach(), or with 1 if the child ends first.
  Daemon();

  // Lets go of the terminal, which until now could show why a start failed.
  void detach();

 private:
  // Has no owner that would close it early: on failure, the parent must wait until this process
  // has said why and exited.
  int to_parent_ = -1;
};

class PidFile {
 public:
  // Throws if the file cannot be written, but leaves its contents alone: a start that goes on to
  // fail must not hide the proxy that already runs.
  explicit PidFile(std::string path);
  PidFile(const PidFile&) = delete;
  PidFile& operator=(const PidFile&) = delete;
  // Removes the file, unless it names another process.
  ~PidFile();

  void publish() const;

 private:
  std::string path_;
};

}  // namespace ringmux::app
