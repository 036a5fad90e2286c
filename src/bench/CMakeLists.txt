tokenyard_library(bench PUBLIC tokenyard_vision)
tokenyard_embed(tokenyard_bench probe_scripts ${PROJECT_SOURCE_DIR}/runtime/probe/python/*.py
  WHOLE_NAMES)
