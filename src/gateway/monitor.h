#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gateway/context.h"
#include "http/fetch.h"
#include "wire/engine_report.h"

namespace tokenyard::gateway {

// Asks one back end, again and again, for its health, its models and its metrics.
class Monitor {
 public:
  struct Check {
    enum class Verdict { kPassed, kFailed, kNoAnswer, kUnreachable };

    Verdict verdict;
    std::string reason;
    std::optional<std::vector<wire::ListedModel>> models;  // If it gave a list.
  };

  class Subject {
   public:
    virtual ~Subject() = default;
    virtual std::string own_headers() const = 0;
    virtual void on_check(Check check) = 0;
    virtual void on_scrape(const std::optional<wire::EngineReport>& report) = 0;
  };

  Monitor(Context& context, std::shared_ptr<http::Origin> origin, Subject& subject);

 private:
  void get(http::Fetch& fetch, std::string_view target, http::Fetch::Done done);
  void on_health(const http::Fetch::Result& health);
  void finish_check(Check check);
  void on_metrics(const http::Fetch::Result& result);

  Context& context_;
  std::shared_ptr<http::Origin> origin_;
  Subject& subject_;
  http::Fetch check_;
  http::Fetch scrape_;
  http::Timer check_timer_;
  http::Timer scrape_timer_;
};

}  // namespace tokenyard::gateway
