#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gateway/context.h"
#include "gateway/setup.h"
#include "policy/panel.h"

namespace tokenyard::gateway {

// Which policies are in force: those of the setup, less any that have faulted.
class Roster {
 public:
  explicit Roster(Context& context) : context_(context) {}

  void apply(const Setup& setup);
  void on_fault(const PolicyFault& fault);
  void pardon(const Policy& policy);  // The operator has asked for it again.

  const Lineup& lineup() const { return lineup_; }
  const std::vector<Policy>& faulted() const { return faulted_; }
  std::span<const Policy> earlier() const { return std::span(setup_.policies).subspan(1); }

  // For logs. It may outlive the policy's term.
  std::shared_ptr<const std::string> label(bool canary) const {
    return canary ? canary_label_ : main_label_;
  }

 private:
  void choose();

  Context& context_;
  Setup setup_;
  std::optional<Policy> configured_before_;  // The last that had no fault.
  std::vector<Policy> faulted_;
  Lineup lineup_;
  std::shared_ptr<const std::string> main_label_;
  std::shared_ptr<const std::string> canary_label_;
};

// The policy's own name and changed constants, and for a module the start of its digest.
std::string label_of(const Policy& policy);

}  // namespace tokenyard::gateway
