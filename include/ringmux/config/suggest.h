// What to tell someone who typed a word that the schema does not have.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ringmux::config {

// The name of which `word` is most likely a misspelling, or nothing if none is close.
std::string_view nearest(std::string_view word, std::span<const std::string_view> names);

// Our equivalent if `key` belongs to a fork of twemproxy, else the nearest known key, else all.
std::string advice_for_key(std::string_view key, std::span<const std::string_view> known);

}  // namespace ringmux::config
