#include "onnx/recorder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"

namespace tokenyard::onnx {
namespace {

Tensor describe(const std::string& name, const Value& value) {
  const auto values = static_cast<double>(value.size());
  const bool guessed = value.trust == Value::Trust::kGuessed;
  return {.name = name,
          .type = std::string(traits(guessed ? Type::kUnknown : value.type).name),
          .shape = value.shape,
          .values = values,
          .bytes = std::ceil(values * traits(value.type).bits / 8),
          .real = is_float(value.type) || is_quantized(value.type)};
}

// Calls `visit(name, tensor)` for a tensor, or for each item of a sequence.
template <typename AnyValue, typename Visit>
void for_each_tensor(const std::string& name, AnyValue& value, Visit visit) {
  if (value.form == Value::Form::kTensor) visit(name, value);
  for (size_t i = 0; i < value.items.size(); ++i)
    visit(fmt::format("{}[{}]", name, i), value.items[i]);
}

std::vector<int> varying_inputs(const Step& step) {
  std::vector<int> tensors;
  for (size_t slot = 0; slot < step.inputs.size(); ++slot) {
    const Value* input = step.inputs[slot];
    if (!input || role_at(step.roles, slot) == Role::kTemplate) continue;
    if (input->tensor >= 0) tensors.push_back(input->tensor);
    for (const Value& item : input->items) {
      if (item.tensor >= 0) tensors.push_back(item.tensor);
    }
  }
  return tensors;
}

}  // namespace

Value Recorder::add_stored(const Stored& tensor) {
  return {.type = tensor.type,
          .shape = tensor.shape,
          .numbers = tensor.numbers,
          .sources = {ledger_.add(tensor, &tensor, false)}};
}

int Recorder::add_tensor(const std::string& name, const Value& value) {
  graph_.tensors.push_back(describe(name, value));
  return static_cast<int>(graph_.tensors.size()) - 1;
}

void Recorder::add_input(const std::string& name, Value& value) {
  for_each_tensor(name, value, [&](const std::string& label, Value& tensor) {
    graph_.inputs.push_back(tensor.tensor = add_tensor(label, tensor));
  });
}

void Recorder::add_output(const std::string& name, const Value& value) {
  for_each_tensor(name, value, [&](const std::string& label, const Value& tensor) {
    graph_.outputs.push_back(tensor.tensor >= 0 ? tensor.tensor : add_tensor(label, tensor));
  });
}

void Recorder::record(Step& step) {
  for (const std::string& assumption : step.assumptions) assume(assumption, step.name);
  std::vector<int> inputs = varying_inputs(step);
  if (inputs.empty() && step.kind != Kind::kUnknown) {
    // A product with a weight is work for every pass, even of learnt queries or a state of zeros.
    const bool learnt = step.flops > 0 && ledger_.reads_a_matrix(step);
    if (!learnt) return add_constants(step, ledger_.read_by(step, true).sources);
  }
  add_operator(step, std::move(inputs));
}

void Recorder::add_constants(Step& step, const std::vector<int>& sources) {
  // What comes of these is a table of positions, whatever went in.
  const bool periodic = step.type == "Sin" || step.type == "Cos";
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    if (step.output_names[i].empty()) continue;
    const auto add = [&](const std::string& name, Value& value) {
      budget_.spend(std::ssize(sources) + std::ssize(name) / 8);
      graph_.constants.push_back(describe(name, value));
      if (step.holder || step.filled) {
        Stored tensor{name, value.type, value.shape, nullptr, graph_.constants.back().bytes};
        if (step.holder && step.holder->tensor) tensor = *step.holder->tensor;
        tensor.name = name;
        value.sources = {ledger_.add(tensor, step.holder, step.blank)};
      } else if (!periodic) {
        value.sources = sources;
      }
    };
    for_each_tensor(step.output_names[i], step.outputs[i], add);
  }
}

void Recorder::add_operator(Step& step, std::vector<int> inputs) {
  WeightLedger::Reading reading = ledger_.read_by(step, false);
  Operator op{.name = step.name,
              .type = step.type,
              .kind = step.kind,
              .inputs = std::move(inputs),
              .weights = std::move(reading.sources),
              .flops = step.flops,
              .experts = step.experts,
              .top_k = step.top_k,
              .weight_bytes = reading.bytes,
              .turns = step.turns};
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    if (step.output_names[i].empty()) continue;
    const auto add = [&](const std::string& name, Value& value) {
      budget_.spend(std::ssize(name) / 8);
      op.outputs.push_back(value.tensor = add_tensor(name, value));
      graph_.tensors.back().real |= step.flops > 0;  // The sums of an integer product.
    };
    for_each_tensor(step.output_names[i], step.outputs[i], add);
  }
  graph_.operators.push_back(std::move(op));
}

void Recorder::assume(const std::string& assumption, const std::string& node) {
  assumptions_.push_back({assumption, node});
}

Recorder::Mark Recorder::mark() const {
  return {graph_.operators.size(), graph_.tensors.size(), graph_.constants.size(),
          assumptions_.size()};
}

void Recorder::rewind(const Mark& mark) {
  graph_.operators.resize(mark.operators);
  graph_.tensors.resize(mark.tensors);
  graph_.constants.resize(mark.constants);
  assumptions_.resize(mark.assumptions);
}

void Recorder::repeat(const Mark& mark, double count) {
  for (size_t i = mark.operators; i < graph_.operators.size(); ++i) {
    graph_.operators[i].repeats *= count;
    check_limit(to_integer(graph_.operators[i].repeats), kMaxValues, "runs of one node in loops");
  }
}

double Recorder::flops_since(const Mark& mark) const {
  double sum = 0;
  for (size_t i = mark.operators; i < graph_.operators.size(); ++i)
    sum += graph_.operators[i].flops * graph_.operators[i].repeats;
  return sum;
}

void Recorder::rename(const Value& value, const std::string& name, const Mark& mark) {
  for_each_tensor(name, value, [&](const std::string& label, const Value& tensor) {
    if (tensor.tensor >= static_cast<int>(mark.tensors)) graph_.tensors[tensor.tensor].name = label;
  });
}

// One note for each assumption, however many nodes it was made for.
void Recorder::write_notes() {
  std::map<std::string_view, int64_t> counts;
  for (const Assumption& assumption : assumptions_) ++counts[assumption.text];
  for (const Assumption& assumption : assumptions_) {
    const int64_t count = std::exchange(counts[assumption.text], 0);
    if (count == 0) continue;
    graph_.notes.push_back(fmt::format("{} (at {}{})", assumption.text, quote(assumption.node),
                                       count > 1 ? fmt::format(" and {} more", count - 1) : ""));
  }
}

void Recorder::finish() {
  ledger_.settle(graph_);
  write_notes();
}

}  // namespace tokenyard::onnx
