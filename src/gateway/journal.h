#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gateway/context.h"
#include "metrics/record.h"
#include "workload/request.h"

namespace tokenyard::gateway {

// What there is to say of a request once it has ended. None of it is the user's text.
struct Receipt {
  std::string_view request_id;
  const http::Address* peer = nullptr;
  std::string_view path;
  std::string_view tenant;
  std::string_view model;  // As asked for.
  std::string_view base_model;
  std::string_view backend;  // Empty if it reached none.
  std::string_view policy;
  std::string_view canary;  // Any that had a share of the traffic.
  bool by_canary = false;
  bool adapter = false;
  bool has_prompt = false;
  bool counted = false;  // By the engine; otherwise the lengths are estimates.
  int status = 0;        // 0 if none was sent.
  int attempts = 0;
  int replicas = 0;
  Ending ending = Ending::kCompleted;
  std::string_view reason;
  uint64_t session = 0;
  std::span<const PrefixSegment> prefix;
  Nanos queue_ns = 0;
  RequestRecord record;  // Its `first_token_ns` is 0 if none was seen.
};

// Where receipts go: the counters, the access log and the recorded trace.
class Journal {
 public:
  explicit Journal(Context& context);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  void switch_files();  // To those of a new configuration.

  void add(const Receipt& receipt);
  void add_refusal(const http::Reply& reply, std::string_view request_id, int status,
                   std::string_view code);
  uint64_t lost_lines() const;

 private:
  void count(const Receipt& receipt);
  std::string access_line(const Receipt& receipt) const;
  std::string trace_line(const Receipt& receipt) const;

  Context& context_;
  std::shared_ptr<AppendLog> access_log_;
  std::shared_ptr<AppendLog> trace_;
  uint64_t lost_before_ = 0;
  uint64_t salt_;  // Never stored, so that nobody can test a guess at a prompt against its hashes.
};

}  // namespace tokenyard::gateway
