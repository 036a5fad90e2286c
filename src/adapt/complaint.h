#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "adapt/message.h"
#include "adapt/tree.h"

namespace tokenyard::adapt {

// What a back end said of a request's shape. An error may quote the prompt, so this is all of it
// that is kept.
struct Complaint {
  enum Kind : uint8_t { kUnknownField, kMissingField, kWrongType, kWrongValue };
  static constexpr std::array<std::string_view, 4> kKindNames = {"unknown_field", "missing_field",
                                                                 "wrong_type", "wrong_value"};

  Kind kind = kUnknownField;
  std::string pattern;              // Of the field.
  std::string found;                // Its type or its word, if that is what was wrong.
  std::string wanted;               // A type, if it named one.
  std::vector<std::string> offers;  // The fields or words that it would take.
  bool strict =
      false;  // It said "unknown", and so will refuse any other field that it would ignore.

  std::string describe() const;

  // The first value of a request that has this fault; for a missing field, the object that lacks
  // it.
  const Node* offender(const Node& request) const;
};

// string, list, object, integer, number, boolean or null.
std::string_view type_name(const Node& node);

// Nothing, unless the answer rejects the request for its shape and says where.
std::optional<Complaint> read_complaint(const Node& request, int status, std::string_view body);

// Engines that complain alike may still want different things, so the model is part of it.
std::string shape_of(const Complaint& complaint, wire::Api api, std::string_view base_model);

// Equal for requests with the same fields, types and enumerated values.
uint64_t skeleton_of(const Node& request);

}  // namespace tokenyard::adapt
