#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "lab/database.h"
#include "lab/subject.h"

namespace tokenyard::lab {

struct Proposal {
  Artifact artifact;
  std::string hypothesis;
  std::string author;
  int64_t parent = 0;  // The candidate that it was made from, if any.
};

struct Candidate : Proposal {
  int64_t id = 0;
  int64_t context = 0;  // The researcher whose it is; 0 for what all of them see.
  Result result;
};

// A finding, or a supervisor's advice.
struct Remark {
  int64_t context = 0;
  int64_t candidate = 0;
  std::string role;
  std::string text;
};

// One request to a model. Attempts that gave no usable reply have an error.
struct Call {
  int64_t context = 0;
  std::string role;
  int64_t turn = 0;
  std::string prompt;  // The last message.
  std::string reply;
  std::string error;
  int64_t prompt_tokens = 0;
  int64_t completion_tokens = 0;
  double seconds = 0;
};

struct Costs {
  int64_t experiments = 0;
  double experiment_seconds = 0;
  int64_t calls = 0;
  int64_t failed_calls = 0;
  int64_t prompt_tokens = 0;
  int64_t completion_tokens = 0;
  double call_seconds = 0;
};

// All that a study has tried, found and paid. Each entry is stored as it is made, and adding one
// again changes nothing. Thread-safe. Failures throw Error.
class Journal {
 public:
  static constexpr int kVersion = 1;

  Journal(const std::filesystem::path& path, Database::Access access);

  std::optional<std::string> fact(std::string_view name);
  void set_fact(std::string_view name, std::string_view value);

  std::optional<Result> recall(const Artifact& artifact, std::string_view fingerprint);
  void record(const Artifact& artifact, std::string_view fingerprint, const Result& result,
              double seconds);

  int64_t add(const Candidate& candidate);  // Gives its id, and renews its result.
  void add(const Remark& remark);
  void add(const Call& call);

  std::vector<Candidate> candidates();
  std::vector<Remark> remarks();
  std::vector<Call> calls(int64_t context, std::string_view role, int64_t turn);
  Costs costs();

 private:
  std::string store_source(const std::string& text);

  std::mutex mutex_;
  std::string name_;
  Database database_;
};

}  // namespace tokenyard::lab
