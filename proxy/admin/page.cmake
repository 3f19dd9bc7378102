# Embeds the status page: page.cpp includes it as a raw string literal.
set(page "${CMAKE_CURRENT_LIST_DIR}/page.html")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${page}")
file(READ "${page}" page_html)
file(CONFIGURE OUTPUT generated/page.html.inc CONTENT "R\"page(@page_html@)page\"\n" @ONLY)
target_include_directories(admin_part PRIVATE "${PROJECT_BINARY_DIR}/generated")
target_link_libraries(admin_part PUBLIC civetweb::civetweb)
