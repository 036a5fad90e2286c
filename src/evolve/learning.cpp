// Rules from pairs of examples: each round takes the step that brings them closest.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "evolve/examples.h"
#include "io/json.h"

namespace tokenyard::evolve {
namespace {

using adapt::Kind;
using adapt::Node;
using Step = std::vector<Rule>;

constexpr size_t kMostStepsTried = 2000;  // In one round.
constexpr int kMostRounds = 32;

std::set<std::string> leaves_of(std::string_view json) {
  const adapt::Tree tree(json, adapt::Side::kRequest);
  std::set<std::string> leaves;
  for (const Node& node : tree.root().all()) {
    if (node.size == 1)
      leaves.insert(
          fmt::format("{} {} {} {}", node.path(), type_name(node), node.number, node.text));
  }
  return leaves;
}

// The values of `one` that `other` does not have in the same place.
std::vector<const Node*> missing_from(const Node& other, const Node& one) {
  std::vector<const Node*> nodes;
  for (const Node& node : one.all().subspan(1)) {
    const Node* match = other.find(node.path());
    const bool differs = !match || !same_value(node, *match) || node.integer != match->integer;
    if (differs && is_path(node.pattern())) nodes.push_back(&node);
  }
  return nodes;
}

std::vector<Rule> conversions(const std::string& path) {
  std::vector<Rule> rules = {{Rule::kWrap, path, "0", "[]"}};
  for (const Rule::Op op : {Rule::kAsInteger, Rule::kAsNumber, Rule::kAsBoolean, Rule::kAsText,
                            Rule::kAsString, Rule::kAsSeconds})
    rules.push_back({op, path});
  return rules;
}

bool overlap(const std::string& a, const std::string& b) {
  return is_within(a, b) || is_within(b, a);
}

class Learner {
 public:
  Learner(std::span<const Example> examples, adapt::Hook hook, Mapping& mapping)
      : hook_(hook), mapping_(mapping) {
    std::ranges::copy_if(examples, std::back_inserter(examples_),
                         [&](auto& e) { return e.hook == hook; });
  }

  void run() {
    for (int round = 0; round < kMostRounds && distance(with({})) > 0; ++round) {
      // A constant explains anything, so it comes only when nothing that moves or converts does.
      if (!take_best(false) && !take_best(true)) break;
    }
    if (distance(with({})) > 0)
      throw Unsolved{Unsolved::kUnknown, "no mapping gives every example"};
  }

 private:
  adapt::AdapterPtr with(const Step& step) const {
    Mapping trial = mapping_;
    trial[hook_].insert(trial[hook_].end(), step.begin(), step.end());
    return run_natively(std::move(trial));
  }

  size_t distance(const adapt::AdapterPtr& adapter) const {
    std::vector<std::string> differences;
    for (const Example& example : examples_) {
      std::ranges::set_symmetric_difference(leaves_of(apply_to(*adapter, example)),
                                            leaves_of(example.after),
                                            std::back_inserter(differences));
    }
    return differences.size();
  }

  // A move can come closer by chance in one example, or just by getting rid of its source.
  bool leaves_a_wrong_value(const Step& step, const adapt::AdapterPtr& adapter) const {
    if (step[0].op != Rule::kMove) return false;
    return std::ranges::any_of(examples_, [&](const Example& example) {
      const adapt::Tree made(apply_to(*adapter, example), adapt::Side::kRequest);
      const adapt::Tree after(example.after, adapt::Side::kRequest);
      return std::ranges::any_of(missing_from(after.root(), made.root()), [&](const Node* node) {
        // What is inside an object that was only moved may be mended later.
        return (node->kind < Kind::kNumbers || step.size() > 1) && node->pattern() == step[0].other;
      });
    });
  }

  void offer(Step step) {
    if (steps_.size() < kMostStepsTried && std::ranges::count(steps_, step) == 0)
      steps_.push_back(std::move(step));
  }

  void offer_moves(const Node& spare, const Node& wanted) {
    const Rule move{Rule::kMove, spare.pattern(), wanted.pattern()};
    const bool moves = move.path != move.other;
    if (moves && same_value(spare, wanted)) return offer({move});
    for (const Rule& conversion : conversions(wanted.pattern()))
      offer(moves ? Step{move, conversion} : Step{conversion});
  }

  void offer_steps(const Example& example, bool constants) {
    const std::string text = apply_to(*with({}), example);
    const adapt::Tree made(text, adapt::Side::kRequest);
    const adapt::Tree after(example.after, adapt::Side::kRequest);
    const std::vector<adapt::Extent> extents = extents_of(after.root(), example.after);
    const std::vector<const Node*> spares = missing_from(after.root(), made.root());
    for (const Node* wanted : missing_from(made.root(), after.root())) {
      const std::string json(extents[wanted - &after.root()].value);
      const Node* there = made.root().find(wanted->path());
      if (!constants) {
        for (const Node* spare : spares) offer_moves(*spare, *wanted);
      } else if (!there) {
        offer({{Rule::kDefault, wanted->pattern(), "", json}});
      } else if (there->kind < Kind::kNumbers) {
        offer({{Rule::kMap, wanted->pattern(), "",
                fmt::format("{{{}:{}}}", json_string(there->word()), json)}});
      }
    }
    for (const Node* spare : constants ? spares : std::vector<const Node*>())
      offer({{Rule::kDrop, spare->pattern()}});
  }

  static bool is_synonym(const Rule& move) {
    const auto group = [](const std::string& path) {
      return adapt::field_synonyms(path.substr(path.rfind('.') + 1));
    };
    const auto key = [](const std::string& path) { return path.substr(path.rfind('.') + 1); };
    return key(move.path) == key(move.other) ||
           (!group(move.path).empty() && group(move.path).data() == group(move.other).data());
  }

  bool take_best(bool constants) {
    steps_.clear();
    for (const Example& example : examples_) offer_steps(example, constants);
    size_t least = distance(with({}));
    std::vector<Step> best;
    for (const Step& step : steps_) {
      const adapt::AdapterPtr adapter = with(step);
      const size_t left = distance(adapter);
      if (left > least || leaves_a_wrong_value(step, adapter)) continue;
      if (left < least) best.clear();
      if (left < least || !best.empty()) best.push_back(step);
      least = left;
    }
    if (best.empty()) return false;
    std::ranges::stable_sort(
        best, {}, [](const Step& step) { return std::pair(!is_synonym(step[0]), step.size()); });
    const Rule& chosen = best[0][0];
    for (const Step& step : best) {
      const Rule& rival = step[0];
      const bool competes = chosen.op == Rule::kMove && rival.op == Rule::kMove &&
                            !is_synonym(chosen) &&
                            overlap(rival.path, chosen.path) != overlap(rival.other, chosen.other);
      if (competes)
        throw Unsolved{Unsolved::kAmbiguous, fmt::format(R"(the examples fit both "{}" and "{}")",
                                                         chosen.text(), rival.text())};
    }
    mapping_[hook_].insert(mapping_[hook_].end(), best[0].begin(), best[0].end());
    return true;
  }

  adapt::Hook hook_;
  Mapping& mapping_;
  std::vector<Example> examples_;
  std::vector<Step> steps_;
};

}  // namespace

Mapping learn_from(std::span<const Example> examples, Mapping given) {
  for (size_t hook = 0; hook < kSectionNames.size(); ++hook)
    Learner(examples, static_cast<adapt::Hook>(hook), given).run();
  return given;
}

}  // namespace tokenyard::evolve
