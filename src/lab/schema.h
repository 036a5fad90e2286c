#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>
#include <string_view>

// The part of JSON Schema that strict structured outputs and tools' arguments need.

namespace tokenyard::lab {

// A model writes an object's members in their order, so that order is kept.
using Json = nlohmann::ordered_json;

Json typed(std::string_view type, std::string_view description = "");
Json short_text(int longest);  // The length guides a model, and is not checked.
Json one_of(Json values);
Json list_of(Json item, int most);
Json object_of(Json members, const Json& optional_members = Json::object());

// How `value` departs from `schema`, if it does.
std::optional<std::string> misfit(const Json& value, const Json& schema, const std::string& place);

// On one line. Bytes that are not UTF-8 are replaced.
std::string compact(const Json& json);

}  // namespace tokenyard::lab
