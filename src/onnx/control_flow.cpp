#include "onnx/control_flow.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/text.h"

namespace tokenyard::onnx {
namespace {

using Values = std::vector<Value>;

const Body& body_of(const Call& call, std::string_view key, size_t least_outputs = 0) {
  const Attribute* attribute = call.find(key);
  if (attribute && attribute->body && attribute->body->outputs.size() >= least_outputs)
    return *attribute->body;
  throw Mismatch(fmt::format("node {} has no {} with enough outputs", quote(call.name), key));
}

Values inputs_of(const Call& call, size_t begin, size_t end) {
  Values values;
  for (size_t slot = begin; slot < end; ++slot)
    values.push_back(call.has(slot) ? call.in(slot) : Value{.form = Value::Form::kAbsent});
  return values;
}

// Records the node's own work on a tensor: cutting it into slices, or stacking them.
Value reshape_as(const Control& control, Kind kind, std::span<const Value> sources, Shape shape) {
  check_shape(shape);
  Step step{control.call.name, control.call.type, kind, "a*"};
  for (const Value& source : sources) step.inputs.push_back(&source);
  step.outputs.push_back({.type = sources.front().type, .shape = std::move(shape)});
  step.outputs[0].trust = std::min(sources.front().trust, Value::Trust::kDerived);
  step.output_names = {control.call.name};
  control.recorder.record(step);
  return step.outputs[0];
}

Value stack(const Control& control, std::span<const Value> slices, int64_t count, int64_t axis) {
  Shape shape = slices.front().shape;
  shape.insert(shape.begin() + axis_in(axis, std::ssize(shape) + 1), count);
  return reshape_as(control, Kind::kElementwise, slices, shape);
}

void forget_numbers(Values& values) {
  for (Value& value : values) value.numbers = nullptr;
}

bool same_shapes(std::span<const Value> a, std::span<const Value> b) {
  return std::ranges::equal(a, b, [](const Value& x, const Value& y) {
    return x.form == y.form && x.shape == y.shape && same_shapes(x.items, y.items);
  });
}

std::vector<Value> run_if(const Control& control) {
  const Body* branches[] = {&body_of(control.call, "then_branch"),
                            &body_of(control.call, "else_branch")};
  if (const auto condition = control.call.in(0).scalar())
    return control.run(*branches[*condition == 0], {});

  // A branch may be meant for other shapes than these, and then cannot be the one that runs.
  const Recorder::Mark start = control.recorder.mark();
  const auto cost_of = [&](const Body& branch) {
    std::pair<double, size_t> cost{-1, 0};
    try {
      control.run(branch, {});
      cost = {control.recorder.flops_since(start), control.recorder.mark().operators};
    } catch (const Mismatch&) {
    }
    control.recorder.rewind(start);
    return cost;
  };
  const auto first = cost_of(*branches[0]);
  Values outputs = control.run(*branches[cost_of(*branches[1]) > first], {});
  control.recorder.assume(
      "an If depends on run-time values, so only its dearer branch is counted, weights included",
      control.call.name);
  forget_numbers(outputs);
  for (Value& output : outputs) output.trust = std::max(output.trust, Value::Trust::kDerived);
  return outputs;
}

// A Loop's body takes the trip's number, a condition and the carried values. It gives the next
// condition, the next carried values, and then slices to be stacked.
class LoopRun {
 public:
  explicit LoopRun(const Control& control)
      : control_(control),
        call_(control.call),
        carried_(inputs_of(call_, 2, call_.inputs.size())),
        body_(body_of(call_, "body", 1 + carried_.size())),
        slices_(body_.outputs.size() - 1 - carried_.size()) {
    // Exporters write a while loop with the largest count that there is.
    const auto count = call_.has(0) ? call_.in(0).scalar() : std::nullopt;
    if (count && *count < INT32_MAX) limit_ = std::max<int64_t>(to_integer(*count), 0);
  }

  Values run() {
    if (limit_ == 0 || (call_.has(1) && call_.in(1).scalar() == 0)) {
      skip();
    } else if (!run_uniformly()) {
      unroll();
    }
    if (call_.has(1) && !call_.in(1).scalar() && !estimated_)
      estimate("a Loop whose start depends on run-time values is taken to run");
    Values outputs = carried_;
    for (const Values& slices : slices_) outputs.push_back(stack(control_, slices, trips_, 0));
    if (estimated_) {
      forget_numbers(outputs);
      for (Value& output : outputs) output.trust = std::max(output.trust, Value::Trust::kDerived);
    }
    return outputs;
  }

 private:
  // Returns whether to go on, if that is known.
  std::optional<double> trip(const Value& number) {
    Values arguments = {number, scalar_value(Type::kBool, 1)};
    std::ranges::copy(carried_, std::back_inserter(arguments));
    const Values results = control_.run(body_, std::move(arguments));
    std::copy_n(results.begin() + 1, carried_.size(), carried_.begin());
    for (size_t i = 0; i < slices_.size(); ++i)
      slices_[i].push_back(results[1 + carried_.size() + i]);
    return call_.has(1) ? results[0].scalar() : 1;
  }

  // Undoes the trips since `start`.
  void reset(const Recorder::Mark& start) {
    control_.recorder.rewind(start);
    carried_ = inputs_of(call_, 2, call_.inputs.size());
    for (Values& slices : slices_) slices.clear();
  }

