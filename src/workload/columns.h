#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/table.h"
#include "workload/fields.h"

namespace tokenyard {

inline constexpr int32_t kMooncakeBlockTokens = 512;

// Which column holds each field: the one that --columns names, or else one with a known name.
class ColumnMap {
 public:
  // `text` is the value of --columns. Throws Error.
  explicit ColumnMap(std::string_view text);

  // Every name that bind() looks for.
  std::vector<std::string> wanted_names() const;

  // Finds the fields that have no column yet. JSON can gain columns, so this may be called again.
  // Throws Error if a field has two candidates, or if one that every row needs has none.
  void bind(const Table& table);

  // Throws Error if --columns names a column that never appeared.
  void check_all_found(const Table& table) const;

  std::optional<Table::Column> operator[](Field field) const {
    return found_[static_cast<size_t>(field)];
  }

  // From --columns, or from a name such as time_ms.
  std::optional<TimeUnit> time_unit() const { return time_unit_; }
  std::optional<int32_t> block_tokens() const { return block_tokens_; }
  bool is_turned_off(Field field) const;

 private:
  void parse_entry(std::string_view entry);
  std::string_view take_suffix(Field field, std::string_view value);

  std::array<std::string, kFieldCount> named_;  // Empty where --columns says nothing.
  std::array<std::optional<Table::Column>, kFieldCount> found_;
  std::optional<TimeUnit> time_unit_;
  std::optional<int32_t> block_tokens_;
};

}  // namespace tokenyard
