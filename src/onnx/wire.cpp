#include "onnx/wire.h"

#include <algorithm>
#include <cstring>

#include "onnx/limits.h"
#include "onnx/parse.h"

namespace tokenyard::onnx {

using WireType = protozero::pbf_wire_type;

// Touching one byte maps its neighbours too, up to megabytes of them, so the headers of a few
// thousand tensors would bring in the whole file.
void Wire::reached(const char* position) {
  constexpr ptrdiff_t kStride = 8 << 20;
  if (position - released_at_ < kStride) return;
  release_();
  released_at_ = position;
}

void Wire::keep(size_t bytes) {
  constexpr int64_t kMaxMebibytes = 512;
  kept_bytes_ += static_cast<int64_t>(bytes);
  check_limit(kept_bytes_ >> 20, kMaxMebibytes, "MiB of nodes and names, weights apart");
}

bool Message::next() {
  if (unread_) reader_.skip();
  unread_ = reader_.next();
  if (unread_) wire_.reached(reader_.data().data());
  return unread_;
}

void Message::take(WireType type) {
  if (reader_.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
  unread_ = false;
}

int64_t Message::integer() {
  take(WireType::varint);
  return std::clamp(reader_.get_int64(), -kHuge, kHuge);
}

std::string_view Message::bytes() {
  take(WireType::length_delimited);
  const protozero::data_view view = reader_.get_view();
  return {view.data(), view.size()};
}

std::string Message::text() {
  const std::string_view raw = bytes();
  check_limit(std::ssize(raw), kMaxTextBytes, "bytes in a name");
  std::string clean = clean_text(raw);
  wire_.keep(sizeof(std::string) + clean.size());
  return clean;
}

void Message::append_integers(Ints& list, int64_t most) {
  if (reader_.wire_type() != WireType::length_delimited) {
    const int64_t value = integer();
    if (std::ssize(list) <= most) list.push_back(value);
    return;
  }
  const std::string_view packed = bytes();
  const char* const end = packed.data() + packed.size();
  for (const char* at = packed.data(); at != end && std::ssize(list) <= most;) {
    const auto value = static_cast<int64_t>(protozero::decode_varint(&at, end));
    list.push_back(std::clamp(value, -kHuge, kHuge));
  }
}

template <typename Float>
int64_t Message::append_floats(std::vector<double>& list, int64_t most) {
  if (reader_.wire_type() != WireType::length_delimited) {
    take(sizeof(Float) == 4 ? WireType::fixed32 : WireType::fixed64);
    const double value = sizeof(Float) == 4 ? reader_.get_float() : reader_.get_double();
    if (std::ssize(list) <= most) list.push_back(value);
    return 1;
  }
  const std::string_view packed = bytes();
  const auto count = static_cast<int64_t>(packed.size() / sizeof(Float));
  for (int64_t i = 0; i < count && std::ssize(list) <= most; ++i) {
    Float value = 0;
    std::memcpy(&value, packed.data() + i * sizeof(Float), sizeof(Float));
    list.push_back(value);
  }
  return count;
}

template int64_t Message::append_floats<float>(std::vector<double>&, int64_t);
template int64_t Message::append_floats<double>(std::vector<double>&, int64_t);

}  // namespace tokenyard::onnx
