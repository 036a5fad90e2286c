#pragma once

#include <functional>
#include <string>
#include <vector>

#include "onnx/call.h"
#include "onnx/recorder.h"

namespace tokenyard::onnx {

// A node with subgraphs, and the means to run them.
struct Control {
  const Call& call;
  Recorder& recorder;
  std::function<std::vector<Value>(const Body&, std::vector<Value> arguments)> run;
};

// Records what the node's subgraphs do, and returns its outputs.
using ControlRule = std::vector<Value> (*)(const Control&);

// Null unless it is If, Loop, Scan or SequenceMap.
ControlRule find_control_rule(const std::string& type);

}  // namespace tokenyard::onnx
