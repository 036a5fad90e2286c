#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

struct ssl_ctx_st;
struct ssl_st;

namespace tokenyard::http {

// The outcome of one read or write on a socket that does not block.
struct Transfer {
  enum class Status { kMoved, kWantsRead, kWantsWrite, kEnded, kFailed };

  Status status = Status::kMoved;
  size_t bytes = 0;
};

// Keys and trust for TLS 1.2 and later. Copies share them. The makers throw Error.
class TlsContext {
 public:
  // PEM files. The key may be in the certificate's, after its chain.
  static TlsContext for_server(const std::string& certificate, const std::string& key);

  // Trusts the authorities in a PEM file, or the system's if it is empty.
  static TlsContext for_client(const std::string& authorities);

 private:
  friend class TlsSession;
  explicit TlsContext(bool server);

  std::shared_ptr<ssl_ctx_st> context_;
};

class TlsSession {
 public:
  // A client names the host that the server must prove itself to be; a server names none.
  TlsSession(const TlsContext& context, int fd, const std::string& host);

  Transfer handshake();
  Transfer read(std::span<char> into);
  Transfer write(std::string_view bytes);
  void say_goodbye();

  const std::string& failure() const { return failure_; }

 private:
  Transfer outcome(int result, size_t bytes);

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> session_;
  std::string failure_;
};

}  // namespace tokenyard::http
