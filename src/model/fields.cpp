#include "model/fields.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "io/json.h"

namespace tokenyard {
namespace {

using nlohmann::json;

// Scripts and editors turn 4096 into 4096.0 or "4096".
std::optional<double> as_number(const json& value) {
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) return parse_number(trim(value.get_ref<const std::string&>()));
  return std::nullopt;
}

std::optional<int64_t> as_integer(const json& value) {
  const auto number = as_number(value);
  if (!number || *number != std::floor(*number) || std::abs(*number) > kLargestSize) return {};
  return static_cast<int64_t>(*number);
}

// Some configurations repeat one value for every layer.
const json& common_value(const json& value) {
  const auto same = [&](const json& element) { return element == value.front(); };
  const bool uniform =
      value.is_array() && !value.empty() && std::all_of(value.begin(), value.end(), same);
  return uniform ? value.front() : value;
}

}  // namespace

Fields::Fields(Json object, std::string file, std::string path)
    : objects_{std::move(object)}, file_(std::move(file)), path_(std::move(path)) {}

Fields Fields::parse(std::string_view json, const std::string& file) {
  auto root = std::make_shared<const nlohmann::json>(parse_json(json, file));
  if (!root->is_object()) {
    throw Error(
        fmt::format("{} holds a JSON {}, not an object", printable(file), root->type_name()),
        "give the config.json of a checkpoint");
  }
  return {std::move(root), printable(file), ""};
}

void Fields::imply(const Fields& defaults) { objects_.push_back(defaults.objects_.front()); }

void Fields::ignore(Names names) const {
  for (const std::string_view name : names) read_.emplace(name);
}

Fields::Found Fields::find(Names names) const {
  ignore(names);
  for (const Json& object : objects_) {
    Found found;
    for (const std::string_view name : names) {
      const auto entry = object->find(name);
      if (entry == object->end()) continue;
      if (!found.value) {
        found = {name, entry->is_null() ? nullptr : &*entry, &object};
      } else if (!entry->is_null() && *entry != *found.value) {
        throw Error(fmt::format("{}: fields {}{} = {} and {} = {} disagree", file_, path_,
                                found.name, quote(found.value->dump()), name, quote(entry->dump())),
                    "they mean the same: remove the wrong one");
      }
    }
    if (found.owner) return found;
  }
  return {.name = *names.begin()};
}

Fields::Kind Fields::kind(Names names) const {
  const json* value = find(names).value;
  if (!value || value->empty() || *value == false || *value == 0) return Kind::kEmpty;
  if (value->is_string()) {
    return value->get_ref<const std::string&>().empty() ? Kind::kEmpty : Kind::kText;
  }
  if (value->is_boolean()) return Kind::kFlag;
  if (value->is_number()) return value->is_number_float() ? Kind::kFraction : Kind::kInteger;
  return value->is_array() ? Kind::kList : Kind::kObject;
}

std::optional<int64_t> Fields::integer(Names names) const {
  const json* value = find(names).value;
  if (!value) return std::nullopt;
  if (const auto result = as_integer(common_value(*value))) return result;
  throw wrong_kind(names, fmt::format("a whole number up to {}", kLargestSize));
}

int64_t Fields::size_or(Names names, int64_t fallback) const {
  const int64_t value = integer(names).value_or(0);
  if (value < 0) throw wrong_kind(names, "a positive number");
  return value > 0 ? value : fallback;
}

int64_t Fields::size(Names names) const {
  if (const int64_t value = size_or(names, 0)) return value;
  if (has(names)) throw wrong_kind(names, "a positive number");
  throw error(names, "is missing", "give the whole config.json of a decoder-only language model");
}

std::optional<double> Fields::number(Names names) const {
  const json* value = find(names).value;
  if (!value) return std::nullopt;
  if (const auto result = as_number(*value)) return result;
  throw wrong_kind(names, "a number");
}

std::optional<bool> Fields::flag(Names names) const {
  const json* value = find(names).value;
  if (!value) return std::nullopt;
  const std::string word = fold_name(value->dump());
  if (value->is_primitive() && (word == "true" || *value == 1)) return true;
  if (value->is_primitive() && (word == "false" || *value == 0)) return false;
  throw wrong_kind(names, "true or false");
}

std::optional<std::string> Fields::text(Names names) const {
  const json* value = find(names).value;
  if (!value) return std::nullopt;
  if (!value->is_string()) throw wrong_kind(names, "a string");
  return std::string(trim(value->get_ref<const std::string&>()));
}

std::optional<Fields> Fields::object(Names names) const {
  const Found found = find(names);
  if (!found.value) return std::nullopt;
  if (!found.value->is_object()) throw wrong_kind(names, "an object");
  return Fields(Json(*found.owner, found.value), file_, path_ + printable(found.name) + ".");
}

const json& Fields::list(Names names) const {
  static const json empty = json::array();
  const json* value = find(names).value;
  if (value && !value->is_array()) throw wrong_kind(names, "a list");
  return value ? *value : empty;
}

std::vector<int64_t> Fields::integers(Names names) const {
  std::vector<int64_t> result;
  for (const json& element : list(names)) {
    const auto value = as_integer(element);
    if (!value) throw wrong_kind(names, "a list of whole numbers");
    result.push_back(*value);
  }
  return result;
}

std::vector<std::string> Fields::texts(Names names) const {
  // PowerShell writes a list of one string as that string.
  if (kind(names) == Kind::kText) return {*text(names)};
  std::vector<std::string> result;
  for (const json& element : list(names)) {
    if (!element.is_string()) throw wrong_kind(names, "a list of strings");
    result.emplace_back(trim(element.get_ref<const std::string&>()));
  }
  return result;
}

std::vector<Fields> Fields::objects(Names names) const {
  const Found found = find(names);
  std::vector<Fields> result;
  if (!found.owner) return result;
  for (const json& element : list(names)) {
    if (!element.is_object() || result.size() == kMostLayers) {
      throw wrong_kind(names, fmt::format("a list of up to {} objects", kMostLayers));
    }
    result.push_back({Json(*found.owner, &element), file_,
                      fmt::format("{}{}[{}].", path_, found.name, result.size())});
  }
  return result;
}

std::vector<std::string> Fields::keys() const {
  std::vector<std::string> result;
  for (const auto& entry : objects_.front()->items()) result.push_back(entry.key());
  return result;
}

std::vector<std::string> Fields::unread_keys() const {
  std::vector<std::string> result = keys();
  std::erase_if(result, [&](const std::string& key) { return was_read(key); });
  return result;
}

bool Fields::states(std::string_view name) const { return objects_.front()->contains(name); }

Error Fields::error(Names names, std::string_view problem, std::string hint) const {
  const Found found = find(names);
  std::string value;
  if (found.value) {
    value = " = " +
            quote(found.value->is_string() ? found.value->get<std::string>() : found.value->dump());
  }
  return {fmt::format("{}: field {}{}{} {}", file_, path_, printable(found.name.substr(0, 120)),
                      value, problem),
          std::move(hint)};
}

Error Fields::unmodelled(Names names) const {
  return error(names, "describes a part that Tokenyard does not model",
               "docs/models.md lists the known parts; for an estimate without this one, remove the "
               "field from a copy of the file");
}

Error Fields::wrong_kind(Names names, std::string_view expected) const {
  return error(names, fmt::format("is not {}", expected),
               "correct the field, or download the file again");
}

}  // namespace tokenyard
