// GGUF is fuzzed twice: as bytes, which tries the header's reader, and as a listing in text, whose
// mutations stay well formed and so try what is made of the header.

#include "model/gguf.h"

#include "base/text.h"
#include "fuzz/deployments.h"
#include "fuzz/target.h"

namespace tokenyard {
namespace {

struct GgufSection {
  template <typename Number>
  GgufSection& number(Number value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }
  GgufSection& text(std::string_view value) {
    number<uint64_t>(value.size()).bytes += value;
    return *this;
  }

  uint64_t entries = 0;
  std::string bytes;
};

void add_gguf_key(std::string_view key, std::string_view value, GgufSection& keys) {
  constexpr uint32_t kString = 8;
  constexpr uint32_t kArray = 9;
  constexpr uint32_t kDouble = 12;
  const std::vector<std::string_view> items = split(value, ' ');
  ++keys.entries;
  keys.text(key);
  if (!parse_number(items[0])) {
    keys.number(kString).text(value);
    return;
  }
  if (items.size() > 1) keys.number(kArray);
  keys.number(kDouble);
  if (items.size() > 1) keys.number<uint64_t>(items.size());
  for (const std::string_view item : items) keys.number(parse_number(item).value_or(0));
}

void add_gguf_tensor(std::string_view name, std::string_view value, GgufSection& tensors) {
  const std::vector<std::string_view> items = split(value, ' ');
  ++tensors.entries;
  tensors.text(name).number<uint32_t>(items.size() - 1);
  for (size_t i = 1; i < items.size(); ++i) tensors.number(parse_integer(items[i]).value_or(1));
  tensors.number<uint32_t>(parse_integer(items[0]).value_or(0)).number<uint64_t>(0);
}

// The first line is the architecture, and each other "KEY = VALUE..." or "TENSOR: TYPE SIDE...".
std::string gguf_from_listing(std::string_view listing) {
  const std::vector<std::string_view> lines = split(listing, '\n');
  GgufSection keys;
  GgufSection tensors;
  add_gguf_key("general.architecture", lines[0], keys);
  for (const std::string_view line : lines) {
    if (const auto key = split(line, '='); key.size() == 2) {
      add_gguf_key(std::string(lines[0]).append(".").append(key[0]), key[1], keys);
    } else if (const auto tensor = split(line, ':'); tensor.size() == 2) {
      add_gguf_tensor(tensor[0], tensor[1], tensors);
    }
  }
  GgufSection start{.bytes = "GGUF"};
  start.number<uint32_t>(3).number(tensors.entries).number(keys.entries);
  return start.bytes + keys.bytes + tensors.bytes;
}

void fuzz_gguf(std::string_view bytes, const TempDir& dir) {
  exercise_model(read_gguf(dir.write("model.gguf", bytes)));
}

void fuzz_gguf_listing(std::string_view listing, const TempDir& dir) {
  fuzz_gguf(gguf_from_listing(listing), dir);
}

std::vector<std::string> gguf_files() {
  std::vector<std::string> files = checkout_files({"tests/fuzz/seeds/gguf-listing"});
  for (std::string& file : files) file = gguf_from_listing(file);
  return files;
}

const std::vector<std::string> kGgufSources = {"src/model/gguf.cpp", "src/model/gguf_layers.cpp"};
const FuzzRegistration kGgufBytes({"gguf", fuzz_gguf, kGgufSources, gguf_files});
const FuzzRegistration kGgufListing({"gguf-listing", fuzz_gguf_listing, kGgufSources});

}  // namespace
}  // namespace tokenyard
