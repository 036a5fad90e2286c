#include "adapt/tree.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <bit>

#include "base/random.h"
#include "base/text.h"
#include "io/json.h"
#include "wire/api.h"

namespace tokenyard::adapt {
namespace {

using simdjson::dom::element_type;

// A checksum that a double holds exactly, or nothing unless the list has numbers alone.
std::optional<double> checksum_of_numbers(simdjson::dom::array list) {
  uint64_t sum = 0;
  for (const simdjson::dom::element item : list) {
    double number = 0;
    if (item.get(number)) return std::nullopt;
    sum = mix(sum, std::bit_cast<uint64_t>(number));
  }
  return list.size() == 0 ? std::nullopt : std::optional<double>(sum >> 12);
}

// Some parts say with a sibling what their text is.
void apply_markings(Node& object) {
  Role role = Role::kText;
  for (const Node& member : object.children()) {
    const bool flag = member.kind == Kind::kBoolean && member.number != 0;
    if (flag && member.key == "special") role = Role::kEcho;
    if ((flag && member.key == "thought") ||
        (member.key == "type" && (member.text.find("thinking") != std::string_view::npos ||
                                  member.text.find("reasoning") != std::string_view::npos)))
      role = Role::kReasoning;
  }
  if (role == Role::kText) return;
  for (Node& node : std::span(&object, object.size)) {
    if (node.role == Role::kText) node.role = role;
  }
}

class Flattener {
 public:
  Flattener(std::vector<Node>& nodes, Side side) : nodes_(nodes), side_(side) {}

  // Fills in the last node, whose place is already set.
  bool fill(simdjson::dom::element value, Role context, uint64_t key_hash, int depth) {
    const size_t at = nodes_.size() - 1;
    read_scalar(value, nodes_[at]);
    const Role role = nodes_[at].role =
        role_of(side_, context, nodes_[at].key, key_hash, nodes_[at].kind);
    if (nodes_[at].kind < Kind::kList) return true;
    if (depth == kDeepestJson) return false;
    uint32_t index = 0;
    if (nodes_[at].kind == Kind::kList) {
      for (const simdjson::dom::element item : simdjson::dom::array(value)) {
        add_child(at, index++, nodes_[at].key, kItem);
        if (!fill(item, is_sealed(role) ? role : context, key_hash, depth + 1)) return false;
      }
    } else {
      for (const auto [key, member] : simdjson::dom::object(value)) {
        const uint64_t hash = std::hash<std::string_view>()(key);
        add_child(at, index++, key, hash);
        if (!fill(member, role, hash, depth + 1)) return false;
      }
    }
    nodes_[at].size = nodes_.size() - at;
    if (nodes_[at].kind == Kind::kObject && side_ == Side::kAnswer) apply_markings(nodes_[at]);
    return true;
  }

 private:
  static constexpr uint64_t kItem = 1;  // In place of a key's hash.

  void add_child(size_t parent, uint32_t index, std::string_view key, uint64_t step) {
    nodes_.push_back({.in_list = step == kItem,
                      .index = index,
                      .up = static_cast<uint32_t>(nodes_.size() - parent),
                      .pattern_hash = nodes_[parent].pattern_hash * 0x9e3779b97f4a7c15 + step,
                      .key = key});
  }

  static void read_scalar(simdjson::dom::element value, Node& node) {
    switch (value.type()) {
      case element_type::NULL_VALUE: break;
      case element_type::OBJECT: node.kind = Kind::kObject; break;
      case element_type::STRING:
        node.kind = Kind::kString;
        node.text = value.get_string().value_unsafe();
        break;
      case element_type::BOOL:
        node.kind = Kind::kBoolean;
        node.number = value.get_bool().value_unsafe();
        break;
      case element_type::ARRAY: {
        const std::optional<double> checksum = checksum_of_numbers(simdjson::dom::array(value));
        node.kind = checksum ? Kind::kNumbers : Kind::kList;
        node.number = checksum.value_or(0);
        break;
      }
      default:
        node.kind = Kind::kNumber;
        node.integer = value.type() != element_type::DOUBLE;
        node.number = value.get_double().value_unsafe();
    }
  }

