tokenyard_library(cli PUBLIC tokenyard_gateway tokenyard_onnx tokenyard_report)
set_source_files_properties(mcp.cpp PROPERTIES
  COMPILE_DEFINITIONS TOKENYARD_VERSION="${PROJECT_VERSION}")
