#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace tokenyard {

// No size in a model may pass this, so that products of sizes cannot overflow.
inline constexpr int64_t kLargestSize = int64_t{1} << 24;
inline constexpr int kMostLayers = 1024;

// One object of a checkpoint's JSON file. It remembers which fields were asked for, so that the
// others can be judged afterwards. Null reads as absent; a value of the wrong kind throws Error.
class Fields {
 public:
  // The spellings of one field. A file that has several must give them the same value.
  using Names = std::initializer_list<std::string_view>;
  enum class Kind { kEmpty, kFlag, kInteger, kFraction, kText, kList, kObject };

  static Fields parse(std::string_view json, const std::string& file);

  // Adds values for the fields that the file leaves out. Earlier additions win.
  void imply(const Fields& defaults);

  bool has(Names names) const { return find(names).value != nullptr; }
  Kind kind(Names names) const;  // kEmpty also for false, 0, "", [] and {}.
  void ignore(Names names) const;

  int64_t size(Names names) const;                       // Required, and positive.
  int64_t size_or(Names names, int64_t fallback) const;  // The fallback also stands in for 0.
  std::optional<int64_t> integer(Names names) const;
  std::optional<double> number(Names names) const;
  std::optional<bool> flag(Names names) const;
  std::optional<std::string> text(Names names) const;
  std::optional<Fields> object(Names names) const;

  // An absent list is empty.
  std::vector<int64_t> integers(Names names) const;
  std::vector<std::string> texts(Names names) const;
  std::vector<Fields> objects(Names names) const;

  std::vector<std::string> keys() const;
  std::vector<std::string> unread_keys() const;
  bool states(std::string_view name) const;  // In the file itself, be it as null.
  bool was_read(std::string_view name) const { return read_.contains(name); }

  // "FILE: field NAME = VALUE problem".
  Error error(Names names, std::string_view problem, std::string hint) const;
  Error unmodelled(Names names) const;
  const std::string& file() const { return file_; }

 private:
  using Json = std::shared_ptr<const nlohmann::json>;
  struct Found {
    std::string_view name;
    const nlohmann::json* value = nullptr;
    const Json* owner = nullptr;
  };

  Fields(Json object, std::string file, std::string path);
  Found find(Names names) const;
  const nlohmann::json& list(Names names) const;
  Error wrong_kind(Names names, std::string_view expected) const;

  std::vector<Json> objects_;  // The file's own, and then the implied ones.
  std::string file_;
  std::string path_;  // Of a nested object: "text_config.".
  mutable std::set<std::string, std::less<>> read_;
};

}  // namespace tokenyard
