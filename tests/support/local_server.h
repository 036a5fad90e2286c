#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace tokenyard {

// An HTTP server on a free port of 127.0.0.1, for the length of a scope.
class LocalServer {
 public:
  struct Request {
    std::string path;
    std::string authorization;
  };
  struct Reply {
    int status = 200;  // 0: never answer.
    std::string body;
    std::string location;
  };

  explicit LocalServer(std::function<Reply(const Request&)> handler);
  LocalServer(const LocalServer&) = delete;
  LocalServer& operator=(const LocalServer&) = delete;
  ~LocalServer();

  const std::string& url() const { return url_; }
  std::vector<Request> requests() const;

 private:
  void serve(int connection);

  std::function<Reply(const Request&)> handler_;
  int listener_ = -1;
  std::string url_;
  mutable std::mutex mutex_;
  std::vector<Request> requests_;
  std::thread thread_;
};

}  // namespace tokenyard
