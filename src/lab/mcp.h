#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lab/schema.h"

namespace tokenyard::lab {

struct Tool {
  std::string name;
  std::string description;
  Json schema;

  // It is given arguments that fit the schema. An Error that it throws goes to the caller's model.
  std::function<std::string(const Json& arguments)> call;
};

struct ToolServer {
  std::string version;
  std::string instructions;
  std::vector<Tool> tools;
};

// Speaks the Model Context Protocol on two descriptors until the first is closed: the stateless
// revision of 2026-07-28, and those before it with their handshake. Tools run one at a time, in
// order, while pings and cancellations are still heard.
void serve_tools(const ToolServer& server, int input, int output);

}  // namespace tokenyard::lab
