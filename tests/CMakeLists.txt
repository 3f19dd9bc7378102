find_package(GTest REQUIRED)

# Each folder that holds *_test.cpp files is one program, linked to the part of the same name.
foreach(part log config metrics ring net protocol backend routing client admin app)
  file(GLOB sources CONFIGURE_DEPENDS ${part}/*_test.cpp)
  if(sources)
    add_executable(${part}_test ${sources})
    target_link_libraries(${part}_test PRIVATE ${part}_part GTest::gmock_main)
    target_compile_definitions(${part}_test PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    target_compile_options(${part}_test PRIVATE -O0 -fno-lto)
    add_test(NAME ${part} COMMAND ${part}_test)
  endif()
endforeach()
add_subdirectory(fuzz)
