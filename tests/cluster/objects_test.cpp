#include "cluster/objects.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "cluster/child.h"
#include "cluster/kube_config.h"
#include "support/support.h"

namespace tokenyard::cluster {
namespace {

TEST(Endpoints, TakeThePortByNameOrNumberAndAreReadyUnlessTheySayOtherwise) {
  const nlohmann::json slice = parse_object(R"({
    "ports": [{"name": "metrics", "port": 9}, {"name": "http", "port": 8000}],
    "endpoints": [{"addresses": ["fd00::1"], "targetRef": {"kind": "Pod", "name": "a"}},
                  {"addresses": ["10.0.0.2"],
                   "conditions": {"ready": false, "serving": true, "terminating": true}}]})");
  const std::vector<Endpoint> found = read_endpoints(slice, "");
  ASSERT_EQ(found.size(), 2);
  EXPECT_EQ(std::tie(found[0].url, found[0].pod, found[0].ready),
            std::tuple("http://[fd00::1]:8000", "a", true));
  EXPECT_TRUE(!found[1].ready && found[1].serving && found[1].terminating);
  EXPECT_EQ(read_endpoints(slice, "metrics")[1].url, "http://10.0.0.2:9");
  EXPECT_EQ(read_endpoints(slice, "9")[1].url, "http://10.0.0.2:9");
  EXPECT_THAT(error_of([&] { read_endpoints(slice, "grpc"); }), testing::HasSubstr("no port"));
  EXPECT_TRUE(read_endpoints(parse_object(R"({"endpoints": null, "ports": null})"), "").empty());
}

TEST(Scalables, AreNamedAsKubectlNamesThem) {
  EXPECT_EQ(parse_scalable("Deployment.apps/a"), (Scalable{"apps/v1", "deployments", "a"}));
  EXPECT_EQ(parse_scalable("sts/a").resource, "statefulsets");
  EXPECT_EQ(parse_scalable("x.io/v2/things/a"), (Scalable{"x.io/v2", "things", "a"}));
  for (const char* text : {"a", "pod/a", "deploy/..", "deploy/a?watch=1", "x/v1/things/"})
    EXPECT_THROW(parse_scalable(text), Error) << text;
}

TEST(Commands, HaveAShellsQuotesAndNoneOfItsExpansions) {
  EXPECT_THAT(split_command("a  '{\"b\": 1}' \"c \\\" \\d\" e\\ f \\\n '' $HOME;*"),
              testing::ElementsAre("a", "{\"b\": 1}", "c \" \\d", "e f", "", "$HOME;*"));
  EXPECT_THROW(split_command("a 'b"), Error);
  EXPECT_THROW(split_command(" "), Error);
}

}  // namespace
}  // namespace tokenyard::cluster
