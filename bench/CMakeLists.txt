add_executable(ringmux-load load/client.cpp load/dialect.cpp load/main.cpp load/runner.cpp
               load/socket.cpp load/workload.cpp)
target_link_libraries(ringmux-load PRIVATE absl::strings CLI11::CLI11 fmt::fmt OpenSSL::SSL)
