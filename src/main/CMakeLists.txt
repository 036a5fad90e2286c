find_package(CLI11 QUIET)
tokenyard_need(CLI11_FOUND libcli11-dev)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tokenyard ${sources})
target_link_libraries(tokenyard PRIVATE tokenyard_cli CLI11::CLI11)
set_source_files_properties(parser.cpp PROPERTIES
  COMPILE_DEFINITIONS TOKENYARD_VERSION="${PROJECT_VERSION}"
  COMPILE_OPTIONS -O1)
