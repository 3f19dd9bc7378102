#include "client.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <stdexcept>

namespace ringmux::bench {
namespace {

std::string excerpt(std::string_view bytes) {
  return absl::CHexEscape(std::string(bytes.substr(0, 120)));
}

// Whether `bytes` may stand at `offset` in the exchange's reply.
bool fits(const Exchange& exchange, std::size_t offset, std::string_view bytes) {
  const auto same = [&](std::size_t begin, std::size_t end) {
    begin = std::max(begin, offset);
    end = std::min(end, offset + bytes.size());
    return begin >= end || bytes.substr(begin - offset, end - begin) ==
                               std::string_view(exchange.reply).substr(begin, end - begin);
  };
  return same(0, exchange.free_begin) && same(exchange.free_end, exchange.reply.size());
}

}  // namespace

Client::Client(const Options& options, const Greeting& greeting) : socket_(options) {
  socket_.converse(greeting);
  socket_.stop_blocking();
}

void Client::enqueue(const Exchange& exchange, Clock::time_point start) {
  output_ += exchange.request;
  pending_.push_back({&exchange, start});
}

void Client::flush() {
  written_ += socket_.write(std::string_view(output_).substr(written_));
  if (written_ < output_.size()) return;
  output_.clear();
  written_ = 0;
}

std::size_t Client::receive(std::span<char> scratch, Histogram& latencies) {
  const std::size_t before = pending_.size();
  std::size_t count = 0;
  do {
    count = socket_.read(scratch);
    check({scratch.data(), count}, latencies);
  } while (count == scratch.size());
  return before - pending_.size();
}

void Client::check(std::string_view bytes, Histogram& latencies) {
  const Clock::time_point now = Clock::now();
  while (!bytes.empty()) {
    if (idle()) throw std::runtime_error("a reply to no request: " + excerpt(bytes));
    const auto [exchange, start] = pending_.front();
    const std::string_view piece = bytes.substr(0, exchange->reply.size() - matched_);
    if (!fits(*exchange, matched_, piece)) {
      throw std::runtime_error(
          fmt::format("wrong reply to {}\n  from byte {}, expected {}\n  but got {}",
                      excerpt(exchange->request), matched_,
                      excerpt(exchange->reply.substr(matched_)), excerpt(bytes)));
    }
    bytes.remove_prefix(piece.size());
    matched_ += piece.size();
    if (matched_ < exchange->reply.size()) return;
    latencies.add(now - start);
    pending_.pop_front();
    matched_ = 0;
  }
}

}  // namespace ringmux::bench
