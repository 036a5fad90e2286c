tokenyard_library(policy PUBLIC tokenyard_metrics tokenyard_sandbox)
target_include_directories(tokenyard_policy PUBLIC ${PROJECT_SOURCE_DIR}/include)
tokenyard_embed(tokenyard_policy interface_headers ${PROJECT_SOURCE_DIR}/include/tokenyard/policy.h)
tokenyard_embed(tokenyard_policy policy_sources ${PROJECT_SOURCE_DIR}/policies/*.[ch])
tokenyard_embed(tokenyard_policy starter_sources ${CMAKE_CURRENT_SOURCE_DIR}/starter.c)

# Every policy defines the same names, so each gets its file's name in front of them.
file(GLOB policies CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/policies/*.c)
set(list "")
foreach(file IN LISTS policies)
  get_filename_component(name ${file} NAME_WE)
  set_source_files_properties(${file} PROPERTIES COMPILE_DEFINITIONS
    "ty_info=ty_${name}_info;ty_route=ty_${name}_route;ty_scale=ty_${name}_scale")
  string(APPEND list " X(${name})")
endforeach()
target_sources(tokenyard_policy PRIVATE ${policies})
set_source_files_properties(policy.cpp PROPERTIES COMPILE_OPTIONS "-DBUILT_IN_POLICIES(X)=${list}")
target_link_libraries(tokenyard_policy PRIVATE Boost::headers)
