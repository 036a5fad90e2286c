tokenyard_library(launch PUBLIC tokenyard_scale tokenyard_sim)
tokenyard_embed(tokenyard_launch manifest_templates ${PROJECT_SOURCE_DIR}/deploy/kubernetes/*.yaml)
tokenyard_embed(tokenyard_launch checkpoint_files ${PROJECT_SOURCE_DIR}/presets/checkpoints.json)
