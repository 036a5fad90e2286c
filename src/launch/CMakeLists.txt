tokenyard_library(launch PUBLIC tokenyard_sim)
tokenyard_embed(tokenyard_launch checkpoint_files ${PROJECT_SOURCE_DIR}/presets/checkpoints.json)
