#include "onnx/weights.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace tokenyard::onnx {
namespace {

// Whether the values are of a type that is learnt. Quantized biases have 32 bits.
bool can_be_learnt(const Value& value, const Step& step, Role role) {
  if (role != Role::kWeight && role != Role::kOperand) return false;
  return is_float(value.type) || is_quantized(value.type) ||
         (value.type == Type::kInt32 && role == Role::kWeight && step.kind != Kind::kLookup);
}

// Exporters fold causal masks and rotary tables into constants of [batch, 1, positions, any], which
// every head shares.
bool is_table_of_positions(const Shape& shape) {
  return shape.size() == 4 && shape[1] == 1 && shape[2] > 1 && shape[3] > 1;
}

bool named_like_a_buffer(const std::string& name) {
  constexpr std::string_view kSigns[] = {"running_mean", "running_var", "inv_freq", "cos_cache",
                                         "sin_cache"};
  return std::ranges::any_of(kSigns,
                             [&](auto sign) { return name.find(sign) != std::string::npos; });
}

// A dynamically quantized product multiplies its input's one scale by those of its weight.
bool only_scalars_vary(const Step& step) {
  const auto varies = [](const Value* input) { return input && input->tensor >= 0; };
  return std::ranges::any_of(step.inputs, varies) &&
         std::ranges::none_of(
             step.inputs, [&](const Value* input) { return varies(input) && input->rank() > 0; });
}

bool is_vector(const Weight& weight) {
  return std::ranges::count(weight.shape, weight.parameters) > 0;
}

}  // namespace

int WeightLedger::add(const Stored& tensor, const void* holder, bool blank) {
  const int source = static_cast<int>(entries_.size());
  if (holder && !by_holder_.emplace(holder, source).second) return by_holder_[holder];
  entries_.push_back({.weight = {tensor.name, tensor.shape, product(tensor.shape), tensor.bytes},
                      .bits = static_cast<double>(traits(tensor.type).bits),
                      .corners = tensor.corners,
                      .blank = blank,
                      .in_file = holder != nullptr});
  return source;
}

bool WeightLedger::is_weight(int source, const Step& step, size_t slot, bool folding) const {
  const Entry& entry = entries_[source];
  const Weight& weight = entry.weight;
  if (weight.shape.empty() || weight.parameters == 0) return false;
  if (folding) return weight.parameters > 1 || step.inputs[slot]->size() == 1;
  if (named_like_a_buffer(weight.name)) return false;
  if (role_at(step.roles, slot) == Role::kWeight) return true;
  return weight.parameters > 1 && !entry.blank && !is_table_of_positions(weight.shape) &&
         !is_table_of_positions(step.inputs[slot]->shape);
}

WeightLedger::Reading WeightLedger::read_by(const Step& step, bool folding) {
  Reading reading;
  if (step.type == "Mul" && only_scalars_vary(step)) return reading;
  std::vector<int> scales;
  for (size_t slot = 0; slot < step.inputs.size(); ++slot) {
    const Value* input = step.inputs[slot];
    const Role role = role_at(step.roles, slot);
    if (!input) continue;
    if (role == Role::kScale) std::ranges::copy(input->sources, std::back_inserter(scales));
    if (!can_be_learnt(*input, step, role)) continue;
    double bytes = 0;
    double bits = 0;
    for (const int source : input->sources) {
      if (!is_weight(source, step, slot, folding)) continue;
      Entry& entry = entries_[source];
      reading.sources.push_back(source);
      bytes += entry.weight.bytes;
      bits = std::max(bits, entry.bits);
      if (step.unpacked.contains(slot) && input->size() == product(entry.weight.shape)) {
        check_shape(step.unpacked.at(slot));
        entry.weight.shape = step.unpacked.at(slot);
        entry.weight.parameters = product(entry.weight.shape);
        entry.bits = 8 * entry.weight.bytes / std::max<double>(entry.weight.parameters, 1);
      }
    }
    const int64_t values =
        product(step.unpacked.contains(slot) ? step.unpacked.at(slot) : input->shape);
    reading.bytes += std::min(bytes, static_cast<double>(values) * bits / 8);
  }
  if (!reading.sources.empty()) {
    for (const int scale : scales) entries_[scale].scale_of = reading.sources.front();
  }
  std::ranges::sort(reading.sources);
  reading.sources.erase(std::unique(reading.sources.begin(), reading.sources.end()),
                        reading.sources.end());
  return reading;
}

