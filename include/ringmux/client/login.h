// Checks a client's name and password.
#pragma once

#include <span>
#include <string_view>

#include "ringmux/config/config.h"

namespace ringmux::client {

// Null if no user matches. The time taken does not tell how near a guess was.
const config::User* authenticate(std::span<const config::User> users, std::string_view name,
                                 std::string_view password);

}  // namespace ringmux::client
