#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "workload/request_class.h"

namespace tokenyard::gateway {

struct KeyHolder {
  std::string tenant;
  std::string class_name;  // Empty for the first class.
};

// Only digests are kept, so that neither a lookup's timing nor a core dump gives a key away.
class ApiKeys {
 public:
  // Reads "KEY[:tenant=NAME][:class=NAME]", where KEY may be "sha256=DIGEST". Throws Error, which
  // never shows the key.
  void add(std::string_view text, std::span<const RequestClass> classes);

  // One on each line; # starts a comment. Throws Error.
  void add_file(const std::string& path, std::span<const RequestClass> classes);

  bool empty() const { return holders_.empty(); }
  const KeyHolder* find(std::string_view key) const;

 private:
  std::unordered_map<std::string, KeyHolder> holders_;
};

}  // namespace tokenyard::gateway
