tokenyard_library(sandbox PUBLIC tokenyard_io PRIVATE ${CMAKE_DL_LIBS})
tokenyard_embed(tokenyard_sandbox support_sources ${CMAKE_CURRENT_SOURCE_DIR}/support.c)
