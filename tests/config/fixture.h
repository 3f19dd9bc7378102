// Loads configurations that a test gives as text.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "ringmux/config/load.h"

namespace ringmux::config {

class ConfigFile : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ + "/" + name; }

  std::string write(const std::string& text, const std::string& name = "test.yml") {
    std::ofstream(path(name), std::ios::binary) << text;
    return path(name);
  }

  Config load_text(const std::string& text) { return load(write(text)); }

  // The error's message from the line number on, or nothing if the text loads.
  std::string error_of(const std::string& text) {
    try {
      load_text(text);
      return "";
    } catch (const Error& error) {
      const std::string message = error.what();
      const std::string file = path("test.yml:");
      EXPECT_THAT(message, testing::StartsWith(file));
      return message.substr(file.size());
    }
  }

  // A file in ringmux's shape with one pool, `p`, that has these keys beside `listen`.
  static std::string with_keys(const std::string& keys) {
    return "pools: {p: {listen: 127.0.0.1:7000, " + keys + "}}";
  }

  Pool pool_with(const std::string& keys) { return load_text(with_keys(keys)).pools.at(0); }

 private:
  std::string folder_ = testing::TempDir() + "ringmux-config-XXXXXX";
};

}  // namespace ringmux::config
