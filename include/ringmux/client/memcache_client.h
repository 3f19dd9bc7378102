// A memcached client, in the text and meta dialects or the binary one, as its first byte decides.
#pragma once

#include <bitset>
#include <memory>

#include "ringmux/client/client.h"
#include "ringmux/protocol/memcache/binary.h"
#include "ringmux/protocol/memcache/request.h"

namespace ringmux::client {

class MemcacheClient final : public Client {
 public:
  MemcacheClient(Roster& roster, Arrival arrival)
      : Client(roster, std::move(arrival), protocol::Dialect::kText) {}

 private:
  using Request = protocol::memcache::Request;
  using Status = protocol::memcache::Status;

  // By hash, the keys of the requests in flight.
  struct KeysInFlight {
    std::bitset<512> read;
    std::bitset<512> written;
  };

  std::size_t dispatch(std::string_view data) override;
  void on_reply(std::uint32_t slot, std::string_view reply) override;
  void on_failure(std::uint32_t slot, const backend::Failure& failure) override;

  // Returns false if the request must wait for those before it.
  bool handle(const Request& request);
  void log_in_with(const Request& request);
  void turn_down(const Request& request);
  bool is_clear_of_earlier(const Request& request);
  void forward(const Request& request);
  Receiver* adding_key(const Request& request, std::uint32_t slot);
  void note_miss_reply(const Request& request, std::uint32_t slot);
  void complete_packet(std::uint32_t slot, std::string_view reply);
  void flush_servers(const Request& request);
  void gather_stats(const Request& request);
  void answer_locally(const Request& request);

  // Replies with `line` or with `status` and `value`, as the dialect has it.
  void answer(const Request& request, std::string_view line, Status status,
              std::string_view value = {});
  void refuse(const Request& request, metrics::Reason reason, Status status, std::string_view why);
  [[nodiscard]] bool is_binary() const { return lane.dialect == protocol::Dialect::kBinary; }

  protocol::memcache::TextFramer framer_;
  std::size_t discard_ = 0;
  std::unique_ptr<KeysInFlight> in_flight_;
  bool started_ = false;
};

}  // namespace ringmux::client
