#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnx/shape.h"
#include "onnx/types.h"

// What we keep of a file's messages. All text is safe to print.

namespace tokenyard::onnx {

// A tensor's values in row-major order. Doubles hold every integer that can be a size.
using Numbers = std::shared_ptr<const std::vector<double>>;

// A tensor that the file holds, or refers to.
struct Stored {
  std::string name;
  Type type = Type::kUnknown;
  Shape shape;
  Numbers numbers;  // Only of small ones.
  double bytes = 0;

  // Of a matrix of floats, row by row: enough to know a transposed copy, or a block of zeros.
  std::optional<std::array<double, 4>> corners;
  std::string location;  // Of external data.
};

struct Dimension {
  int64_t size = -1;   // Negative if it is open.
  std::string symbol;  // A name or an expression; may be empty even so.
};

// What the file says of a value.
struct Declared {
  std::string name;
  Type type = Type::kUnknown;
  std::optional<std::vector<Dimension>> shape;  // Of each item, for a sequence.
  bool sequence = false;
  bool optional = false;
};

struct Body;

struct Attribute {
  std::string name;
  std::string reference;  // In a function: the caller's attribute that stands in for this one.
  std::string text;
  Ints integers;  // One, or the start of a list, like `numbers`.
  std::vector<double> numbers;
  int64_t length = 0;  // Of the whole list.
  std::shared_ptr<Stored> tensor;
  std::shared_ptr<Body> body;
};

struct Node {
  std::string name;
  std::string type;  // After its domain, unless that is the standard one.
  std::string overload;
  std::vector<std::string> inputs;  // Empty for one that is left out, like `outputs`.
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;
};

// A graph, or the inside of a function.
struct Body {
  std::string name;
  std::vector<Node> nodes;  // Each after those that it reads.
  std::vector<Stored> initializers;
  std::vector<Declared> inputs;
  std::vector<Declared> outputs;
  std::map<std::string, Declared> declared;  // Its value_info and outputs.
};

struct Function {
  Body body;
  std::vector<Attribute> defaults;
  int64_t opset = 0;
};

struct File {
  std::string producer;
  int64_t opset = 0;  // Of the standard domain.
  Body main;
  std::map<std::pair<std::string, std::string>, Function> functions;  // By type and overload.
  bool has_training_graphs = false;

  const Function* function_for(const Node& node) const {
    const auto found = functions.find({node.type, node.overload});
    return found == functions.end() ? nullptr : &found->second;
  }
};

}  // namespace tokenyard::onnx
