// JSON as the admin ports write it: fields in the order given, and always valid UTF-8.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace ringmux::admin {

using Json = nlohmann::ordered_json;

inline std::string json_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace ringmux::admin
