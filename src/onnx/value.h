#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "onnx/file.h"

namespace tokenyard::onnx {

// What is expected of values that are known only at run time. It predicts the sizes that depend on
// them, such as how many tokens a router sends to one expert.
struct Spread {
  std::optional<double> density;  // The share that are not zero.
  int64_t choices = 0;            // If positive, they are indices spread evenly below this.
};

// What we know of a value without running the network.
struct Value {
  enum class Form { kTensor, kSequence, kAbsent };
  enum class Trust {
    kExact,
    kDerived,  // Its shape follows from an estimate or a guess.
    kGuessed,
  };

  Type type = Type::kUnknown;
  Shape shape;
  Numbers numbers;  // If they are known and few.
  Spread spread;
  Trust trust = Trust::kExact;

  Form form = Form::kTensor;
  std::vector<Value> items;  // Of a sequence. They are tensors.

  int tensor = -1;           // In Graph::tensors, unless it is a constant.
  std::vector<int> sources;  // Of a constant: the stored tensors that it is made from.

  int64_t rank() const { return std::ssize(shape); }
  int64_t size() const { return product(shape); }
  double at(const Ints& index) const {
    const int64_t offset = offset_in(shape, index);  // Throws for a tensor with no values.
    return (*numbers)[offset];
  }

  std::optional<double> scalar() const {
    return numbers && numbers->size() == 1 ? std::optional(numbers->front()) : std::nullopt;
  }
};

inline Value scalar_value(Type type, double number) {
  return {type, {}, std::make_shared<const std::vector<double>>(1, number)};
}

inline Value sequence_of(std::vector<Value> items) {
  return {.form = Value::Form::kSequence, .items = std::move(items)};
}

}  // namespace tokenyard::onnx
