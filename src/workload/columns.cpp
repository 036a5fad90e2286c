#include "workload/columns.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "workload/request.h"

namespace tokenyard {
namespace {

using Column = Table::Column;

constexpr std::string_view kTurnedOff = "none";
constexpr const char* kSyntaxHint =
    "write FIELD=COLUMN pairs, such as time=ts:ms,input=usage.prompt_tokens,output=3";

std::optional<Column> find_named(const Table& table, const std::string& name) {
  if (const auto column = table.find(name)) return column;
  const auto number = table.is_json() ? std::nullopt : parse_integer(name);
  if (!number) return std::nullopt;
  if (*number >= 1 && *number <= std::ssize(table.names())) return *number - 1;
  throw Error(fmt::format("{}: there is no column {}", table.name(), *number),
              fmt::format("its columns are numbered from 1 to {}", table.names().size()));
}

std::optional<Column> find_known(const Table& table, Field field) {
  std::vector<std::string> names;
  for (const std::string& name : table.names()) names.push_back(fold_name(name));
  for (std::vector<std::string>& spellings : spellings_of(field)) {
    for (std::string& spelling : spellings) spelling = fold_name(spelling);
    const auto find_from = [&](auto start) {
      return std::find_first_of(start, names.end(), spellings.begin(), spellings.end());
    };
    const auto first = find_from(names.begin());
    if (first == names.end()) continue;
    const auto second = find_from(first + 1);
    if (second == names.end()) return first - names.begin();
    throw Error(fmt::format("{}: both {} and {} could be the {}", table.place(),
                            table.describe(first - names.begin()),
                            table.describe(second - names.begin()), key_of(field)),
                fmt::format("choose one with --columns {}=COLUMN", key_of(field)));
  }
  return std::nullopt;
}

Error lengths_not_found(const Table& table, Field field) {
  const std::vector<std::string> names = table.some_names();
  if (names.empty() && !table.is_json()) {
    return {table.name() + ": there is no header to name the columns",
            "give their numbers, such as --columns time=1,input=2,output=3"};
  }
  return {
      fmt::format("{}: no column has a known name for the {} tokens", table.place(), key_of(field)),
      fmt::format("name it with --columns {}=COLUMN; the columns are {}", key_of(field),
                  printable(join(names, ", ")))};
}

}  // namespace

ColumnMap::ColumnMap(std::string_view text) {
  try {
    for (const std::string_view entry : split(text, ',')) {
      if (!entry.empty()) parse_entry(entry);
    }
  } catch (const Error& error) {
    throw error.at("--columns");
  }
}

void ColumnMap::parse_entry(std::string_view entry) {
  const size_t equals = entry.find('=');
  const auto malformed = [&] { return Error(quote(entry) + " is not FIELD=COLUMN", kSyntaxHint); };
  if (equals == std::string_view::npos) throw malformed();
  const Field field = parse_field(trim(entry.substr(0, equals)));
  std::string& name = named_[static_cast<size_t>(field)];
  if (!name.empty()) throw Error(fmt::format("{} is given twice", key_of(field)), "keep one");
  name = take_suffix(field, trim(entry.substr(equals + 1)));
  if (name.empty()) throw malformed();
  if (is_turned_off(field) && (field == Field::kInput || field == Field::kOutput)) {
    throw Error(fmt::format("{} cannot be none", key_of(field)), "a trace needs both lengths");
  }
}

// Reads the unit or the block size after a colon, and returns what comes before it.
std::string_view ColumnMap::take_suffix(Field field, std::string_view value) {
  const size_t colon = value.rfind(':');
  if (colon == std::string_view::npos) return value;
  const std::string_view suffix = trim(value.substr(colon + 1));
  if (field == Field::kTime) {
    time_unit_ = parse_time_unit(suffix);
    if (!time_unit_) throw Error(quote(suffix) + " is not a unit of time", "use s, ms, us or ns");
  } else if (field == Field::kHashes) {
    const auto tokens = parse_integer(suffix);
    if (!tokens || *tokens < 1 || *tokens > kMaxRequestTokens) {
      throw Error(quote(suffix) + " is not a block size",
                  "give the tokens that one hash covers, such as hashes=hash_ids:16");
    }
    block_tokens_ = *tokens;
  } else {
    return value;
  }
  return trim(value.substr(0, colon));
}

std::vector<std::string> ColumnMap::wanted_names() const {
  std::vector<std::string> names;
  for (size_t i = 0; i < kFieldCount; ++i) {
    // A column's number is not looked for, or a row of data could pass for the header.
    if (!named_[i].empty() && !parse_integer(named_[i])) names.push_back(named_[i]);
    for (const std::vector<std::string>& spellings : spellings_of(static_cast<Field>(i))) {
      names.insert(names.end(), spellings.begin(), spellings.end());
    }
  }
  return names;
}

void ColumnMap::bind(const Table& table) {
  for (size_t i = 0; i < kFieldCount; ++i) {
    const auto field = static_cast<Field>(i);
    if (found_[i] || named_[i].empty() || is_turned_off(field)) continue;
    found_[i] = find_named(table, named_[i]);
    const bool may_come_later = table.is_json() && field >= Field::kHashes;
    if (!found_[i] && !may_come_later) table.require(named_[i]);
  }
  for (size_t i = 0; i < kFieldCount; ++i) {
    if (found_[i] || !named_[i].empty()) continue;
    // What --columns gave to one field is not also another's for having its name.
    const auto column = find_known(table, static_cast<Field>(i));
    if (std::find(found_.begin(), found_.end(), column) == found_.end()) found_[i] = column;
  }
  for (const Field field : {Field::kInput, Field::kOutput}) {
    if (!(*this)[field]) throw lengths_not_found(table, field);
  }
  if (const auto time = (*this)[Field::kTime]; time && !time_unit_) {
    time_unit_ = unit_in_name(table.names()[*time]);
  }
}

void ColumnMap::check_all_found(const Table& table) const {
  for (size_t i = 0; i < kFieldCount; ++i) {
    const bool asked_for = !named_[i].empty() && !is_turned_off(static_cast<Field>(i));
    if (asked_for && !found_[i]) table.require(named_[i]);
  }
}

bool ColumnMap::is_turned_off(Field field) const {
  return named_[static_cast<size_t>(field)] == kTurnedOff;
}

}  // namespace tokenyard
