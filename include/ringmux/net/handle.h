// libuv's close protocol, for the sources of this part alone.
#pragma once

#include <uv.h>

namespace ringmux::net {

template <typename Handle>
uv_handle_t* as_handle(Handle* handle) {
  return reinterpret_cast<uv_handle_t*>(handle);
}

// A handle's memory must outlive its owner, until libuv has finished with it.
template <typename Handle>
void close_and_delete(Handle* handle) {
  as_handle(handle)->data = nullptr;
  uv_close(as_handle(handle),
           [](uv_handle_t* closed) { delete reinterpret_cast<Handle*>(closed); });
}

}  // namespace ringmux::net
