tokenyard_library(report PUBLIC tokenyard_plan tokenyard_design tokenyard_evolve
  tokenyard_kernel tokenyard_astra tokenyard_emulate tokenyard_bench)
tokenyard_embed(tokenyard_report page_files ${CMAKE_CURRENT_SOURCE_DIR}/page/*.*)
