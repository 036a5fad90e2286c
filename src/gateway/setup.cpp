#include "gateway/setup.h"

#include <fmt/core.h>

#include <algorithm>

#include "adapt/source.h"
#include "base/text.h"
#include "gateway/context.h"

namespace tokenyard::gateway {

const Setup::Backend* Setup::find(const http::Url& url) const {
  const auto found = std::ranges::find_if(backends, [&](auto& b) { return b.spec.url == url; });
  return found == backends.end() ? nullptr : &*found;
}

Setup make_setup(std::shared_ptr<const Config> config, const Overrides& overrides,
                 const std::function<Policy(const std::string&)>& load) {
  Setup setup{std::move(config)};
  std::vector<BackendSpec> specs;
  std::ranges::transform(overrides.added, std::back_inserter(specs), parse_backend);
  specs.insert(specs.end(), setup.config->backends.begin(), setup.config->backends.end());
  for (const BackendSpec& spec : specs) {
    const std::string url = spec.url.text();
    if (setup.find(spec.url) || std::ranges::count(overrides.removed, url) > 0) continue;
    if (setup.backends.size() == kMaxBackends) {
      throw Error(fmt::format("there are more than the limit of {} back ends", kMaxBackends),
                  "share them out among gateways");
    }
    setup.backends.push_back({spec, std::ranges::count(overrides.drained, url) > 0});
  }

  if (overrides.replaces == policy_id(setup.config->policy)) {
    std::transform(overrides.policies.rbegin(), overrides.policies.rend(),
                   std::back_inserter(setup.policies), load);
  }
  setup.policies.push_back(setup.config->policy);
  if (!overrides.canary.empty()) setup.canary = load(overrides.canary);
  if (!overrides.shadow.empty()) setup.shadow = load(overrides.shadow);
  setup.usual = parse_replica(overrides.replica);
  setup.usual.fill_in(setup.config->usual);
  setup.canary_share = overrides.canary_share;
  setup.frozen = overrides.frozen;
  setup.replicas = overrides.replicas;
  return setup;
}

void load_adapters(Setup& setup, const Overrides& overrides, const OverrideStore* store,
                   const mediate::Cast& known) {
  mediate::Cast& cast = setup.adapters = {overrides.adapters};
  for (const mediate::Binding& binding : cast.bindings.all) {
    const std::string& digest = binding.digest;
    if (binding.state == mediate::Binding::kRetired || cast.stored.contains(digest)) continue;
    cast.stored[digest] =
        known.stored.contains(digest) ? known.stored.at(digest) : store->load_adapter(digest);
  }
  const auto load_named = [&](const std::string& name) {
    if (name.empty() || cast.named.contains(name)) return;
    cast.named[name] =
        known.named.contains(name) ? known.named.at(name) : adapt::load_adapter(name);
  };
  load_named(setup.config->replica.dialect.adapter);
  for (const Setup::Backend& backend : setup.backends) load_named(backend.spec.dialect.adapter);
}

std::string Editor::known_url(std::string_view text) const {
  const http::Url url = http::parse_api_url(text);
  if (setup_.find(url)) return url.text();
  if (setup_.config->source.any()) {
    throw Error(quote(url.text()) + " is no back end that was listed or added",
                "those of a Service or of --replica-command are changed where they run");
  }
  throw Error("there is no back end " + quote(url.text()), "GET /admin/status lists them");
}

void Editor::forget_backend(const http::Url& url) {
  std::erase_if(overrides_.added, [&](auto& text) { return parse_backend(text).url == url; });
  std::erase(overrides_.drained, url.text());
  std::erase(overrides_.removed, url.text());
}

void Editor::add_backend(const std::string& text) {
  const BackendSpec spec = parse_backend(text);
  forget_backend(spec.url);
  if (std::ranges::count(setup_.config->backends, spec) == 0) overrides_.added.push_back(text);
}

void Editor::drain_backend(std::string_view url, bool drained) {
  const std::string known = known_url(url);
  std::erase(overrides_.drained, known);
  if (drained) overrides_.drained.push_back(known);
}

void Editor::remove_backend(std::string_view url) {
  const http::Url known = http::parse_url(known_url(url));
  forget_backend(known);
  if (std::ranges::count(setup_.config->backends, known, &BackendSpec::url) > 0)
    overrides_.removed.push_back(known.text());
}

std::string Editor::keep(const Policy& policy) {
  loaded_.push_back(policy);
  return store_.keep(policy);
}

void Editor::swap_policy(const Policy& policy) {
  std::vector<std::string>& stack = overrides_.policies;
  const std::string configured = policy_id(setup_.config->policy);
  if (std::exchange(overrides_.replaces, configured) != configured) stack.clear();
  if (policy == setup_.policies.front()) return;
  if (stack.size() == Overrides::kMaxPolicies) stack.erase(stack.begin());
  stack.push_back(keep(policy));
}

void Editor::roll_back() {
  if (setup_.policies.size() == 1) {
    throw Error("no swap is left to roll back", "the configured policy is in force");
  }
  overrides_.policies.pop_back();
}

void Editor::set_canary(const std::optional<Policy>& policy, double share) {
  overrides_.canary = policy ? keep(*policy) : "";
  overrides_.canary_share = policy ? share : 0;
}

void Editor::promote_canary() {
  if (!setup_.canary)
    throw Error("there is no canary",
                "start one with `tokenyard admin canary`, or at /admin/canary");
  swap_policy(*setup_.canary);
  set_canary(std::nullopt, 0);
}

void Editor::set_shadow(const std::optional<Policy>& policy) {
  overrides_.shadow = policy ? keep(*policy) : "";
}

void Editor::drop_policy(const std::string& id) {
  std::erase(overrides_.policies, id);
  if (overrides_.canary == id) set_canary(std::nullopt, 0);
  if (overrides_.shadow == id) set_shadow(std::nullopt);
}

void Editor::submit_adapter(const mediate::Binding& binding, const adapt::Module& module,
                            std::string_view by) {
  store_.audit("submitted", overrides_.adapters.submit(binding), by);
  store_.keep(module);
}

void Editor::refuse_adapter(const mediate::Binding& binding, std::string_view by) const {
  store_.audit("refused", binding, by);
}

void Editor::promote_adapter(std::string_view id, std::string_view by) {
  const double now_s = to_seconds(since_epoch(http::monotonic_ns()));
  store_.audit("promoted", overrides_.adapters.promote(id, now_s), by);
}

void Editor::roll_back_adapter(std::string_view id, const std::string& reason,
                               std::string_view by) {
  store_.audit("rolled_back", overrides_.adapters.roll_back(id, reason), by);
}

}  // namespace tokenyard::gateway
