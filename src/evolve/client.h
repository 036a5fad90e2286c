#pragma once

#include "evolve/task.h"
#include "lab/schema.h"

namespace tokenyard::evolve {

// A gateway that did not answer, which may pass.
class Unreachable : public Error {
 public:
  using Error::Error;
};

// A gateway's admin API. Thread-safe. Failures throw Error.
class GatewayClient {
 public:
  GatewayClient(const std::string& url, std::string token);

  const std::string& url() const { return url_; }

  lab::Json status(bool with_history = false) const;
  Task task_for(std::string_view drift) const;  // By its id, or the start of that.
  std::vector<adapt::Sample> samples(const std::string& drift) const;
  std::vector<adapt::Recording> recordings() const;

  std::string submit(const Product& product) const;  // Gives its id.
  void promote(const std::string& id) const;
  void roll_back(const std::string& id, const std::string& reason) const;
  void note(const std::string& drift, const std::string& text, bool for_operator) const;

  lab::Json send(const std::string& method, const std::string& path, std::string_view body) const;
  lab::Json call(const std::string& path, const lab::Json& posted = {}) const;

 private:
  std::string url_;
  std::string token_;
};

// Its status with its history, and the fit of reliability growth to that.
lab::Json read_maturity(const GatewayClient& gateway);

}  // namespace tokenyard::evolve
