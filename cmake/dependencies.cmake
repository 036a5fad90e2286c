# tokenyard_need(VARIABLE PACKAGE)
# Says that a search for what is in the Debian PACKAGE has left its result in VARIABLE.
function(tokenyard_need variable package)
  set_property(GLOBAL APPEND PROPERTY TOKENYARD_NEEDED ${package})
  if(NOT ${variable})
    set_property(GLOBAL APPEND PROPERTY TOKENYARD_MISSING ${package})
  endif()
endfunction()

if(TOKENYARD_COMMAND)
  find_package(Boost 1.81 QUIET)
  tokenyard_need(Boost_FOUND libboost1.81-dev)
endif()

# Names all that is missing at once.
function(tokenyard_check_needs)
  get_property(missing GLOBAL PROPERTY TOKENYARD_MISSING)
  if(missing)
    list(REMOVE_DUPLICATES missing)
    list(JOIN missing " " missing)
    message(FATAL_ERROR "Libraries are missing. Install these, or your system's equivalents:\n"
      "  sudo apt-get install ${missing}")
  endif()
endfunction()
