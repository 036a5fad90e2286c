#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/graph.h"
#include "onnx/value.h"

namespace tokenyard::onnx {

using Kind = Operator::Kind;

// What a constant in one of an operator's inputs is.
enum class Role : char {
  kWeight = 'w',
  kOperand = 'a',   // A weight, unless it looks like a scalar, a mask or a table of positions.
  kScale = 'q',     // A scale or zero point of a weight: bytes, but not parameters.
  kSetting = '-',   // Never learnt: indices, sizes, statistics, masks.
  kTemplate = 't',  // Only its shape or type is used, so it is no input even if it varies.
};

// `roles` has a letter for each input. Later ones are settings, unless '*' repeats the last letter.
inline Role role_at(std::string_view roles, size_t slot) {
  if (roles.ends_with('*')) return static_cast<Role>(roles[std::min(slot, roles.size() - 2)]);
  return slot < roles.size() ? static_cast<Role>(roles[slot]) : Role::kSetting;
}

// One run of a node: what it reads, makes and costs.
struct Step {
  std::string name;
  std::string type;
  Kind kind = Kind::kElementwise;
  std::string_view roles = "a";
  std::vector<const Value*> inputs;  // Null for one that is left out.
  std::deque<Value> outputs;
  std::vector<std::string> output_names;  // Empty for one that nothing reads.

  double flops = 0;
  int experts = 0;
  int top_k = 0;
  int64_t turns = 1;
  std::map<size_t, Shape> unpacked;  // The true shapes of packed weights, by input.
  std::vector<std::string> assumptions;
  bool hands_on = false;  // Its outputs are values that exist already, so it does no work.

  // For a node that makes a tensor which may be a weight: what holds it in the file.
  const Attribute* holder = nullptr;
  bool filled = false;  // Or it is one value, repeated.
  bool blank = false;   // It holds what masks and fresh buffers are made of.
};

}  // namespace tokenyard::onnx
