find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
tokenyard_need(Python_FOUND python3-dev)
if(NOT Python_FOUND)
  return()
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# tokenyard_runtime_module(NAME SOURCES...)
# A module that finds the libraries of runtime/ in the package's lib/.
function(tokenyard_runtime_module name)
  nanobind_add_module(${name} NB_SUPPRESS_WARNINGS PROTECT_STACK ${ARGN})
  set_target_properties(${name} PROPERTIES INSTALL_RPATH $ORIGIN/lib)
  if(SKBUILD)
    install(TARGETS ${name} DESTINATION tokenyard)
  endif()
endfunction()

add_subdirectory(ep)
add_subdirectory(moe)
add_subdirectory(fourier)
if(NOT TOKENYARD_COMMAND)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS PROTECT_STACK ${sources})
target_link_libraries(_core PRIVATE tokenyard_cli)
target_compile_definitions(_core PRIVATE TOKENYARD_VERSION="${PROJECT_VERSION}")

# The functions' keywords come from the commands' flags, so their stubs are made from the module.
file(GLOB modules CONFIGURE_DEPENDS tokenyard/*.py)
set(stubs ${CMAKE_CURRENT_BINARY_DIR}/_commands.pyi)
set(write_stubs ${PROJECT_SOURCE_DIR}/tools/write_stubs.py)
add_custom_command(OUTPUT ${stubs}
  COMMAND ${Python_EXECUTABLE} -B ${write_stubs} $<TARGET_FILE:_core> ${stubs}
  DEPENDS _core ${modules} ${write_stubs}
  VERBATIM)
add_custom_target(stubs ALL DEPENDS ${stubs})

if(SKBUILD)
  install(TARGETS _core DESTINATION tokenyard)
  install(FILES ${stubs} DESTINATION tokenyard)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION tokenyard)
  install(TARGETS tokenyard DESTINATION ${SKBUILD_SCRIPTS_DIR})
  if(TOKENYARD_BUNDLE)
    include(${PROJECT_SOURCE_DIR}/cmake/bundle.cmake)
  endif()
endif()