  // Even with no trips, the empty stacks have the shape of a slice.
  void skip() {
    if (slices_.empty()) return;
    const Recorder::Mark start = control_.recorder.mark();
    trip(scalar_value(Type::kInt64, 0));
    Values shapes;
    for (const Values& slices : slices_) shapes.push_back({slices[0].type, slices[0].shape});
    reset(start);
    for (size_t i = 0; i < shapes.size(); ++i) slices_[i] = {shapes[i]};
  }

  // One trip stands for all if it needs no value that changes, and leaves the shapes as they were.
  bool run_uniformly() {
    if (!limit_) return false;
    const Recorder::Mark start = control_.recorder.mark();
    forget_numbers(carried_);
    const Values before = carried_;
    if (trip({Type::kInt64}).value_or(0) == 0 || !same_shapes(before, carried_) ||
        control_.recorder.mark().assumptions > start.assumptions) {
      reset(start);
      return false;
    }
    trips_ = *limit_;
    control_.recorder.repeat(start, static_cast<double>(trips_));
    return true;
  }

  void unroll() {
    while (trips_ != limit_) {
      const Recorder::Mark start = control_.recorder.mark();
      const Values before = carried_;
      const auto more = trip(scalar_value(Type::kInt64, static_cast<double>(trips_++)));
      if (more == 0 || trips_ == limit_) return;
      const bool count_varies = call_.has(0) && !call_.in(0).scalar();
      if (!limit_ && (!more || count_varies))
        return estimate("a Loop's trips depend on run-time values, so only one is counted");
      if (!more && !estimated_) estimate("a Loop that may end early is taken to make every trip");
      if (trips_ < kMaxUnrolled && (more || !same_shapes(before, carried_))) continue;
      if (!limit_) return estimate(fmt::format("a Loop is counted only to trip {}", trips_));
      if (trips_ == kMaxUnrolled)
        estimate(fmt::format("a Loop's later trips are taken to be like trip {}", trips_));
      control_.recorder.repeat(start, static_cast<double>(*limit_ - trips_ + 1));
      trips_ = *limit_;
    }
  }

  void estimate(const std::string& assumption) {
    control_.recorder.assume(assumption, call_.name);
    estimated_ = true;
  }

  const Control& control_;
  const Call& call_;
  Values carried_;
  const Body& body_;
  std::vector<Values> slices_;
  std::optional<int64_t> limit_;
  int64_t trips_ = 0;
  bool estimated_ = false;
};

std::vector<Value> run_loop(const Control& control) { return LoopRun(control).run(); }

// In opset 8 the first input is the sequences' lengths, and all others lead with a batch.
std::vector<Value> run_scan(const Control& control) {
  const Call& call = control.call;
  const bool batched = call.opset() < 9;
  Values arguments = inputs_of(call, batched, call.inputs.size());
  const int64_t scanned = call.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(arguments))
    throw Mismatch("node " + quote(call.name) + " scans more inputs than it has, or none");
  const size_t states = arguments.size() - scanned;
  const Body& body = body_of(call, "body", states);

  const int64_t batch = batched ? call.dim(1, 0) : 1;
  const Ints input_axes = call.list("scan_input_axes", scanned, 0);
  int64_t trips = 0;
  forget_numbers(arguments);
  for (size_t i = 0; i < arguments.size(); ++i) {
    Shape shape = part(arguments[i].shape, batched);
    if (i >= states) {
      const int64_t axis = axis_in(input_axes[i - states], std::ssize(shape));
      trips = shape[axis];
      shape.erase(shape.begin() + axis);
    }
    if (shape != arguments[i].shape)
      arguments[i] = reshape_as(control, Kind::kView, {&arguments[i], 1}, shape);
  }

  const Recorder::Mark start = control.recorder.mark();
  Values outputs = control.run(body, std::move(arguments));
  control.recorder.repeat(start, static_cast<double>(times(batch, trips)));
  const Ints output_axes = call.list("scan_output_axes", outputs.size() - states, 0);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (i >= states) outputs[i] = stack(control, {&outputs[i], 1}, trips, output_axes[i - states]);
    if (batched) outputs[i] = stack(control, {&outputs[i], 1}, batch, 0);
  }
  return outputs;
}

std::vector<Value> run_sequence_map(const Control& control) {
  const Call& call = control.call;
  const Body& body = body_of(call, "body");
  Values outputs(body.outputs.size(), sequence_of({}));
  for (size_t item = 0; item < call.in(0).items.size(); ++item) {
    Values arguments;
    for (size_t slot = 0; slot < call.inputs.size(); ++slot) {
      const Value& input = call.in(slot);
      arguments.push_back(input.items.empty() ? input : input.items[item % input.items.size()]);
    }
    const Values results = control.run(body, std::move(arguments));
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].form != Value::Form::kTensor)
        throw Mismatch("the body of node " + quote(call.name) + " must give tensors");
      outputs[i].items.push_back(results[i]);
    }
  }
  return outputs;
}

}  // namespace

ControlRule find_control_rule(const std::string& type) {
  if (type == "If") return run_if;
  if (type == "Loop") return run_loop;
  if (type == "Scan") return run_scan;
  return type == "SequenceMap" ? run_sequence_map : nullptr;
}

}  // namespace tokenyard::onnx
