#include "model/model.h"

#include <algorithm>
#include <map>

#include "base/units.h"

namespace tokenyard {
namespace {

template <typename Visit>
void for_each_block(const Model& model, Visit visit) {
  for (const Layer& layer : model.layers) {
    for (const Block& block : layer.blocks) visit(block);
  }
}

// Calls visit(matrix, copies) for everything that is stored.
template <typename Visit>
void for_each_matrix(const Model& model, Visit visit) {
  visit(model.embedding, 1);
  if (!model.tied_embeddings) visit(model.head, 1);
  for_each_block(model, [&](const Block& block) {
    for (const Matrix& matrix : block.matrices) visit(matrix, 1);
    if (!block.experts) return;
    for (const Matrix& matrix : block.experts->matrices) visit(matrix, block.experts->count);
  });
}

int64_t all_other_parameters(const Model& model) {
  int64_t total = model.other_parameters;
  for_each_block(model, [&](const Block& block) { total += block.other_parameters; });
  return total;
}

}  // namespace

double Attention::cache_bytes_per_token(NumberType type, int tp) const {
  const int64_t values =
      latent_dim > 0 ? latent_dim + rope_dim : ceil_div(kv_heads, tp) * (key_dim + value_dim);
  // The indexer's keys have a float32 scale for each 128 values.
  const int64_t index_bytes = index_heads > 0 ? index_dim + 4 * ceil_div(index_dim, 128) : 0;
  return values * cache_bytes(type) + index_bytes;
}

double Attention::flops(int64_t sequence_length) const {
  const int span = std::max(window, top_k);
  const double reach = span > 0 ? std::min<int64_t>(span, sequence_length) : sequence_length;
  const double pairs = reach * (reach + 1) / 2 + (sequence_length - reach) * reach;
  return 2.0 * heads * (key_dim + value_dim) * pairs;
}

double Experts::bytes() const {
  double sum = 0;
  for (const Matrix& matrix : matrices) sum += matrix.bytes();
  return sum;
}

std::vector<std::pair<const Block*, int>> Model::distinct_blocks() const {
  std::vector<std::pair<const Block*, int>> kinds;
  for (const Layer& layer : layers) {
    for (const Block& block : layer.blocks) {
      const auto kind = std::ranges::find_if(kinds, [&](auto& k) { return *k.first == block; });
      ++(kind == kinds.end() ? kinds.emplace_back(&block, 0) : *kind).second;
    }
  }
  return kinds;
}

int64_t Model::parameters() const {
  int64_t total = all_other_parameters(*this);
  for_each_matrix(*this,
                  [&](const Matrix& matrix, int copies) { total += matrix.parameters() * copies; });
  return total;
}

int64_t Model::active_parameters() const {
  int64_t idle = 0;
  for_each_block(*this, [&](const Block& block) {
    if (!block.experts) return;
    for (const Matrix& matrix : block.experts->matrices) {
      idle += matrix.parameters() * (block.experts->count - block.experts->top_k);
    }
  });
  return parameters() - idle;
}

double Model::forward_flops(int64_t sequence_length) const {
  // The embedding is looked up, unless it is also the head.
  const int64_t multiplied = active_parameters() - all_other_parameters(*this) -
                             (tied_embeddings ? 0 : embedding.parameters());
  double total = 2.0 * multiplied * sequence_length;
  for_each_block(*this, [&](const Block& block) {
    if (block.attention) total += block.attention->flops(sequence_length);
  });
  return total;
}

double Model::weight_bytes() const {
  double total = 2.0 * all_other_parameters(*this) + extra_bytes;
  for_each_matrix(*this,
                  [&](const Matrix& matrix, int copies) { total += matrix.bytes() * copies; });
  return total;
}

NumberType Model::weight_type() const {
  std::map<NumberType, int64_t> totals;
  for_each_matrix(*this, [&](const Matrix& matrix, int copies) {
    totals[matrix.format.type] += matrix.parameters() * copies;
  });
  const auto fewer = [](const auto& a, const auto& b) { return a.second < b.second; };
  return std::max_element(totals.begin(), totals.end(), fewer)->first;
}

int Model::expert_count() const {
  int most = 0;
  for_each_block(*this, [&](const Block& block) {
    if (block.experts) most = std::max(most, block.experts->count);
  });
  return most;
}

double Model::kv_bytes_per_token(NumberType type) const {
  double total = 0;
  for_each_block(*this, [&](const Block& block) {
    if (block.attention) total += block.attention->cache_bytes_per_token(type);
  });
  return total;
}

double Model::windowed_kv_bytes_per_token(NumberType type) const {
  double total = 0;
  for_each_block(*this, [&](const Block& block) {
    if (block.attention && block.attention->window > 0) {
      total += block.attention->cache_bytes_per_token(type);
    }
  });
  return total;
}

double Model::state_bytes_per_sequence() const {
  double total = 0;
  for_each_block(*this, [&](const Block& block) {
    if (block.recurrence) total += block.recurrence->state_bytes;
  });
  return total;
}

}  // namespace tokenyard