bool WeightLedger::reads_a_matrix(const Step& step) {
  return !std::ranges::all_of(read_by(step, false).sources,
                              [&](int source) { return is_vector(entries_[source].weight); });
}

// An exporter that folds the transposition of a tied output layer stores the embedding twice.
void WeightLedger::tie_transposed_copies(Graph& graph) const {
  std::map<std::pair<Shape, std::array<double, 4>>, int> tables;  // As their copies would look.
  for (Operator& op : graph.operators) {
    for (int& source : op.weights) {
      const Entry& entry = entries_[source];
      const Shape& shape = entry.weight.shape;
      if (!entry.corners || shape.size() != 2) continue;
      const auto [a, b, c, d] = *entry.corners;
      if (c == d || std::isnan(a + b + c + d)) continue;  // Too plain to tell from another.
      if (op.kind == Kind::kLookup) tables[{{shape[1], shape[0]}, {a, c, b, d}}] = source;
      const auto table = tables.find({shape, *entry.corners});
      if (op.kind != Kind::kProduct || table == tables.end() || table->second == source) continue;
      source = table->second;
      graph.notes.push_back(quote(entry.weight.name) + " is taken for a transposed copy of " +
                            quote(entries_[source].weight.name) + ", and the two count once");
    }
  }
}

// Vectors whose product with the positions goes to a cosine.
std::vector<bool> WeightLedger::rotary_frequencies(const Graph& graph) const {
  std::vector<bool> found(entries_.size());
  std::vector<bool> is_angle(graph.tensors.size());
  for (size_t position = graph.operators.size(); position-- > 0;) {
    const Operator& op = graph.operators[position];
    const bool makes_angles = !op.outputs.empty() && is_angle[op.outputs[0]];
    const bool rearranges = op.kind == Kind::kView || op.type == "Transpose" ||
                            op.type == "Concat" || op.type == "Cast";
    if (op.type == "Cos" || (makes_angles && rearranges)) {
      for (const int input : op.inputs) is_angle[input] = true;
    } else if (makes_angles) {
      for (const int source : op.weights) {
        if (is_vector(entries_[source].weight)) found[source] = true;
      }
    }
  }
  return found;
}

void WeightLedger::settle(Graph& graph) const {
  tie_transposed_copies(graph);
  const std::vector<bool> frequencies = rotary_frequencies(graph);
  std::vector<int> positions(entries_.size(), -1);
  int64_t parameters = 0;
  for (Operator& op : graph.operators) {
    std::erase_if(op.weights, [&](int source) { return frequencies[source]; });
    if (op.weights.empty()) op.weight_bytes = 0;
    for (int& source : op.weights) {
      if (positions[source] < 0) {
        positions[source] = static_cast<int>(graph.weights.size());
        graph.weights.push_back(entries_[source].weight);
        parameters = plus(parameters, graph.weights.back().parameters);  // So that sums are safe.
      }
      source = positions[source];
    }
  }
  for (size_t source = 0; source < entries_.size(); ++source) {
    const Entry& entry = entries_[source];
    if (positions[source] >= 0) continue;
    if (entry.scale_of >= 0 && positions[entry.scale_of] >= 0) {
      graph.weights[positions[entry.scale_of]].bytes += entry.weight.bytes;
    } else if (entry.in_file) {
      graph.constant_bytes += entry.weight.bytes;
    }
  }
}

}  // namespace tokenyard::onnx
