#pragma once

#include <protozero/pbf_reader.hpp>

#include <functional>
#include <string>
#include <string_view>

#include "onnx/file.h"

namespace tokenyard::onnx {

// What the messages of one file share: the bounds on memory.
class Wire {
 public:
  Wire(std::string_view bytes, std::function<void()> release)
      : released_at_(bytes.data()), release_(std::move(release)) {}

  void reached(const char* position);
  void keep(size_t bytes);

 private:
  const char* released_at_;
  std::function<void()> release_;
  int64_t kept_bytes_ = 0;
};

// The fields of one protobuf message, in turn. A field that is not read is skipped untouched.
// Bad bytes throw protozero::exception.
class Message {
 public:
  Message(std::string_view bytes, Wire& wire) : reader_(bytes.data(), bytes.size()), wire_(wire) {}

  bool next();
  uint32_t field() const { return reader_.tag(); }
  Wire& wire() const { return wire_; }

  int64_t integer();
  std::string_view bytes();
  std::string text();
  Message message() { return {bytes(), wire_}; }

  // These append a repeated field, packed or not, but stop growing beyond `most`. The second takes
  // float or double, and returns how many there were.
  void append_integers(Ints& list, int64_t most);
  template <typename Float>
  int64_t append_floats(std::vector<double>& list, int64_t most);

 private:
  void take(protozero::pbf_wire_type type);

  protozero::pbf_reader reader_;
  Wire& wire_;
  bool unread_ = false;
};

Stored parse_tensor(Message message);
Stored parse_sparse_tensor(Message message);

}  // namespace tokenyard::onnx
