# What `cmake --install` installs, and the .deb that `cpack` makes of it.
include(GNUInstallDirs)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
install(TARGETS ringmux)
install(FILES packaging/ringmux.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES packaging/ringmux.service DESTINATION lib/systemd/system)
install(DIRECTORY conf/ DESTINATION ${CMAKE_INSTALL_DATADIR}/ringmux PATTERN *_test.yml EXCLUDE)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md TYPE DOC OPTIONAL)
# Only the package writes to /etc: dpkg keeps an edited file, where an install would overwrite it.
install(FILES conf/ringmux.yml DESTINATION /etc/ringmux COMPONENT settings EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The ringmux developers")
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Spreads keys over many Redis or memcached servers, which clients see as one.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The unit reloads with procps's kill. Only bundled pools need the servers.
set(CPACK_DEBIAN_PACKAGE_DEPENDS procps)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "memcached, redis-server")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/conffiles
                                       ${CMAKE_CURRENT_LIST_DIR}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
