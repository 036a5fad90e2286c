#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace tokenyard {

struct DownloadOptions {
  size_t limit_bytes = size_t{64} << 20;
  std::chrono::milliseconds connect_timeout = std::chrono::seconds(10);
  std::chrono::milliseconds timeout = std::chrono::seconds(60);  // For the whole transfer.
  std::string bearer_token;    // Never follows a redirect to another host or port.
  std::string method = "GET";  // Any other follows no redirect, and sends the body.
  std::string body;            // It is said to be JSON.
};

struct Download {
  int status = 0;
  std::string body;
  int64_t retry_after_s = 0;
};

// Asks for an http or https URL. Honours CURL_CA_BUNDLE, SSL_CERT_FILE and the
// usual proxy variables. Any HTTP status is a result; no answer within the limits throws Error.
Download download(const std::string& url, const DownloadOptions& options = {});

}  // namespace tokenyard
