#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "onnx/limits.h"
#include "onnx/step.h"

namespace tokenyard::onnx {

using Attributes = std::map<std::string_view, const Attribute*>;

// Thrown by a rule whose shapes depend on values that are not known.
struct Undecided {};

// Rounds expected counts so that their errors cancel: if 2 tokens go to 8 experts, two experts get
// one each, where plain rounding would give every expert none.
class Apportioner {
 public:
  int64_t round(double expected, int tensor);

 private:
  double owed_ = 0;
  std::map<std::pair<int, double>, int64_t> counts_;  // One mask gives one count.
};

// A node as its rule sees it. Whatever is missing or out of range throws Mismatch.
class Call : public Step {
 public:
  Call(Attributes attributes, int64_t opset, Budget& budget, Apportioner& apportioner)
      : attributes_(std::move(attributes)),
        opset_(opset),
        budget_(budget),
        apportioner_(apportioner) {}

  int64_t opset() const { return opset_; }
  Budget& budget() const { return budget_; }
  Apportioner& apportioner() const { return apportioner_; }

  // Inputs.
  bool has(size_t slot) const { return slot < inputs.size() && inputs[slot]; }
  const Value& in(size_t slot) const;
  const Shape& shape(size_t slot, int64_t least_rank = 0) const;
  int64_t dim(size_t slot, int64_t axis) const;
  bool exact() const;  // Whether all their shapes are certain.

  // Their values. These throw Undecided.
  const std::vector<double>& numbers(size_t slot) const;
  Ints integers(size_t slot) const;
  double scalar(size_t slot) const;

  // Attributes.
  const Attributes& attributes() const { return attributes_; }
  const Attribute* find(std::string_view key) const;
  const Attribute& attribute(std::string_view key) const;
  int64_t integer(std::string_view key) const;
  int64_t integer(std::string_view key, int64_t fallback) const;
  std::string text(std::string_view key, std::string_view fallback = "") const;
  Type type_in(std::string_view key, Type fallback) const;
  int64_t axis(int64_t fallback) const;  // "axis", of the first input.
  Ints list(std::string_view key, size_t length, int64_t fallback) const;

  // A list that older opsets give as an attribute, and newer ones as an input. Empty if neither.
  Ints setting(std::string_view key, size_t slot) const;

  // Sizes that must be equal. Estimates are let off.
  void agree(int64_t a, int64_t b, std::string_view what) const;
  Shape broadcast(const Shape& a, const Shape& b) const;

  // Each of these adds the next output.
  Value& give(Type element, Shape sizes);
  Value& give(Shape sizes) { return give(in(0).type, std::move(sizes)); }
  Value& give_rearranged(Shape sizes);  // Made of the first input's values.
  Value& give_reshaped(Shape sizes);    // Of those, in the same order.

  // Computes the last output's values, if it is small and those of the inputs are known.
  void fold(const std::function<double(const Ints& index)>& value_at);

  // Marks the outputs' shapes as resting on this, which the user is told.
  void assume(std::string assumption) { assumptions.push_back(std::move(assumption)); }

  void count_products(int64_t results, int64_t length) {
    flops += 2 * static_cast<double>(results) * static_cast<double>(length);
  }

 private:
  Attributes attributes_;
  int64_t opset_;
  Budget& budget_;
  Apportioner& apportioner_;
};

}  // namespace tokenyard::onnx
