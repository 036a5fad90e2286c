tokenyard_library(evolve PUBLIC tokenyard_lab tokenyard_mediate PRIVATE Boost::headers)
target_sources(tokenyard_evolve PRIVATE native_rules.c)
target_include_directories(tokenyard_evolve PRIVATE ${PROJECT_SOURCE_DIR})
tokenyard_embed(tokenyard_evolve mapping_guide ${CMAKE_CURRENT_SOURCE_DIR}/guide.txt)
