// Decides whether one server is up, for the whole process, and learns what it is.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "ringmux/backend/contact.h"

namespace ringmux::backend {

// Empty or 0 where the server would not say.
struct ServerFacts {
  std::string version;
  std::uint32_t databases = 0;
  std::size_t longest_value = 0;
  bool valkey_9 = false;  // Or later. Its `version` is that of the Redis it came from.
  bool operator==(const ServerFacts&) const = default;
};

struct Replication {
  bool primary = false;
  bool in_sync = false;
  std::string id;  // The same on a primary and its replicas.
  bool operator==(const Replication&) const = default;
};

class Probe {
 public:
  Probe(net::Loop& loop, Endpoint endpoint, std::function<void()> on_change);

  void configure(const Access& access, bool watch_replication);
  // A worker's link failed. Only the probe's own check takes the server down.
  void suspect(const Failure& failure);

  [[nodiscard]] bool has_verdict() const { return has_verdict_; }
  [[nodiscard]] bool is_up() const { return has_verdict_ && !down_; }
  [[nodiscard]] const std::optional<Failure>& down() const { return down_; }
  [[nodiscard]] std::uint32_t failures() const { return failures_; }
  [[nodiscard]] net::Micros up_since() const { return up_since_; }
  [[nodiscard]] const ServerFacts& facts() const { return facts_; }
  [[nodiscard]] const Replication& replication() const { return replication_; }
  Contact& contact() { return contact_; }

 private:
  void check_soon();
  void check();
  void ask_facts();
  void ask_replication();
  void on_pong(std::string_view reply, const Failure* failure);
  void on_deadline();
  void mark_down(const Failure& failure);

  net::Loop& loop_;
  std::function<void()> on_change_;
  net::Timer next_check_;
  net::Timer deadline_;
  Contact contact_;
  ServerFacts facts_;
  Replication replication_;
  std::optional<Failure> down_;
  std::optional<std::uint32_t> facts_generation_;
  std::uint32_t failures_ = 0;
  net::Micros up_since_ = 0;
  bool watch_replication_ = false;
  bool has_verdict_ = false;
  bool checking_ = false;
  bool changed_ = false;
  bool retried_ = false;
};

}  // namespace ringmux::backend
