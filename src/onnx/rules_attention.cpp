// Fused attention. Every query is counted against every key, whatever the mask, as it would be in
// the products that the operator replaces.

#include <algorithm>

#include "onnx/rules.h"

namespace tokenyard::onnx {
namespace {

// Queries, keys or values, whether their heads have an axis or lie side by side in the last.
struct Heads {
  int64_t batch = 0;
  int64_t count = 0;
  int64_t length = 0;
  int64_t width = 0;

  Shape apart() const { return {batch, count, length, width}; }
  Shape side_by_side() const { return {batch, length, times(count, width)}; }
};

Heads heads_in(const Call& call, size_t slot, std::string_view count_key) {
  const Shape& shape = call.shape(slot, 3);
  if (shape.size() == 4) return {shape[0], shape[1], shape[2], shape[3]};
  const int64_t count = call.integer(count_key);
  // In five dimensions, the fourth chooses among the queries, keys and values.
  return {shape[0], count, shape[1], shape.size() == 5 ? shape[4] : over(shape[2], count)};
}

void count_attention(Call& call, const Heads& queries, int64_t keys, int64_t value_width) {
  call.count_products(product({queries.batch, queries.count, queries.length}),
                      times(keys, queries.width + value_width));
}

// Gives the result, the keys and values with those of the past, and the scores.
void attend(Call& call, const Heads& queries, Heads keys, Heads values, int64_t total, bool apart) {
  Heads result = queries;
  result.width = values.width;
  keys.length = values.length = total;
  call.give(apart ? result.apart() : result.side_by_side());
  call.give(keys.apart());
  call.give(values.apart());
  call.give({queries.batch, queries.count, queries.length, total});
  count_attention(call, queries, total, values.width);
}

int64_t past_length(const Call& call, size_t slot) {
  return call.has(slot) ? call.dim(slot, -2) : 0;
}

void standard_attention(Call& call) {
  const Heads keys = heads_in(call, 1, "kv_num_heads");
  attend(call, heads_in(call, 0, "q_num_heads"), keys, heads_in(call, 2, "kv_num_heads"),
         past_length(call, 4) + keys.length, call.in(0).rank() == 4);
}

void multi_head_attention(Call& call) {
  const size_t key_slot = call.has(1) ? 1 : 0;
  const Heads keys = heads_in(call, key_slot, "num_heads");
  // Given the past's length, the cache is a buffer that has room for the new tokens.
  const int64_t total = past_length(call, 6) + (call.has(8) && call.has(6) ? 0 : keys.length);
  attend(call, heads_in(call, 0, "num_heads"), keys,
         heads_in(call, call.has(2) ? 2 : key_slot, "num_heads"), total, false);
}

void group_query_attention(Call& call) {
  const int64_t count = call.integer("num_heads");
  const int64_t shared = call.integer("kv_num_heads");
  const bool packed = !call.has(1);
  const int64_t width = over(call.dim(0, 2), packed ? count + 2 * shared : count);
  const Heads queries{call.dim(0, 0), count, call.dim(0, 1), width};
  const Heads keys{queries.batch, shared, call.dim(packed ? 0 : 1, 1), width};
  const int64_t past = past_length(call, 3);
  const auto given = call.has(6) ? call.in(6).scalar() : std::nullopt;
  const int64_t total = given ? to_integer(*given) : past + keys.length;
  if (!given && past > 0)
    call.assume("GroupQueryAttention's total length is taken as its cache's and its new tokens");
  attend(call, queries, keys, keys, total, false);
  for (const size_t cache : {1, 2}) {  // It may be a buffer, and quantized.
    if (!call.has(cache + 2)) continue;
    Value& present = call.outputs[cache];
    present = {call.in(cache + 2).type, part(call.shape(cache + 2), 0, -2)};
    present.shape = present.shape + Shape{std::max(past, total), call.dim(cache + 2, -1)};
    check_shape(present.shape);
  }
}

// ONNX Runtime's first fused attention also projects its input.
void projecting_attention(Call& call) {
  const bool quantized = call.type == "com.microsoft.QAttention";
  const size_t past_slot = quantized ? 8 : 4;
  const Ints widths = call.list("qkv_hidden_sizes", 3, call.dim(1, 1) / 3);
  const int64_t count = call.integer("num_heads");
  const Heads queries{call.dim(0, 0), count, call.dim(0, 1), over(widths[0], count)};
  const bool buffered = call.integer("past_present_share_buffer", 0) != 0;
  const int64_t total = past_length(call, past_slot) + (buffered ? 0 : queries.length);
  const Type type = call.in(quantized ? 3 : 0).type;
  call.give(type, {queries.batch, queries.length, widths[2]});
  call.give(type, {2, queries.batch, count, total, queries.width});
  call.count_products(queries.batch * queries.length, call.in(1).size());
  count_attention(call, queries, total, over(widths[2], count));
}

// Each token writes to its head's state and reads it; a delta rule reads it once more.
void linear_attention(Call& call) {
  const int64_t query_heads = call.integer("q_num_heads");
  const int64_t own_heads = call.integer("v_num_heads", 0);
  const int64_t state_heads = own_heads > 0 ? own_heads : call.integer("kv_num_heads");
  const int64_t read_heads = own_heads > 0 ? own_heads : std::max(query_heads, state_heads);
  const Shape tokens = part(call.shape(0, 3), 0, 2);
  const Shape state = {state_heads, over(call.dim(0, 2), query_heads),
                       over(call.dim(2, 2), state_heads)};
  call.give(tokens + Shape{times(read_heads, state[2])});
  call.give(call.in(call.has(3) ? 3 : 0).type, Shape{tokens[0]} + state);
  call.give(call.outputs[1].type, tokens + state);
  const int64_t passes = call.text("update_rule", "gated_delta").ends_with("delta") ? 2 : 1;
  call.count_products(product(tokens),
                      product({passes * state_heads + read_heads, state[1], state[2]}));
}

constexpr Rule kAttentionRules[] = {
    {"Attention ai.onnx.preview.FlexAttention", standard_attention, Kind::kAttention, "-"},
    {"ms.MultiHeadAttention", multi_head_attention, Kind::kAttention, "---w"},
    {"ms.GroupQueryAttention", group_query_attention, Kind::kAttention, "-----------w--ww"},
    {"ms.Attention", projecting_attention, Kind::kAttention, "aww"},
    {"ms.QAttention", projecting_attention, Kind::kAttention, "aww-q--q"},
    {"LinearAttention ms.LinearAttention", linear_attention, Kind::kAttention, "-"},
    {"RotaryEmbedding ms.RotaryEmbedding ms.MRotaryEmbedding", same_shape},
};

}  // namespace

std::span<const Rule> attention_rules() { return kAttentionRules; }

}  // namespace tokenyard::onnx
