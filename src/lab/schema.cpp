#include "lab/schema.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "io/json.h"

namespace tokenyard::lab {
namespace {

bool has_type(const Json& value, const Json& type) {
  if (type.is_array())
    return std::any_of(type.begin(), type.end(), [&](auto& one) { return has_type(value, one); });
  if (type != "integer") return type == value.type_name();
  return value.is_number() && std::abs(value.get<double>()) < 1e15 &&
         value.get<double>() == std::round(value.get<double>());
}

// Alternatives are objects that differ in their first member, which says whose fault to report.
std::optional<std::string> alternative_misfit(const Json& value, const Json& alternatives,
                                              const std::string& place) {
  Json tags = Json::array();
  std::string key;
  for (const Json& alternative : alternatives) {
    const auto tag = alternative["properties"].begin();
    key = tag.key();
    tags.push_back((*tag)["enum"][0]);
    if (value.contains(key) && value[key] == tags.back()) return misfit(value, alternative, place);
  }
  return fmt::format("{}.{} must be one of {}", place, key, compact(tags));
}

std::optional<std::string> member_misfit(const Json& value, const Json& schema,
                                         const std::string& place) {
  for (const Json& name : schema["required"]) {
    if (!value.contains(name.get<std::string>()))
      return fmt::format("{} lacks {}", place, compact(name));
  }
  const Json& members = schema["properties"];
  for (auto member = value.begin(); member != value.end(); ++member) {
    if (!members.contains(member.key())) {
      std::vector<std::string> names;
      for (const auto& known : members.items()) names.push_back(known.key());
      const auto near = closest(member.key(), names);
      return fmt::format("{} may not have {}{}", place, quote(member.key()),
                         near ? "; did you mean " + *near + "?" : "");
    }
    if (auto fault = misfit(*member, members[member.key()], place + "." + member.key()))
      return fault;
  }
  return std::nullopt;
}

}  // namespace

Json typed(std::string_view type, std::string_view description) {
  Json schema = {{"type", type}};
  if (!description.empty()) schema["description"] = description;
  return schema;
}

Json short_text(int longest) { return {{"type", "string"}, {"maxLength", longest}}; }

Json one_of(Json values) {
  Json schema = typed(values.at(0).is_string() ? "string" : "integer");
  schema["enum"] = std::move(values);
  return schema;
}

Json list_of(Json item, int most) {
  return {{"type", "array"}, {"items", std::move(item)}, {"maxItems", most}};
}

Json object_of(Json members, const Json& optional_members) {
  Json required = Json::array();
  for (const auto& member : members.items()) required.push_back(member.key());
  if (members.is_null()) members = Json::object();
  members.update(optional_members);
  return {{"type", "object"},
          {"properties", std::move(members)},
          {"required", std::move(required)},
          {"additionalProperties", false}};
}

std::optional<std::string> misfit(const Json& value, const Json& schema, const std::string& place) {
  if (schema.contains("anyOf")) return alternative_misfit(value, schema["anyOf"], place);
  if (!has_type(value, schema["type"]))
    return fmt::format("{} must be of type {}", place, compact(schema["type"]));
  if (const auto choices = schema.find("enum");
      choices != schema.end() && std::count(choices->begin(), choices->end(), value) == 0) {
    return fmt::format("{} must be one of {}", place, compact(*choices));
  }
  if (schema.contains("properties")) return member_misfit(value, schema, place);
  if (!value.is_structured()) return std::nullopt;

  if (value.size() > schema.value("maxItems", value.size()))
    return fmt::format("{} may have {} items", place, compact(schema["maxItems"]));
  for (const Json& item : value) {
    const Json& kind = schema.at(value.is_array() ? "items" : "additionalProperties");
    if (auto fault = misfit(item, kind, "each of " + place)) return fault;
  }
  return std::nullopt;
}

std::string compact(const Json& json) { return json_text(json); }

}  // namespace tokenyard::lab