  std::vector<Node>& nodes_;
  Side side_;
};

const Node* child_at(const Node& parent, std::string_view step) {
  const int64_t index = parent.kind == Kind::kList ? parse_integer(step).value_or(-1) : -1;
  for (const Node& child : parent.children()) {
    if (child.in_list ? child.index == index : child.key == step) return &child;
  }
  return nullptr;
}

std::string spell_path(const Node& node, bool stars) {
  const Node* parent = node.parent();
  if (!parent) return "";
  const std::string step = !node.in_list ? std::string(node.key)
                           : stars       ? "*"
                                         : std::to_string(node.index);
  return parent->parent() ? spell_path(*parent, stars) + "." + step : step;
}

// Walks a message's text beside its nodes.
class Locator {
 public:
  explicit Locator(std::string_view json) : rest_(json) {}

  void locate(const Node& node) {
    const size_t at = extents.size();
    extents.push_back({node.parent() && !node.in_list ? take_string() : ""});
    skip_space();
    const std::string_view from = rest_;
    if (node.kind == Kind::kString) {
      take_string();
    } else if (node.kind == Kind::kNumbers) {
      take(rest_.find(']') + 1);
    } else if (node.kind >= Kind::kList) {
      take(1);
      for (const Node& child : node.children()) locate(child);
      skip_space();
      take(1);
    } else {
      take(rest_.find_first_of(" \t\r\n,]}"));
    }
    extents[at].value = from.substr(0, from.size() - rest_.size());
  }

  std::vector<Extent> extents;

 private:
  std::string_view take(size_t bytes) {
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_space() { take(rest_.find_first_not_of(" \t\r\n,:")); }

  std::string_view take_string() {
    skip_space();
    size_t end = 1;
    while (end < rest_.size() && rest_[end] != '"') end += rest_[end] == '\\' ? 2 : 1;
    return take(end + 1);
  }

  std::string_view rest_;
};

}  // namespace

std::vector<Extent> extents_of(const Node& root, std::string_view json) {
  Locator locator(json);
  locator.locate(root);
  return std::move(locator.extents);
}

const Node* Node::find(std::string_view path) const {
  const Node* node = this;
  while (node && !path.empty()) {
    const std::string_view step = path.substr(0, path.find('.'));
    path.remove_prefix(std::min(step.size() + 1, path.size()));
    node = child_at(*node, step);
  }
  return node && node->kind != Kind::kNull ? node : nullptr;
}

std::string Node::path() const { return spell_path(*this, false); }
std::string Node::pattern() const { return spell_path(*this, true); }

std::string Node::word() const {
  switch (kind) {
    case Kind::kNull: return "null";
    case Kind::kBoolean: return number != 0 ? "true" : "false";
    case Kind::kNumber: return fmt::format(fmt::runtime(integer ? "{:.0f}" : "{:#}"), number);
    default: return std::string(text);
  }
}

bool same_value(const Node& a, const Node& b) {
  if (a.kind != b.kind || a.size != b.size || a.text != b.text || a.number != b.number)
    return false;
  const Node* beside = &b + 1;
  for (const Node& child : a.children()) {
    // Keys are mostly in the same order, so the one after the last match is tried first.
    const bool aligned = beside != &b + b.size && (child.in_list || beside->key == child.key);
    const Node* match = aligned ? beside : child.in_list ? nullptr : child_at(b, child.key);
    if (!match || !same_value(child, *match)) return false;
    beside = match + match->size;
  }
  return true;
}

bool repeats_a_key(const Node& root) {
  thread_local std::vector<std::string_view> keys;
  return std::ranges::any_of(root.all(), [](const Node& node) {
    if (node.kind != Kind::kObject || is_sealed(node.role)) return false;
    keys.clear();
    for (const Node& member : node.children()) keys.push_back(member.key);
    std::ranges::sort(keys);
    return std::ranges::adjacent_find(keys) != keys.end();
  });
}

struct Tree::Parser : simdjson::dom::parser {};

Tree::Tree() : parser_(std::make_unique<Parser>()) {}
Tree::Tree(std::string_view json, Side side) : Tree() { read(json, side); }
Tree::Tree(Tree&&) noexcept = default;
Tree::~Tree() = default;

bool Tree::read(std::string_view json, Side side) {
  nodes_.assign(1, {});
  simdjson::dom::element root;
  if (!json.empty() && !parser_->parse(json.data(), json.size()).get(root) &&
      Flattener(nodes_, side).fill(root, Role::kUnknown, 0, 0))
    return true;
  nodes_.assign(1, {});
  return false;
}

std::string_view Tree::read_message(std::string_view text) {
  if (read(text, Side::kAnswer)) return trim(text);
  quoted_ = json_string(text);
  read(quoted_, Side::kAnswer);
  return quoted_;
}

}  // namespace tokenyard::adapt
