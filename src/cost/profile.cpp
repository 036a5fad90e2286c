#include "cost/profile.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace tokenyard {
namespace {

constexpr std::string_view kMeasuredTag = "rates=measured";

// Measured rates already have the losses of a large product or copy in them.
void undo_usual_losses(const Profile& profile, Coefficients& c) {
  const Coefficients usual = resolve(profile, {});
  const Coefficients::Matmul& plain = usual.matmul(Arithmetic::k16Bit);
  for (Coefficients::Matmul& m : c.matmuls) {
    m.gemm_compute /= plain.gemm_compute;
    m.expert_compute /= plain.gemm_compute;
    m.gemm_memory /= plain.gemm_memory;
  }
  c.attention_prefill_compute /= plain.gemm_compute;
  c.latent_prefill_compute /= plain.gemm_compute;
  c.link_bandwidth /= usual.link_bandwidth;
}

// "0.19" for v0.19.1rc2. Builds without a number are one release.
std::string release_of(std::string_view version) {
  if (version.starts_with('v')) version.remove_prefix(1);
  const auto digits_end = [&](size_t from) {
    return std::min(version.find_first_not_of("0123456789", from), version.size());
  };
  const size_t major = digits_end(0);
  if (major == 0) return version == kUnrecordedVersion ? std::string(version) : "dev";
  return std::string(
      version.substr(0, version.substr(major).starts_with('.') ? digits_end(major + 1) : major));
}

}  // namespace

std::vector<std::string> tags_of(const Deployment& deployment) {
  const EngineConfig& engine = deployment.engine;
  std::vector<std::string> tags = {"gpu=" + deployment.gpu.kind};
  if (!deployment.gpu.family.empty()) tags.push_back("family=" + deployment.gpu.family);
  if (deployment.gpu.measured) tags.emplace_back(kMeasuredTag);
  tags.push_back("engine=" + engine.name());
  if (!engine.version.empty()) {
    tags.push_back("release=" + engine.name() + "-" + release_of(engine.version));
  }
  tags.emplace_back(cache_bytes(engine.kv_cache_type) < 2 ? "cache=8-bit" : "cache=16-bit");
  return tags;
}

bool holds(std::string_view scope, const std::vector<std::string>& tags) {
  while (!scope.empty()) {
    const std::string_view tag = scope.substr(0, scope.find(' '));
    if (std::ranges::find(tags, tag) == tags.end()) return false;
    scope.remove_prefix(std::min(tag.size() + 1, scope.size()));
  }
  return true;
}

std::string type_tag(size_t arithmetic) {
  return "type=" + std::string(kArithmeticNames[arithmetic]);
}

Coefficients resolve(const Profile& profile, std::vector<std::string> tags) {
  tags.emplace_back();
  Coefficients result;
  for (size_t value = 0; value < kArithmeticNames.size(); ++value) {
    tags.back() = type_tag(value);
    // The empty scope sorts first.
    for (const auto& [scope, numbers] : profile.coefficients) {
      if (!holds(scope, tags)) continue;
      for (const CoefficientInfo& info : all_coefficients()) {
        if (value >= info.values()) break;  // Matrix products come first.
        const auto number = numbers.find(std::string(info.name));
        if (number == numbers.end()) continue;
        double& coefficient = info.in(result, value);
        coefficient = CoefficientInfo::bounded(number->second * (scope.empty() ? 1 : coefficient));
      }
    }
  }
  if (holds(kMeasuredTag, tags)) undo_usual_losses(profile, result);
  return result;
}

void apply_profile(std::shared_ptr<const Profile> profile, Deployment& deployment) {
  deployment.coefficients = resolve(*profile, tags_of(deployment));
  deployment.profile = std::move(profile);
}

}  // namespace tokenyard
