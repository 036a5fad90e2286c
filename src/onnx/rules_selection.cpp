// Operators whose outputs are as long as the data makes them.

#include <algorithm>
#include <bit>
#include <set>

#include "onnx/rules.h"

namespace tokenyard::onnx {
namespace {

int64_t count_true(Call& call, const Value& mask) {
  if (mask.numbers || mask.size() == 0) {
    call.budget().spend(mask.size());
    return mask.size() == 0 ? 0 : mask.size() - std::ranges::count(*mask.numbers, 0);
  }
  const auto size = static_cast<double>(mask.size());
  const auto density = mask.spread.density;
  if (!density) {
    call.assume(call.type + " depends on run-time values, and is taken to keep them all");
    return mask.size();
  }
  const bool certain = mask.tensor < 0 && (*density == 0 || *density == 1);
  if (certain) return to_integer(size * *density);
  call.assume(call.type +
              " depends on run-time choices, such as of experts, which are taken to "
              "be spread evenly");
  return std::min(call.apportioner().round(size * *density, mask.tensor), mask.size());
}

void non_zero(Call& call) {
  const Value& mask = call.in(0);
  call.give(Type::kInt64, {mask.rank(), count_true(call, mask)});
  if (!mask.numbers) return;
  std::vector<Ints> found;
  for_each_index(mask.shape, [&](const Ints& index) {
    if (mask.at(index) != 0) found.push_back(index);
  });
  call.fold([&](const Ints& index) { return static_cast<double>(found[index[1]][index[0]]); });
}

// The input with `count` slices along its axis, or flat if the node has none.
Shape with_length(const Call& call, int64_t count) {
  if (!call.find("axis")) return {count};
  Shape shape = call.shape(0);
  shape[call.axis(0)] = count;
  return shape;
}

void compress(Call& call) { call.give_rearranged(with_length(call, count_true(call, call.in(1)))); }

void unique(Call& call) {
  const Value& input = call.in(0);
  const bool flat = !call.find("axis");
  const int64_t length = flat ? input.size() : call.dim(0, call.axis(0));
  int64_t count = length;
  if (input.numbers && input.size() > 0) {
    call.budget().spend(input.size());
    std::vector<Ints> slices(length);
    for_each_index(input.shape, [&](const Ints& index) {
      slices[flat ? offset_in(input.shape, index) : index[call.axis(0)]].push_back(
          std::bit_cast<int64_t>(input.at(index) +
                                 0.0));  // Adding zero merges it with its negative.
    });
    count = std::ssize(std::set(slices.begin(), slices.end()));
  } else if (length > 0) {
    if (flat && input.spread.choices > 0) count = std::min(length, input.spread.choices);
    call.assume("Unique depends on run-time values, which are taken to differ wherever they can");
  }
  call.give(with_length(call, count));
  for (const int64_t size : {count, length, count}) call.give(Type::kInt64, {size});
}

void suppress_boxes(Call& call) {
  int64_t boxes = call.has(2) ? call.dim(1, 2) : 0;
  if (const auto most = call.has(2) ? call.in(2).scalar() : std::nullopt)
    boxes = std::clamp<int64_t>(to_integer(*most), 0, boxes);
  call.assume("NonMaxSuppression depends on run-time values, and is taken to keep all that it may");
  call.give(Type::kInt64, {product({call.dim(1, 0), call.dim(1, 1), boxes}), 3});
}

void normalize_strings(Call& call) {
  if (call.find("stopwords")) call.assume("StringNormalizer is taken to find no stop words");
  same_shape(call);
}

void split_strings(Call& call) {
  call.assume("StringSplit depends on run-time values, and is taken to find one piece in each");
  call.give(call.shape(0) + Shape{1});
  call.give(Type::kInt64, call.shape(0));
}

void count_n_grams(Call& call) {
  const Ints indices = call.attribute("ngram_indexes").integers;
  if (indices.empty() || std::ssize(indices) > kMaxListLength) throw Undecided();
  call.budget().spend(std::ssize(indices));
  call.give(Type::kFloat32, part(call.shape(0), 0, -1) + Shape{std::ranges::max(indices) + 1});
}

void decode_image(Call& /*call*/) { throw Undecided(); }

constexpr Rule kSelectionRules[] = {
    {"NonZero", non_zero, Kind::kElementwise, "-"},
    {"Compress", compress},
    {"Unique", unique},
    {"NonMaxSuppression", suppress_boxes, Kind::kElementwise, "-"},
    {"StringNormalizer", normalize_strings},
    {"StringSplit", split_strings},
    {"TfIdfVectorizer", count_n_grams},
    {"ImageDecoder", decode_image},
};

}  // namespace

std::span<const Rule> selection_rules() { return kSelectionRules; }

}  // namespace tokenyard::onnx
