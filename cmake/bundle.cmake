# What a wheel needs to run without the system's libraries, beyond what auditwheel adds.

# auditwheel would put the command behind a Python script, so it gets its own copies of them. The
# second path leads there inside the wheel, where auditwheel looks.
set(folder libexec/tokenyard)
set_target_properties(tokenyard PROPERTIES
  INSTALL_RPATH "$ORIGIN/../${folder};$ORIGIN/../data/${folder}")
install(CODE "set(folder [[${SKBUILD_DATA_DIR}/${folder}]])")
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "$<TARGET_FILE:tokenyard>"
    RESOLVED_DEPENDENCIES_VAR libraries
    PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|crypto|dl|gcc_s|m|pthread|rt|ssl|stdc..|z)[.]so")
  file(MAKE_DIRECTORY "${folder}")
  foreach(library IN LISTS libraries)
    get_filename_component(name "${library}" NAME)
    file(COPY_FILE "${library}" "${folder}/${name}")
  endforeach()
]])

# The licences of all that is copied or compiled in. Debian's files only name Eigen's.
set(licenses ${SKBUILD_METADATA_DIR}/licenses/third-party)
get_property(packages GLOBAL PROPERTY TOKENYARD_NEEDED)
foreach(package IN LISTS packages)
  set(notice /usr/share/doc/${package}/copyright)
  if(EXISTS ${notice})
    install(FILES ${notice} DESTINATION ${licenses} RENAME ${package}.txt)
  else()
    message(WARNING "${notice} is missing: add that licence before you pass the wheel on")
  endif()
endforeach()
install(FILES /usr/share/common-licenses/MPL-2.0 DESTINATION ${licenses} OPTIONAL)
file(GLOB nanobind_license ${NB_DIR}/../nanobind-*.dist-info/licenses/LICENSE)
install(FILES ${nanobind_license} DESTINATION ${licenses} RENAME nanobind.txt)
install(FILES ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h DESTINATION ${licenses})
