#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "http/head.h"

namespace tokenyard::http {

// Splits a connection's bytes into HTTP/1 messages, and takes the chunks off their bodies.
class Parser {
 public:
  static constexpr size_t kMaxHeadBytes = 32 << 10;
  static constexpr size_t kMaxHeaders = 200;

  enum class Side { kRequests, kResponses };
  enum class Step { kNeedMore, kHead, kBody, kEnd, kInvalid };

  explicit Parser(Side side);
  ~Parser();

  // Takes the next part from the front of `input`. What it leaves must come again, with more.
  // After kEnd it starts on the next message; after kInvalid it is of no more use.
  Step next(std::string_view& input);

  // Whether a message that runs to the connection's end was under way, and so is whole.
  bool ends_at_close() const;

  const Head& head() const;       // From kHead until the next message's.
  std::string_view body() const;  // After kBody: a part of `input`.

  // After kInvalid: why, and the status that a server answers with.
  const std::string& fault() const;
  int fault_status() const;

 private:
  class Reader;
  template <bool kIsRequest>
  class BeastReader;

  std::unique_ptr<Reader> reader_;
};

}  // namespace tokenyard::http
