#include <bit>
#include <cmath>
#include <cstring>

#include "base/text.h"
#include "onnx/limits.h"
#include "onnx/wire.h"

namespace tokenyard::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "raw_data is little-endian");

// Longer lists of floats are weights, and never decide a shape.
constexpr int64_t kMaxKeptFloats = 64;

double from_half(uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double size = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits & 0x8000 ? -size : size;
}

double from_bits(uint64_t bits, Type type) {
  switch (type) {
    case Type::kFloat16: return from_half(bits);
    case Type::kBfloat16: return std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
    case Type::kFloat32: return std::bit_cast<float>(static_cast<uint32_t>(bits));
    case Type::kFloat64: return std::bit_cast<double>(bits);
    default: break;
  }
  if (traits(type).family != TypeTraits::Family::kSigned) return static_cast<double>(bits);
  const int spare = 64 - traits(type).bits;
  return static_cast<double>(static_cast<int64_t>(bits << spare) >> spare);
}

bool is_plain_float(Type type) {
  return type == Type::kFloat32 || type == Type::kFloat16 || type == Type::kBfloat16 ||
         type == Type::kFloat64;
}

bool worth_decoding(const Stored& tensor) {
  const int bits = traits(tensor.type).bits;
  const int64_t count = product(tensor.shape);
  if (is_float(tensor.type)) return is_plain_float(tensor.type) && count <= kMaxKeptFloats;
  if (is_quantized(tensor.type)) return bits >= 8 && count <= kMaxKeptFloats;
  return tensor.type != Type::kString && count <= kMaxFolded;
}

// The three places where a tensor's values may be.
struct Payload {
  std::string_view raw;
  Ints integers;
  std::vector<double> floats;
};

double raw_value(std::string_view raw, Type type, size_t position) {
  const size_t width = traits(type).bits / 8;
  uint64_t bits = 0;
  std::memcpy(&bits, raw.data() + position * width, width);
  return from_bits(bits, type);
}

bool is_whole(std::string_view raw, const Stored& tensor) {
  return !raw.empty() && static_cast<double>(raw.size()) == tensor.bytes;
}

std::optional<std::array<double, 4>> corners_of(const Stored& tensor, std::string_view raw) {
  if (tensor.shape.size() != 2 || !is_plain_float(tensor.type) || !is_whole(raw, tensor))
    return std::nullopt;
  const int64_t columns = tensor.shape[1];
  const int64_t count = product(tensor.shape);
  const auto at = [&](int64_t position) { return raw_value(raw, tensor.type, position); };
  return std::array{at(0), at(columns - 1), at(count - columns), at(count - 1)};
}

Numbers decode(const Stored& tensor, Payload payload) {
  std::vector<double> numbers = std::move(payload.floats);
  const size_t count = product(tensor.shape);
  for (const int64_t bits : payload.integers) numbers.push_back(from_bits(bits, tensor.type));
  if (is_whole(payload.raw, tensor)) {
    for (size_t i = 0; i < count; ++i) numbers.push_back(raw_value(payload.raw, tensor.type, i));
  }
  if (numbers.size() != count) return nullptr;  // External, or stripped.
  return std::make_shared<const std::vector<double>>(std::move(numbers));
}

void read_location(Message entry, Stored& tensor) {
  enum { kKey = 1, kValue };
  std::string key;
  std::string value;
  while (entry.next()) {
    if (entry.field() == kKey) key = entry.text();
    if (entry.field() == kValue) value = entry.text();
  }
  if (key == "location") tensor.location = std::move(value);
}

void check_stored(const Stored& tensor) {
  try {
    check_shape(tensor.shape);
  } catch (const Error& error) {
    throw Error("tensor " + quote(tensor.name) + ": " + error.what(),
                "the file is probably damaged, so export it again");
  }
}

}  // namespace

Stored parse_tensor(Message message) {
  enum { kDims = 1, kType, kFloats = 4, kInt32s, kInt64s = 7, kName, kRaw, kDoubles, kUint64s };
  constexpr int kExternal = 13;
  Stored tensor;
  Payload payload;
  while (message.next()) {
    switch (message.field()) {
      case kDims: message.append_integers(tensor.shape, kMaxRank); break;
      case kType: tensor.type = type_of(message.integer()); break;
      case kName: tensor.name = message.text(); break;
      case kRaw: payload.raw = message.bytes(); break;
      case kExternal: read_location(message.message(), tensor); break;
      case kFloats: message.append_floats<float>(payload.floats, kMaxKeptFloats); break;
      case kDoubles: message.append_floats<double>(payload.floats, kMaxKeptFloats); break;
      case kInt32s:
      case kInt64s:
      case kUint64s: message.append_integers(payload.integers, kMaxFolded); break;
      default: break;
    }
  }
  check_stored(tensor);
  tensor.bytes = static_cast<double>(over_up(product(tensor.shape) * traits(tensor.type).bits, 8));
  tensor.corners = corners_of(tensor, payload.raw);
  if (worth_decoding(tensor)) tensor.numbers = decode(tensor, std::move(payload));
  message.wire().keep(sizeof(tensor) + (tensor.numbers ? 8 * tensor.numbers->size() : 0));
  return tensor;
}

Stored parse_sparse_tensor(Message message) {
  enum { kValues = 1, kIndices, kDims };
  Stored values;
  Stored indices;
  Shape shape;
  while (message.next()) {
    if (message.field() == kValues) values = parse_tensor(message.message());
    if (message.field() == kIndices) indices = parse_tensor(message.message());
    if (message.field() == kDims) message.append_integers(shape, kMaxRank);
  }
  Stored tensor{values.name, values.type, shape, nullptr, values.bytes + indices.bytes};
  check_stored(tensor);
  message.wire().keep(sizeof(tensor));
  return tensor;
}

}  // namespace tokenyard::onnx
