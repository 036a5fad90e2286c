#include "mediate/repertoire.h"

#include <algorithm>

namespace tokenyard::mediate {
namespace {

constexpr int kTrapsBeforeRest = 5;
constexpr Nanos kRestNs = 10 * kSecond;

PlayerPtr find_player(const std::map<std::string, PlayerPtr>& players, const std::string& key) {
  const auto found = players.find(key);
  return found == players.end() ? nullptr : found->second;
}

}  // namespace

void Player::record(const adapt::Refusal& fault) {
  ++(fault ? failed : passed);
  if (fault) last_fault = *fault;
  if (!fault) traps_in_a_row = 0;
}

void Player::record_trap(Nanos now) {
  if (++traps_in_a_row >= kTrapsBeforeRest) rests_until_ns = now + kRestNs;
}

void Repertoire::apply(const Cast& cast, const Options& options) {
  const std::vector<PlayerPtr> before = std::move(all_);
  *this = {};
  const auto add = [&](const Binding& binding, const adapt::ModulePtr& module, bool configured) {
    const auto known = std::ranges::find_if(before, [&](const PlayerPtr& player) {
      return player->binding.digest == binding.digest && player->binding.drift == binding.drift &&
             player->configured == configured;
    });
    // Exchanges under way still hold the old one, so its counts are not those of the new state.
    const bool goes_on = known != before.end() && ((*known)->binding.state == binding.state ||
                                                   binding.state == Binding::kRetired);
    PlayerPtr player = goes_on ? *known : std::make_shared<Player>();
    player->binding = binding;
    player->configured = configured;
    if (module) player->module = module;
    return all_.emplace_back(std::move(player));
  };
  const auto add_configured = [&](const adapt::ModulePtr& module) {
    // One that is named twice must not be counted twice.
    for (const PlayerPtr& player : all_) {
      if (player->binding.digest == module->digest()) return player;
    }
    return add(
        {module->digest(), Binding::kStanding, "", module->name(), "configured", Binding::kActive},
        module, true);
  };

  for (const auto& [name, module] : cast.named) named_[name] = add_configured(module);
  for (const adapt::ModulePtr& module : options.adapters)
    standing_[Binding::kActive].push_back(add_configured(module));
  for (const Binding& binding : cast.bindings.all) {
    const bool retired = binding.state == Binding::kRetired;
    const PlayerPtr player =
        add(binding, retired ? nullptr : cast.stored.at(binding.digest), false);
    if (binding.kind == Binding::kStanding) standing_.at(binding.state).push_back(player);
    if (binding.kind == Binding::kRepair) repairs_.at(binding.state)[binding.drift] = player;
    if (binding.kind == Binding::kCodec) codecs_.at(binding.state) = player;
  }
}

PlayerPtr Repertoire::named(const std::string& name) const { return find_player(named_, name); }

PlayerPtr Repertoire::repair(const std::string& drift, Binding::State state) const {
  return find_player(repairs_.at(state), drift);
}

}  // namespace tokenyard::mediate
