#include "io/download.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/text.h"

namespace tokenyard {
namespace {

// Linking libcurl and its thirty libraries would add 5 ms to the start of every command.
void* open_libcurl() {
  for (const char* name : {"libcurl.so.4", "libcurl-gnutls.so.4"}) {
    if (void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL)) return library;
  }
  throw Error("downloads need libcurl, which is not installed", "install the package libcurl4");
}

template <typename Function>
Function* symbol(const char* name) {
  static void* const library = open_libcurl();
  void* address = dlsym(library, name);
  TY_CHECK(address != nullptr);
  return reinterpret_cast<Function*>(address);
}

#define LIBCURL(function) symbol<decltype(function)>(#function)

struct Sink {
  size_t limit_bytes = 0;
  std::string body;
};

size_t receive(char* bytes, size_t /*one*/, size_t count, void* context) noexcept {
  Sink& sink = *static_cast<Sink*>(context);
  if (count > sink.limit_bytes - sink.body.size()) return 0;
  sink.body.append(bytes, count);
  return count;
}

int should_abort(void* /*context*/, curl_off_t, curl_off_t, curl_off_t, curl_off_t) noexcept {
  return interrupt_requested() ? 1 : 0;
}

const char* certificate_bundle() {
  for (const char* name : {"CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    const char* path = std::getenv(name);
    if (path && *path) return path;
  }
  return nullptr;
}

void configure(CURL* handle, const std::string& url, const DownloadOptions& options) {
  const auto set = LIBCURL(curl_easy_setopt);
  set(handle, CURLOPT_URL, url.c_str());
  set(handle, CURLOPT_USERAGENT, "tokenyard");
  set(handle, CURLOPT_NOSIGNAL, 1L);
  set(handle, CURLOPT_NOPROGRESS, 0L);
  set(handle, CURLOPT_XFERINFOFUNCTION, should_abort);
  set(handle, CURLOPT_FOLLOWLOCATION, options.method == "GET" ? 1L : 0L);
  set(handle, CURLOPT_MAXREDIRS, 10L);
#if LIBCURL_VERSION_NUM >= 0x075500
  set(handle, CURLOPT_PROTOCOLS_STR, "http,https");
#else
  set(handle, CURLOPT_PROTOCOLS, long{CURLPROTO_HTTP | CURLPROTO_HTTPS});
#endif
  set(handle, CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(options.connect_timeout.count()));
  set(handle, CURLOPT_TIMEOUT_MS, static_cast<long>(options.timeout.count()));
  if (const char* bundle = certificate_bundle()) set(handle, CURLOPT_CAINFO, bundle);
  if (!options.bearer_token.empty()) {
    set(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(handle, CURLOPT_XOAUTH2_BEARER, options.bearer_token.c_str());
  }
}

Error failure(CURLcode code, const char* detail, const DownloadOptions& options) {
  if (code == CURLE_WRITE_ERROR) {
    return {fmt::format("it is larger than the limit of {} bytes", options.limit_bytes),
            "check that this is the address you meant"};
  }
  const bool trust = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
  return {printable(*detail ? detail : LIBCURL(curl_easy_strerror)(code)),
          trust ? "set SSL_CERT_FILE to a bundle that holds the server's certificate authority"
                : "check the address, the network and the proxy settings"};
}

}  // namespace

Download download(const std::string& url, const DownloadOptions& options) {
  const std::string& token = options.bearer_token;
  if (std::any_of(token.begin(), token.end(),
                  [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    throw Error("the access token holds a space, a line break or a character that is not ASCII",
                "copy the token again");
  }
  [[maybe_unused]] static const CURLcode started = LIBCURL(curl_global_init)(CURL_GLOBAL_DEFAULT);

  Sink sink{.limit_bytes = options.limit_bytes};
  std::array<char, CURL_ERROR_SIZE> detail{};
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(LIBCURL(curl_easy_init)(),
                                                      LIBCURL(curl_easy_cleanup));
  TY_CHECK(handle != nullptr);
  configure(handle.get(), url, options);
  const auto set = LIBCURL(curl_easy_setopt);
  set(handle.get(), CURLOPT_WRITEFUNCTION, receive);
  set(handle.get(), CURLOPT_WRITEDATA, &sink);
  set(handle.get(), CURLOPT_ERRORBUFFER, detail.data());
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, LIBCURL(curl_slist_free_all));
  const bool posts = options.method != "GET";
  if (posts) {
    const auto append = LIBCURL(curl_slist_append);
    headers.reset(append(append(nullptr, "Content-Type: application/json"), "Expect:"));
    set(handle.get(), CURLOPT_HTTPHEADER, headers.get());
    set(handle.get(), CURLOPT_CUSTOMREQUEST, options.method.c_str());
    set(handle.get(), CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(options.body.size()));
    set(handle.get(), CURLOPT_POSTFIELDS, options.body.data());
  }

  if (const CURLcode code = LIBCURL(curl_easy_perform)(handle.get()); code != CURLE_OK) {
    check_interrupt();
    throw failure(code, detail.data(), options)
        .at((posts ? "no answer from " : "cannot download ") + printable(url));
  }
  long status = 0;
  LIBCURL(curl_easy_getinfo)(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  curl_off_t retry_after_s = 0;
  LIBCURL(curl_easy_getinfo)(handle.get(), CURLINFO_RETRY_AFTER, &retry_after_s);
  return {static_cast<int>(status), std::move(sink.body), retry_after_s};
}

}  // namespace tokenyard
