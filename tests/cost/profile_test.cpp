#include "cost/profile.h"

#include <set>

#include "base/text.h"
#include "support/fleets.h"
#include "support/support.h"

namespace tokenyard {
namespace {

using testing::Contains;
using testing::HasSubstr;

// As the first release wrote it.
constexpr const char* kVersion1 = R"({
  "version": 1,
  "coefficients": {
    "all": {"step_overhead_us": 100, "gemm_compute": 0.5},
    "engine=sglang": {"step_overhead_us": 2},
    "gpu=h100 engine=sglang": {"step_overhead_us": 3},
    "family=hopper type=8-bit": {"gemm_compute": 1.5}
  },
  "errors": {"fleet=unpooled": {"ttft": [0.5, 2], "tpot": [0.8, 1.25]}},
  "evidence": {"sglang": 30}
})";

std::shared_ptr<const Profile> profile_of(const std::string& text) {
  const TempDir dir;
  return load_profile(dir.write("p.json", text));
}

TEST(Profile, FactorsOfEveryScopeThatHoldsMultiply) {
  const auto coefficients = [](const char* gpu, EngineKind engine) {
    Deployment deployment = deployment_of("llama-3.1-8b", gpu, {}, engine);
    apply_profile(profile_of(kVersion1), deployment);
    return deployment.coefficients;
  };
  EXPECT_EQ(coefficients("h100", EngineKind::kVllm).step_overhead_us, 100);
  EXPECT_EQ(coefficients("b200", EngineKind::kSglang).step_overhead_us, 200);
  const Coefficients c = coefficients("h100", EngineKind::kSglang);
  EXPECT_EQ(c.step_overhead_us, 600);
  EXPECT_EQ(c.matmul(Arithmetic::k8Bit).gemm_compute, 0.75);
  EXPECT_EQ(c.matmul(Arithmetic::k16Bit).gemm_compute, 0.5);
  EXPECT_EQ(c.tokenize_us, Coefficients().tokenize_us);
}

TEST(Profile, ReadsWhatItWrites) {
  for (const auto& profile : {profile_of(kVersion1), shipped_profile()}) {
    const auto again = profile_of(to_json(*profile));
    EXPECT_EQ(again->coefficients, profile->coefficients);
    EXPECT_EQ(again->evidence, profile->evidence);
    EXPECT_EQ(to_json(*again), to_json(*profile));
  }
}

TEST(Profile, RefusesWhatItCannotMean) {
  const auto refusal = [](const std::string& from, const std::string& to) {
    std::string text = kVersion1;
    return error_of([&] { profile_of(text.replace(text.find(from), from.size(), to)); });
  };
  EXPECT_THAT(refusal("\"version\": 1", "\"version\": 2"), HasSubstr("upgrade"));
  EXPECT_THAT(refusal("gemm_compute", "gem_compute"), HasSubstr("did you mean 'gemm_compute'"));
  EXPECT_THAT(refusal("engine=sglang", "model=llama"), HasSubstr("'model=llama' is not a scope"));
  EXPECT_THAT(refusal("100", "-1"), HasSubstr("not a number above 0"));
  EXPECT_THAT(refusal("[0.5, 2]", "[2, 3]"), HasSubstr("from below 1"));
  EXPECT_THAT(refusal("\"errors\"", "\"other\""), HasSubstr("no 'errors'"));
}

TEST(Profile, TagsNameAReleaseByItsFirstTwoNumbers) {
  Deployment deployment = deployment_of("llama-3.1-8b", "rtx-4090");
  EXPECT_THAT(tags_of(deployment), Contains("gpu=rtx4090"));
  for (const auto& [version, tag] :
       {std::pair("v0.19.1rc2", "release=vllm-0.19"), std::pair("nightly 5", "release=vllm-dev")}) {
    deployment.engine.version = version;
    EXPECT_THAT(tags_of(deployment), Contains(tag));
  }
}

TEST(Profile, TheShippedOneHasEveryValueAndNamesNoModel) {
  EXPECT_EQ(shipped_profile()->coefficients.at("").size(), all_coefficients().size());
  const std::string text = fold_name(to_json(*shipped_profile()));
  for (const char* name : {"llama", "qwen", "deepseek", "gptoss", "glm", "minimax"}) {
    EXPECT_THAT(text, testing::Not(HasSubstr(name)));
  }
}

TEST(Profile, EveryCoefficientIsListedOnce) {
  Coefficients coefficients;
  std::set<double*> listed;
  for (const CoefficientInfo& info : all_coefficients()) {
    for (size_t value = 0; value < info.values(); ++value) {
      EXPECT_TRUE(listed.insert(&info.in(coefficients, value)).second) << info.name;
    }
  }
  EXPECT_EQ(listed.size(), sizeof(Coefficients) / sizeof(double));
}

}  // namespace
}  // namespace tokenyard
