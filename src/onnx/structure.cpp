#include "onnx/structure.h"

#include <algorithm>
#include <queue>
#include <set>
#include <unordered_map>

#include "base/text.h"
#include "onnx/limits.h"

namespace tokenyard::onnx {
namespace {

constexpr char kInvalidGraph[] = "the graph is not valid ONNX, so export it again";

// For each node, the positions of those that it reads.
using Dependencies = std::vector<std::vector<size_t>>;

// Leaves out the nodes that a cycle holds up.
std::vector<size_t> running_order(const Dependencies& needs) {
  Dependencies readers(needs.size());
  std::vector<size_t> waiting(needs.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t node = 0; node < needs.size(); ++node) {
    for (const size_t needed : needs[node]) readers[needed].push_back(node);
    waiting[node] = needs[node].size();
    if (waiting[node] == 0) ready.push(node);
  }
  std::vector<size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const size_t reader : readers[order.back()]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  return order;
}

size_t node_on_cycle(const Dependencies& needs, const std::vector<size_t>& order) {
  std::vector<bool> stuck(needs.size(), true);
  for (const size_t node : order) stuck[node] = false;
  std::vector<bool> visited(needs.size());
  size_t node = std::find(stuck.begin(), stuck.end(), true) - stuck.begin();
  while (!visited[node]) {
    visited[node] = true;
    node = *std::ranges::find_if(needs[node], [&](size_t needed) { return stuck[needed]; });
  }
  return node;
}

// Returns the names that the body takes from the graphs round it.
std::set<std::string> sort_nodes(Body& body) {
  constexpr size_t kGiven = -1;
  std::unordered_map<std::string_view, size_t> makers;
  for (const Declared& input : body.inputs) makers[input.name] = kGiven;
  for (const Stored& tensor : body.initializers) makers[tensor.name] = kGiven;
  for (size_t node = 0; node < body.nodes.size(); ++node) {
    for (const std::string& name : body.nodes[node].outputs) {
      if (!name.empty() && !makers.emplace(name, node).second)
        throw Error("the value " + quote(name) + " is defined twice", kInvalidGraph);
    }
  }

  std::set<std::string> captured;
  Dependencies needs(body.nodes.size());
  for (size_t node = 0; node < body.nodes.size(); ++node) {
    const auto read = [&](const std::string& name) {
      const auto maker = makers.find(name);
      if (maker == makers.end()) {
        captured.insert(name);
      } else if (maker->second != kGiven) {
        needs[node].push_back(maker->second);
      }
    };
    std::ranges::for_each(body.nodes[node].inputs, read);
    for (const Attribute& attribute : body.nodes[node].attributes) {
      if (attribute.body) std::ranges::for_each(sort_nodes(*attribute.body), read);
    }
  }
  for (const Declared& output : body.outputs) {
    if (!makers.contains(output.name)) captured.insert(output.name);
  }

  const std::vector<size_t> order = running_order(needs);
  if (order.size() < needs.size()) {
    const Node& node = body.nodes[node_on_cycle(needs, order)];
    throw Error("the graph has a cycle through node " + quote(node.name), kInvalidGraph);
  }
  std::vector<Node> sorted;
  sorted.reserve(order.size());
  for (const size_t node : order) sorted.push_back(std::move(body.nodes[node]));
  body.nodes = std::move(sorted);
  return captured;
}

// Counts nodes without expanding them, so that a file of functions which each call the next twice
// is refused at once.
class Expansion {
 public:
  explicit Expansion(const File& file) : file_(file) {}

  int64_t nodes_in(const Body& body, int depth) {
    check_limit(depth, kMaxNesting, "levels of nested functions and subgraphs");
    int64_t count = 0;
    for (const Node& node : body.nodes) {
      const Function* function = file_.function_for(node);
      count += 1 + (function ? nodes_in_call(*function, depth) : 0);
      for (const Attribute& attribute : node.attributes) {
        if (attribute.body) count += nodes_in(*attribute.body, depth + 1);
      }
      check_limit(count, kMaxNodes, "nodes, with functions expanded");
    }
    return count;
  }

 private:
  int64_t nodes_in_call(const Function& function, int depth) {
    const auto [entry, fresh] = sizes_.try_emplace(&function);
    if (fresh) entry->second = nodes_in(function.body, depth + 1);
    if (entry->second) return *entry->second;
    throw Error("the function " + quote(function.body.name) + " is recursive", kInvalidGraph);
  }

  const File& file_;
  std::map<const Function*, std::optional<int64_t>> sizes_;  // Empty while it is being counted.
};

}  // namespace

void check_structure(File& file) {
  Expansion(file).nodes_in(file.main, 0);
  sort_nodes(file.main);
  for (auto& [key, function] : file.functions) sort_nodes(function.body);
}

}  // namespace tokenyard::onnx
