#include "gateway/roster.h"

#include <algorithm>

#include "workload/recording.h"

namespace tokenyard::gateway {

std::string label_of(const Policy& policy) {
  if (!policy.sandboxed()) return policy.describe();
  const std::string constants = policy.changed_constants();
  return fmt::format("{}@{}{}{}", policy.info->name, policy.digest().substr(0, kLabelDigits),
                     constants.empty() ? "" : ":", constants);
}

void Roster::apply(const Setup& setup) {
  if (setup_.config && setup_.config->policy != setup.config->policy &&
      std::ranges::count(faulted_, setup_.config->policy) == 0) {
    configured_before_ = setup_.config->policy;
  }
  setup_ = setup;
  std::erase_if(faulted_, [&](const Policy& policy) {
    return std::ranges::count(setup.policies, policy) == 0 && policy != setup.canary &&
           policy != setup.shadow && policy != configured_before_;
  });
  choose();
}

void Roster::on_fault(const PolicyFault& fault) {
  TY_CHECK(fault.policy.sandboxed());  // The built-ins are what everything falls back on.
  ++context_.stats.policy_faults[static_cast<size_t>(fault.kind)];
  context_.log("{}; {} is taken out", fault.what(), label_of(fault.policy));
  faulted_.push_back(fault.policy);
  choose();
}

void Roster::pardon(const Policy& policy) {
  if (std::erase(faulted_, policy) > 0) choose();
}

void Roster::choose() {
  const auto good = [&](const std::optional<Policy>& policy) {
    return policy && std::ranges::count(faulted_, *policy) == 0 ? policy : std::nullopt;
  };
  const auto newest =
      std::ranges::find_if(setup_.policies, [&](auto& p) { return good(p).has_value(); });
  const Policy main = newest != setup_.policies.end()
                          ? *newest
                          : good(configured_before_).value_or(policy_for(setup_.config->classes));
  if (!main_label_ || main != lineup_.main) {
    context_.stats.policy_swaps += main_label_ != nullptr;
    main_label_ = std::make_shared<const std::string>(label_of(main));
    context_.log("routing by {}", *main_label_);
  }
  if (good(setup_.canary) != lineup_.canary) context_.stats.since_canary = {};
  lineup_ = {main, good(setup_.canary), setup_.canary_share, good(setup_.shadow)};
  if (lineup_.canary)
    canary_label_ = std::make_shared<const std::string>(label_of(*lineup_.canary));
}

}  // namespace tokenyard::gateway
