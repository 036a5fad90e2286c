find_library(PCRE2_LIBRARY pcre2-8)
tokenyard_need(PCRE2_LIBRARY libpcre2-dev)

tokenyard_library(model PUBLIC tokenyard_io PRIVATE ${PCRE2_LIBRARY})
tokenyard_embed(tokenyard_model model_preset_files ${PROJECT_SOURCE_DIR}/presets/models/*.json)
