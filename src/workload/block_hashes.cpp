#include "workload/block_hashes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>

#include "base/random.h"

namespace tokenyard {
namespace {

bool is_gap(char c) {
  return c == ',' || c == ' ' || c == '"' || c == '\'' || c == ';' || c == '|' || c == '\t' ||
         c == '\n';
}

// Takes the next item from the front of a list; empty if there is none.
std::string_view take_item(std::string_view& list) {
  const auto start = std::find_if_not(list.begin(), list.end(), is_gap);
  const auto end = std::find_if(start, list.end(), is_gap);
  list = {end, list.end()};
  return {start, end};
}

// A hash is a whole number, or a word such as a hexadecimal digest.
std::optional<uint64_t> parse_hash(std::string_view item) {
  if (item.ends_with(".0")) item.remove_suffix(2);
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(item.data(), item.data() + item.size(), number);
  if (error == std::errc() && end == item.data() + item.size()) return number;
  const bool word = std::all_of(item.begin(), item.end(), [](unsigned char c) {
    return std::isalnum(c) || c == '-' || c == '_' || c == '+' || c == '/' || c == '=';
  });
  if (!word || item == "null" || item == "None" || item == "NaN") return std::nullopt;
  return hash_text(item);
}

}  // namespace

void read_block_hashes(const Table& table, Table::Column column, int32_t block_tokens,
                       int32_t input_tokens, std::vector<PrefixSegment>& segments) {
  std::string_view list = table.text(column);
  if (list.starts_with('[') && list.ends_with(']')) list = list.substr(1, list.size() - 2);

  int64_t count = 0;
  uint64_t key = 0;
  for (std::string_view item; !(item = take_item(list)).empty();) {
    const auto hash = parse_hash(item);
    if (!hash) {
      throw table.cell_error(column, "is not a list of hashes",
                             "write it as [7, 8, 9], or ignore it with --columns hashes=none");
    }
    const auto end = static_cast<int32_t>(std::min<int64_t>(++count * block_tokens, input_tokens));
    key = mix(mix(key, *hash), end);
    segments.push_back({key, end});
  }

  const int64_t expected = ceil_div(input_tokens, block_tokens);
  if (count == 0 || count == expected || count == input_tokens / block_tokens) return;
  throw table.cell_error(
      column,
      fmt::format("has {} hashes, but {} tokens in blocks of {} need {}", count, input_tokens,
                  block_tokens, expected),
      "give the block size with --columns hashes=COLUMN:TOKENS, or ignore them with hashes=none");
}

}  // namespace tokenyard
