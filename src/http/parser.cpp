// The only file that includes Beast, which is slow to compile.

#include "http/parser.h"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/text.h"

namespace tokenyard::http {

namespace beast = boost::beast;

class Parser::Reader {
 public:
  virtual ~Reader() = default;
  virtual Step next(std::string_view& input) = 0;
  virtual bool ends_at_close() const = 0;

  Step refuse(int status, std::string why) {
    fault_status = status;
    fault = std::move(why);
    return Step::kInvalid;
  }

  // Where two parsers could disagree about the body's length, neither reading is safe.
  Step check_framing(bool is_request) {
    if (head.size() > kMaxHeaders)
      return refuse(431, fmt::format("there are more than {} headers", kMaxHeaders));
    const size_t encodings = head.count("transfer-encoding");
    if (encodings > 0 && head.count("content-length") > 0)
      return refuse(400, "it has both Content-Length and Transfer-Encoding");
    if (encodings > 1 || (encodings == 1 &&
                          (head.http_1_0 || !same_name(head.find("transfer-encoding"), "chunked"))))
      return refuse(400, "the only Transfer-Encoding is one \"chunked\", in HTTP/1.1");
    if (is_request && !head.http_1_0 && head.count("host") != 1)
      return refuse(400, "it needs exactly one Host header");
    return Step::kHead;
  }

  Head head;
  std::string_view body;
  std::string fault;
  int fault_status = 0;
};

template <bool kIsRequest>
class Parser::BeastReader : public Reader {
 public:
  Step next(std::string_view& input) override {
    if (!message_) {
      // Some clients end a body with a line break that its length leaves out.
      input.remove_prefix(std::min(input.find_first_not_of("\r\n"), input.size()));
      if (input.empty()) return Step::kNeedMore;
      head.clear();
      message_.emplace(*this);
    }
    while (!message_->is_done()) {
      if (input.empty()) return Step::kNeedMore;
      const bool had_head = message_->is_header_done();
      body = {};
      beast::error_code error;
      const size_t used = message_->put(boost::asio::buffer(input.data(), input.size()), error);
      input.remove_prefix(used);
      if (!had_head) head_bytes_ += used;
      if (error) return stop(error, had_head, input);
      if (!had_head && message_->is_header_done()) return finish_head();
      if (!body.empty()) return Step::kBody;
    }
    message_.reset();
    head_bytes_ = 0;
    return Step::kEnd;
  }

  bool ends_at_close() const override {
    return message_ && message_->is_header_done() && message_->need_eof();
  }

 private:
  using Text = beast::string_view;
  using Code = beast::error_code;

  struct Message : beast::http::basic_parser<kIsRequest> {
    explicit Message(Reader& into) : reader(into) {
      this->header_limit(kMaxHeadBytes);
      this->body_limit(UINT64_MAX);
    }

    void on_request_impl(beast::http::verb /*verb*/, Text method, Text target, int version,
                         Code& /*error*/) override {
      reader.head.method = method;
      reader.head.target = target;
      reader.head.http_1_0 = version == 10;
    }
    void on_response_impl(int status, Text /*reason*/, int version, Code& /*error*/) override {
      reader.head.status = status;
      reader.head.http_1_0 = version == 10;
    }
    void on_field_impl(beast::http::field /*field*/, Text name, Text value,
                       Code& /*error*/) override {
      if (in_head) reader.head.add(name, value);  // Trailers are dropped.
    }
    void on_header_impl(Code& /*error*/) override { in_head = false; }
    size_t on_body_impl(Text bytes, Code& /*error*/) override {
      return (reader.body = bytes).size();
    }
    size_t on_chunk_body_impl(uint64_t /*remain*/, Text bytes, Code& /*error*/) override {
      return (reader.body = bytes).size();
    }
    void on_body_init_impl(const boost::optional<uint64_t>& /*length*/, Code& /*error*/) override {}
    void on_chunk_header_impl(uint64_t /*size*/, Text /*extensions*/, Code& /*error*/) override {}
    void on_finish_impl(Code& /*error*/) override {}

    Reader& reader;
    bool in_head = true;
  };

  Step stop(const Code& error, bool had_head, std::string_view rest) {
    const size_t waiting = rest.size() + (had_head ? 0 : head_bytes_);
    const bool incomplete = error == beast::http::error::need_more;
    if (incomplete && waiting <= kMaxHeadBytes) return Step::kNeedMore;
    if (!incomplete && error != beast::http::error::header_limit)
      return refuse(400, error.message());
    return refuse(431, fmt::format("its headers are larger than {} bytes", kMaxHeadBytes));
  }

  Step finish_head() {
    head.keep_alive = message_->keep_alive();
    if (const auto length = message_->content_length()) head.content_length = *length;
    return check_framing(kIsRequest);
  }

  std::optional<Message> message_;
  size_t head_bytes_ = 0;
};

Parser::Parser(Side side) {
  if (side == Side::kRequests) {
    reader_ = std::make_unique<BeastReader<true>>();
  } else {
    reader_ = std::make_unique<BeastReader<false>>();
  }
}

Parser::~Parser() = default;

Parser::Step Parser::next(std::string_view& input) { return reader_->next(input); }
bool Parser::ends_at_close() const { return reader_->ends_at_close(); }
const Head& Parser::head() const { return reader_->head; }
std::string_view Parser::body() const { return reader_->body; }
const std::string& Parser::fault() const { return reader_->fault; }
int Parser::fault_status() const { return reader_->fault_status; }

std::string_view reason_phrase(int status) {
  const auto known = beast::http::int_to_status(status);
  if (known == beast::http::status::unknown) return "";
  return beast::http::obsolete_reason(known);
}

}  // namespace tokenyard::http
