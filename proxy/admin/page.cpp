#include "ringmux/admin/documents.h"

namespace ringmux::admin {

std::string_view status_page() {
  // page.cmake makes this file from page.html.
  return
#include "page.html.inc"
      ;
}

}  // namespace ringmux::admin
