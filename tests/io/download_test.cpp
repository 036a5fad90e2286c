#include "io/download.h"

#include "support/local_server.h"
#include "support/support.h"

namespace tokenyard {
namespace {

using testing::HasSubstr;
using Reply = LocalServer::Reply;
using Request = LocalServer::Request;

TEST(Download, GivesTheStatusAndBody) {
  const LocalServer server([](const Request& request) {
    return request.path == "/a" ? Reply{200, "found"} : Reply{404, "absent"};
  });
  EXPECT_EQ(download(server.url() + "/a").body, "found");
  EXPECT_EQ(download(server.url() + "/b").status, 404);
}

TEST(Download, KeepsTheTokenFromOtherServers) {
  const LocalServer other([](const Request&) { return Reply{200, "moved here"}; });
  const LocalServer first([&](const Request& request) {
    return Reply{302, "", request.path == "/a" ? "/b" : other.url() + "/c"};
  });
  EXPECT_EQ(download(first.url() + "/a", {.bearer_token = "secret"}).body, "moved here");
  EXPECT_EQ(first.requests().at(0).authorization, "Bearer secret");
  EXPECT_EQ(first.requests().at(1).authorization, "Bearer secret");
  EXPECT_EQ(other.requests().at(0).authorization, "");
}

TEST(Download, StopsAtItsLimits) {
  const LocalServer server([](const Request& request) {
    if (request.path == "/large") return Reply{200, std::string(1001, 'x')};
    return request.path == "/loop" ? Reply{302, "", "/loop"} : Reply{0};
  });
  const std::string& url = server.url();
  EXPECT_EQ(download(url + "/large", {.limit_bytes = 1001}).body.size(), 1001);
  EXPECT_THAT(error_of([&] { download(url + "/large", {.limit_bytes = 1000}); }),
              HasSubstr("limit of 1000 bytes"));
  EXPECT_THAT(error_of([&] { download(url + "/loop"); }), HasSubstr("redirects"));
  EXPECT_THAT(
      error_of([&] { download(url + "/silent", {.timeout = std::chrono::milliseconds(50)}); }),
      HasSubstr("timed out"));
}

TEST(Download, RefusesLocalFilesAndBrokenTokens) {
  const TempDir dir;
  const std::string file = "file://" + dir.write("a", "text");
  const LocalServer server([&](const Request&) { return Reply{302, "", file}; });
  EXPECT_THAT(error_of([&] { download(file); }), HasSubstr("not supported"));
  EXPECT_THAT(error_of([&] { download(server.url()); }), HasSubstr("not supported"));
  const std::string message =
      error_of([&] { download(server.url(), {.bearer_token = "se\ncret"}); });
  EXPECT_THAT(message, testing::AllOf(HasSubstr("line break"), testing::Not(HasSubstr("cret"))));
}

}  // namespace
}  // namespace tokenyard
