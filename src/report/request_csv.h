#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>

#include "io/file.h"
#include "metrics/record.h"

namespace tokenyard {

// Writes a row for each request, in order of id. It holds back only those that overtook another.
class RequestCsv {
 public:
  RequestCsv(const std::string& path, std::span<const RequestClass> classes);

  void add(const RequestRecord& record);
  void commit();

 private:
  void write(const RequestRecord& record);

  AtomicFile file_;
  std::span<const RequestClass> classes_;
  int64_t next_id_ = 0;
  std::deque<std::optional<RequestRecord>> early_;  // From next_id_ on.
};

}  // namespace tokenyard
