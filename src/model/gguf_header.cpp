#include "model/gguf_header.h"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "base/text.h"
#include "model/fields.h"

namespace tokenyard {
namespace {

using enum NumberType;

constexpr uint64_t kLargestHeaderBytes = uint64_t{256} << 20;
constexpr uint64_t kLongestText = 1024;
constexpr int64_t kMostValues = int64_t{1} << 40;

enum ValueType : uint32_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kFloat,
  kBool,
  kString,
  kArray,
  kU64,
  kI64,
  kDouble
};

struct TensorType {
  uint32_t id;
  int block_values;
  int block_bytes;
  NumberType type = kGguf;
};

// The numbering of ggml_type.
constexpr TensorType kTensorTypes[] = {
    {0, 1, 4, kF32},      {1, 1, 2, kF16},      {30, 1, 2, kBf16},
    {39, 32, 17, kMxfp4}, {40, 64, 36, kNvfp4}, {2, 32, 18},  // Q4_0
    {3, 32, 20},                                              // Q4_1
    {6, 32, 22},                                              // Q5_0
    {7, 32, 24},                                              // Q5_1
    {8, 32, 34},                                              // Q8_0
    {10, 256, 84},                                            // Q2_K
    {11, 256, 110},                                           // Q3_K
    {12, 256, 144},                                           // Q4_K
    {13, 256, 176},                                           // Q5_K
    {14, 256, 210},                                           // Q6_K
    {15, 256, 292},                                           // Q8_K
    {16, 256, 66},                                            // IQ2_XXS
    {17, 256, 74},                                            // IQ2_XS
    {18, 256, 98},                                            // IQ3_XXS
    {19, 256, 50},                                            // IQ1_S
    {20, 32, 18},                                             // IQ4_NL
    {21, 256, 110},                                           // IQ3_S
    {22, 256, 82},                                            // IQ2_S
    {23, 256, 136},                                           // IQ4_XS
    {29, 256, 56},                                            // IQ1_M
    {34, 256, 54},                                            // TQ1_0
    {35, 256, 66},                                            // TQ2_0
    {41, 128, 18},                                            // Q1_0
};

class Reader {
 public:
  explicit Reader(const std::filesystem::path& path)
      : name_(printable(path.string())), stream_(path, std::ios::binary) {
    if (!stream_) {
      throw Error(fmt::format("cannot read {}: {}", name_, std::strerror(errno)),
                  "check the path and its permissions");
    }
  }

  template <typename Number>
  Number read() {
    Number value{};
    take(sizeof value, reinterpret_cast<char*>(&value));
    return value;
  }

  // Longer texts are templates and licences, and read as empty.
  std::string text() {
    const auto size = read<uint64_t>();
    std::string result(size <= kLongestText ? size : 0, '\0');
    take(size, size <= kLongestText ? result.data() : nullptr);
    return result;
  }

  uint64_t count(std::string_view what, uint64_t limit) {
    const auto value = read<uint64_t>();
    if (value > limit)
      throw damaged(fmt::format("{} {} are past the limit of {}", value, what, limit));
    return value;
  }

  Error damaged(const std::string& problem) const {
    return {fmt::format("{}: at byte {}: {}", name_, offset_, problem),
            "check that this is a whole GGUF file, or download it again"};
  }

  uint64_t offset() const { return offset_; }

 private:
  void take(uint64_t size, char* destination) {
    if (size > kLargestHeaderBytes - offset_) {
      throw damaged(
          fmt::format("the header is larger than the limit of {} bytes", kLargestHeaderBytes));
    }
    destination ? stream_.read(destination, size) : stream_.ignore(size);
    if (static_cast<uint64_t>(stream_.gcount()) != size)
      throw damaged("the file ends within its header");
    offset_ += size;
  }

  std::string name_;
  std::ifstream stream_;
  uint64_t offset_ = 0;
};

double read_number(Reader& reader, uint32_t type, const std::string& key) {
  switch (type) {
    case kU8:
    case kBool: return reader.read<uint8_t>();
    case kI8: return reader.read<int8_t>();
    case kU16: return reader.read<uint16_t>();
    case kI16: return reader.read<int16_t>();
    case kU32: return reader.read<uint32_t>();
    case kI32: return reader.read<int32_t>();
    case kU64: return reader.read<uint64_t>();
    case kI64: return reader.read<int64_t>();
    case kFloat: return reader.read<float>();
    case kDouble: return reader.read<double>();
    default:
      throw reader.damaged(fmt::format("{} has the unknown value type {}", quote(key), type));
  }
}

void read_entry(Reader& reader, GgufHeader& header) {
  const std::string key = reader.text();
  auto type = reader.read<uint32_t>();
  if (type == kString) {
    header.texts[key] = reader.text();
    return;
  }
  uint64_t count = 1;
  if (type == kArray) {
    type = reader.read<uint32_t>();
    count = reader.count("list entries", kLargestSize);
  }
  const bool wanted = count <= kMostLayers && !key.starts_with("tokenizer.");
  for (uint64_t i = 0; i < count; ++i) {
    if (type == kString) {
      reader.text();
    } else if (const double value = read_number(reader, type, key); wanted) {
      header.numbers[key].push_back(value);
    }
  }
}

WeightFormat read_format(Reader& reader, const GgufTensor& tensor) {
  const auto id = reader.read<uint32_t>();
  for (const TensorType& type : kTensorTypes) {
    if (type.id == id) return {type.type, 8.0 * type.block_bytes / type.block_values, false};
  }
  throw reader.damaged(fmt::format("tensor {} has the unknown type {}", quote(tensor.name), id));
}

GgufTensor read_tensor(Reader& reader) {
  GgufTensor tensor{.name = reader.text(), .values = 1};
  const auto rank = reader.read<uint32_t>();
  if (rank > 4)
    throw reader.damaged(fmt::format("tensor {} has {} dimensions", quote(tensor.name), rank));
  for (uint32_t i = 0; i < rank; ++i) {
    const auto side = reader.read<int64_t>();
    if (side < 1 || side > kLargestSize || side > kMostValues / tensor.values) {
      throw reader.damaged(
          fmt::format("tensor {} cannot have a side of {}", quote(tensor.name), side));
    }
    tensor.shape.push_back(side);
    tensor.values *= side;
  }
  tensor.format = read_format(reader, tensor);
  reader.read<uint64_t>();  // Its offset.
  return tensor;
}

void check_version(Reader& reader) {
  if (reader.read<std::array<char, 4>>() != std::array{'G', 'G', 'U', 'F'}) {
    throw reader.damaged("the file does not start with 'GGUF'; a Git LFS pointer does not");
  }
  const auto version = reader.read<uint32_t>();
  if (version == 2 || version == 3) return;
  throw Error(reader.damaged(fmt::format("GGUF version {} is not supported", version)).what(),
              "convert the model again, to a little-endian file of version 2 or 3");
}

}  // namespace

GgufHeader read_gguf_header(const std::filesystem::path& path) {
  Reader reader(path);
  check_version(reader);
  const uint64_t tensors = reader.count("tensors", kMostGgufEntries);
  const uint64_t entries = reader.count("metadata entries", kMostGgufEntries);
  GgufHeader header;
  for (uint64_t i = 0; i < entries; ++i) read_entry(reader, header);
  double bytes = 0;
  for (uint64_t i = 0; i < tensors; ++i)
    bytes += header.tensors.emplace_back(read_tensor(reader)).bytes();
  std::error_code unknown_size;
  header.truncated = std::filesystem::file_size(path, unknown_size) < reader.offset() + bytes;
  return header;
}

}  // namespace tokenyard
