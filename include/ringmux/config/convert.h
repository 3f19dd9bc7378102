// Rewrites a twemproxy file in ringmux's own shape.
#pragma once

#include <string>

namespace ringmux::config {

// The file as YAML with the same placement and behaviour: twemproxy's defaults and every ring name
// are spelled out. It belongs in the same folder, as paths may stay relative. Throws Error as
// `load` does.
std::string convert(const std::string& path);

}  // namespace ringmux::config
