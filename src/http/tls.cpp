#include "http/tls.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard::http {
namespace {

std::string take_openssl_error() {
  const auto code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::strerror(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason ? reason : std::strerror(errno);
}

[[noreturn]] void fail_to_load(std::string_view what, const std::string& path, const char* hint) {
  throw Error(fmt::format("cannot use the {} {}: {}", what, printable(path), take_openssl_error()),
              hint);
}

}  // namespace

TlsContext::TlsContext(bool server)
    : context_(SSL_CTX_new(server ? TLS_server_method() : TLS_client_method()), SSL_CTX_free) {
  TY_CHECK(context_);
  SSL_CTX* context = context_.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // HTTP's own framing shows whether a message was cut short.
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                SSL_MODE_RELEASE_BUFFERS);
  // Or OpenSSL would ask on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
}

TlsContext TlsContext::for_server(const std::string& certificate, const std::string& key) {
  TlsContext tls(true);
  SSL_CTX* context = tls.context_.get();
  if (SSL_CTX_use_certificate_chain_file(context, certificate.c_str()) != 1)
    fail_to_load("certificate", certificate, "give a PEM file, with the server's own first");
  const std::string& key_file = key.empty() ? certificate : key;
  if (SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    fail_to_load("key in", key_file, "give the certificate's own key, as PEM with no password");
  }
  return tls;
}

TlsContext TlsContext::for_client(const std::string& authorities) {
  TlsContext tls(false);
  SSL_CTX* context = tls.context_.get();
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (authorities.empty()) {
    SSL_CTX_set_default_verify_paths(context);
  } else if (SSL_CTX_load_verify_file(context, authorities.c_str()) != 1) {
    fail_to_load("certificates in", authorities, "give a PEM file");
  }
  return tls;
}

TlsSession::TlsSession(const TlsContext& context, int fd, const std::string& host)
    : session_(SSL_new(context.context_.get()), SSL_free) {
  SSL* session = session_.get();
  TY_CHECK(session && SSL_set_fd(session, fd) == 1);
  if (host.empty()) {
    SSL_set_accept_state(session);
    return;
  }
  SSL_set_connect_state(session);
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) == 1) return;
  TY_CHECK(SSL_set1_host(session, host.c_str()) == 1);
  SSL_set_tlsext_host_name(session, host.c_str());
}

Transfer TlsSession::handshake() {
  ERR_clear_error();
  return outcome(SSL_do_handshake(session_.get()), 0);
}

// With room for a whole record, OpenSSL keeps nothing back that the socket would not announce.
Transfer TlsSession::read(std::span<char> into) {
  ERR_clear_error();
  size_t bytes = 0;
  const int result = SSL_read_ex(session_.get(), into.data(), into.size(), &bytes);
  return outcome(result, bytes);
}

Transfer TlsSession::write(std::string_view bytes) {
  ERR_clear_error();
  size_t written = 0;
  const int result = SSL_write_ex(session_.get(), bytes.data(), bytes.size(), &written);
  return outcome(result, written);
}

void TlsSession::say_goodbye() {
  if (failure_.empty() && SSL_is_init_finished(session_.get())) SSL_shutdown(session_.get());
  ERR_clear_error();
}

Transfer TlsSession::outcome(int result, size_t bytes) {
  using enum Transfer::Status;
  if (result == 1) return {kMoved, bytes};
  const int error = SSL_get_error(session_.get(), result);
  if (error == SSL_ERROR_WANT_READ) return {kWantsRead};
  if (error == SSL_ERROR_WANT_WRITE) return {kWantsWrite};
  if (error == SSL_ERROR_ZERO_RETURN) return {kEnded};
  const auto verdict = SSL_get_verify_result(session_.get());
  failure_ = "TLS: " +
             (verdict == X509_V_OK ? take_openssl_error() : X509_verify_cert_error_string(verdict));
  return {kFailed};
}

}  // namespace tokenyard::http
