#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace tokenyard {

struct DownloadOptions {
  size_t limit_bytes = size_t{64} << 20;
  std::chrono::milliseconds connect_timeout = std::chrono::seconds(10);
  std::chrono::milliseconds timeout = std::chrono::seconds(60);  // For the whole transfer.
  std::string bearer_token;  // Never follows a redirect to another host or port.
  std::string posted_json;   // If there is any, it is POSTed, and no redirect is followed.
};

struct Download {
  int status = 0;
  std::string body;
  int64_t retry_after_s = 0;
};

// GETs an http or https URL, following redirects. Honours CURL_CA_BUNDLE, SSL_CERT_FILE and the
// usual proxy variables. Any HTTP status is a result; no answer within the limits throws Error.
Download download(const std::string& url, const DownloadOptions& options = {});

}  // namespace tokenyard
