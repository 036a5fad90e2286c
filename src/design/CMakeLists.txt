tokenyard_library(design PUBLIC tokenyard_lab tokenyard_sim)
tokenyard_embed(tokenyard_design family_sources ${CMAKE_CURRENT_SOURCE_DIR}/family.c)
