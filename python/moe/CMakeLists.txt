# Apart from _ep, since it needs the OpenMP library that PyTorch brings.
nanobind_add_module(_moe NB_SUPPRESS_WARNINGS PROTECT_STACK module.cpp)
target_link_libraries(_moe PRIVATE moe)
set_target_properties(_moe PROPERTIES INSTALL_RPATH $ORIGIN/lib)
if(SKBUILD)
  install(TARGETS _moe DESTINATION tokenyard)
endif()
