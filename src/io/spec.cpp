#include "io/spec.h"

#include <algorithm>

#include "base/text.h"

namespace tokenyard {

Spec::Spec(std::string_view text, const std::vector<std::string>& names, std::string example)
    : hint_("write it as " + std::move(example)) {
  for (const std::string_view entry : split(text, ':')) {
    const size_t equals = entry.find('=');
    if (equals == std::string_view::npos) throw Error(quote(entry) + " has no value", hint_);
    const std::string name(trim(entry.substr(0, equals)));
    if (std::ranges::count(names, name) == 0)
      throw Error("there is no setting " + quote(name), suggest(name, names));
    if (values_.has(name)) throw Error(quote(name) + " is given twice", hint_);
    values_.set(name, {{std::string(trim(entry.substr(equals + 1)))}, name});
  }
}

double Spec::require(const std::string& name, double low, double high) const {
  const std::optional<double> value = number(name, low, high);
  if (!value) throw Error(quote(name) + " is missing", hint_);
  return *value;
}

}  // namespace tokenyard
