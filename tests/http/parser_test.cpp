#include "http/parser.h"

#include "http/url.h"
#include "support/support.h"

namespace tokenyard::http {
namespace {

using testing::HasSubstr;

// What the parser makes of `bytes`, given so many at a time.
std::string transcript(Parser::Side side, std::string_view bytes, size_t piece) {
  Parser parser(side);
  std::string unread;
  std::string seen;
  for (size_t at = 0; at < bytes.size(); at += piece) {
    unread += bytes.substr(at, piece);
    std::string_view rest = unread;
    for (Parser::Step step; (step = parser.next(rest)) != Parser::Step::kNeedMore;) {
      if (step == Parser::Step::kInvalid) return seen + "invalid";
      if (step == Parser::Step::kHead) seen.append("[").append(parser.head().find("X")).append("]");
      if (step == Parser::Step::kBody) seen += parser.body();
      if (step == Parser::Step::kEnd) seen += ";";
    }
    unread.erase(0, unread.size() - rest.size());
  }
  return seen + (parser.ends_at_close() ? "…" : "");
}

TEST(HttpParser, ReadsRequestsTheSameWhereverTheyAreSplit) {
  const std::string bytes =
      "POST /a HTTP/1.1\r\nHost: h\r\nx: 1\r\nContent-Length: 3\r\n\r\nabc\r\n"
      "POST /b HTTP/1.1\r\nHost: h\r\nx: 2\r\nTransfer-Encoding: chunked\r\n\r\n"
      "2;note=1\r\nde\r\n1\r\nf\r\n0\r\nx: trailer\r\n\r\n"
      "GET /c HTTP/1.0\r\n\r\n";
  for (size_t piece = 1; piece <= bytes.size(); ++piece)
    EXPECT_EQ(transcript(Parser::Side::kRequests, bytes, piece), "[1]abc;[2]def;[];") << piece;
}

TEST(HttpParser, KnowsWhichResponsesRunToTheClose) {
  const std::string bytes = "HTTP/1.1 204 No\r\n\r\nHTTP/1.1 200 OK\r\nx: 1\r\n\r\nrest";
  for (size_t piece = 1; piece <= bytes.size(); ++piece)
    EXPECT_EQ(transcript(Parser::Side::kResponses, bytes, piece), "[];[1]rest…") << piece;
}

TEST(HttpParser, BoundsAChunkHeaderThatNeverEnds) {
  const std::string bytes = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;" +
                            std::string(2 * Parser::kMaxHeadBytes, 'x');
  EXPECT_EQ(transcript(Parser::Side::kResponses, bytes, 1000), "[]invalid");
}

TEST(HttpHead, KeepsAValueOnItsLine) {
  std::string lines;
  add_header(lines, "x", "a\r\nset-cookie: b");
  EXPECT_EQ(lines, "x: a  set-cookie: b\r\n");
}

TEST(Url, ReadsTheWaysThatPeopleWriteOne) {
  EXPECT_EQ(parse_api_url(" HTTPS://Host.example:443/base/v1/ ").text(),
            "https://host.example/base");
  EXPECT_EQ(parse_api_url("localhost:8001").text(), "http://localhost:8001");
  EXPECT_EQ(parse_url("http://[::1]:9").host, "::1");
  EXPECT_EQ(parse_url("http://[::1]").text(), "http://[::1]");
  for (const char* bad : {"", "ftp://a", "a:", "a:0", "a:x", "a/b?c", "a b", "::1", "a/\r\nx"})
    EXPECT_THAT(error_of([&] { parse_url(bad); }), HasSubstr("the URL")) << bad;
  EXPECT_THAT(error_of([] { parse_url("http://me:hidden@a"); }), Not(HasSubstr("hidden")));
  EXPECT_EQ(query_value("/p?ab=1&a=x%3Ay%2&b", "a"), "x:y%2");
}

}  // namespace
}  // namespace tokenyard::http
