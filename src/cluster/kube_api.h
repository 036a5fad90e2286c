#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cluster/driver.h"
#include "cluster/kube_config.h"
#include "http/fetch.h"

namespace tokenyard::cluster {

// The way to an API server, which all of a driver's calls share.
class KubeApi {
 public:
  KubeApi(http::Loop& event_loop, KubeConfig its_config, Log its_log);  // Throws Error.

  const std::shared_ptr<http::Origin>& origin() const { return origin_; }
  std::string headers();  // With the token as its file has it now, since the kubelet rotates it.

  // A trouble is logged when it begins, changes or ends.
  void on_failure(const std::string& deed, const std::string& trouble);
  void on_success(const std::string& deed);
  uint64_t failures() const { return failures_; }

  http::Loop& loop;
  const KubeConfig config;
  const Log log;

 private:
  std::shared_ptr<http::Origin> origin_;
  std::string token_;
  std::map<std::string, std::string> troubles_;
  uint64_t failures_ = 0;
};

// One call at a time. Starting another cancels it.
class KubeCall {
 public:
  struct Answer {
    int status;  // 0 if there was none, or it made no sense.
    const nlohmann::json& body;
    std::string trouble;

    bool ok() const { return status / 100 == 2; }
  };
  using Done = std::function<void(const Answer&)>;

  explicit KubeCall(KubeApi& api);

  // `deed` is for the log, as in "read the lease".
  void get(const std::string& deed, const std::string& path, Done done);
  void create(const std::string& deed, const std::string& path, const nlohmann::json& object,
              Done done);
  void merge(const std::string& deed, const std::string& path, const nlohmann::json& patch,
             Done done);
  bool active() const { return fetch_.active(); }
  void cancel() { fetch_.cancel(); }

 private:
  void send(const std::string& deed, std::string_view method, const std::string& path,
            std::string body, Done done);

  KubeApi& api_;
  std::string body_;
  http::Fetch fetch_;
};

}  // namespace tokenyard::cluster
