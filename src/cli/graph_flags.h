#pragma once

#include <optional>

#include "cli/command.h"
#include "model/graph.h"

// The flags that size a network's inputs, and the reading of an ONNX file. Readers throw Error.

namespace tokenyard {

FlagGroup graph_flags();

bool names_onnx(const Settings& settings);  // Whether the model is an ONNX file.
std::optional<int64_t> read_batch_size(const Settings& settings);
std::optional<int64_t> read_sequence_length(const Settings& settings);

// For settings that names_onnx() accepts. Tells the user its notes.
Graph read_graph(const Settings& settings, Console& console);

}  // namespace tokenyard
