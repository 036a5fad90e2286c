tokenyard_library(hardware PUBLIC tokenyard_io)
tokenyard_embed(tokenyard_hardware gpu_presets ${PROJECT_SOURCE_DIR}/presets/gpus/*.toml)
