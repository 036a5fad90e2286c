#include "adapt/complaint.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/random.h"
#include "base/text.h"
#include "io/sha256.h"

namespace tokenyard::adapt {

std::string_view type_name(const Node& node) {
  switch (node.kind) {
    case Kind::kNull: return "null";
    case Kind::kBoolean: return "boolean";
    case Kind::kNumber: return node.integer ? "integer" : "number";
    case Kind::kString: return "string";
    case Kind::kObject: return "object";
    default: return "list";
  }
}

std::string Complaint::describe() const {
  switch (kind) {
    case kUnknownField: return "it does not know " + pattern;
    case kMissingField: return "it needs " + pattern;
    case kWrongType: return fmt::format("it takes no {} as {}", found, pattern);
    default: return fmt::format("it does not take {} as {}", quote(found), pattern);
  }
}

const Node* Complaint::offender(const Node& request) const {
  const size_t dot = pattern.rfind('.');
  const std::string_view key = std::string_view(pattern).substr(dot + 1);
  const bool missing = kind == kMissingField;
  if (missing && dot == std::string::npos) return request.find(key) ? nullptr : &request;
  const std::string place = missing ? pattern.substr(0, dot) : pattern;
  for (const Node& node : request.all()) {
    const bool near = missing      ? node.kind == adapt::Kind::kObject && !node.find(key)
                      : key == "*" ? node.in_list
                                   : node.key == key;
    if (!near || node.pattern() != place) continue;
    if (missing || kind == kUnknownField ||
        found == (kind == kWrongType ? type_name(node) : node.text))
      return &node;
  }
  return nullptr;
}

std::string shape_of(const Complaint& complaint, wire::Api api, std::string_view base_model) {
  return sha256(fmt::format("{}\n{}\n{}\n{}\n{}", name_of(api), base_model, complaint.describe(),
                            complaint.wanted, join(complaint.offers, ",")))
      .substr(0, 16);
}

uint64_t skeleton_of(const Node& request) {
  std::vector<uint64_t> bones;
  for (const Node& node : request.all()) {
    if (is_sealed(node.role)) continue;
    const bool enumerated =
        node.role == Role::kLabel || node.role == Role::kFinish || node.kind == Kind::kBoolean;
    bones.push_back(mix(node.pattern_hash, hash_text(enumerated ? node.word() : type_name(node))));
  }
  std::ranges::sort(bones);
  bones.erase(std::unique(bones.begin(), bones.end()), bones.end());
  uint64_t hash = 0;
  for (const uint64_t bone : bones) hash = mix(hash, bone);
  return hash;
}

}  // namespace tokenyard::adapt
