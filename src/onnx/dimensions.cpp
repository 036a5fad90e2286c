#include "onnx/dimensions.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "onnx/expression.h"

namespace tokenyard::onnx {
namespace {

using Bindings = std::map<std::string, int64_t>;
using Symbols = std::set<std::string>;

bool mentions(const std::string& name, std::string_view word) {
  return lower(name).find(word) != std::string::npos;
}

// A name that we made up is the input's, and says nothing of the axis.
bool is_unnamed(const std::string& name) {
  const size_t colon = name.rfind(':');
  return colon != std::string::npos && parse_integer(std::string_view(name).substr(colon + 1));
}

bool names_the_batch(const std::string& name) {
  return mentions(name, "batch") && !is_unnamed(name);
}

bool names_a_length(const std::string& name) { return mentions(name, "seq") && !is_unnamed(name); }

bool names_the_sequence(const std::string& name) {
  constexpr std::string_view kOtherLengths[] = {"past", "total", "cache", "kv", "max"};
  return names_a_length(name) &&
         std::ranges::none_of(kOtherLengths, [&](auto word) { return mentions(name, word); });
}

void add_names(const Declared& value, const Bindings& bound, Symbols& names) {
  for (const Dimension& dimension : *value.shape) {
    if (dimension.size >= 0 || dimension.symbol.empty()) continue;
    for (const std::string& name : evaluate(dimension.symbol, bound).names) names.insert(name);
  }
}

// The name that is the whole of an axis, if there is one.
std::optional<std::string> name_at(const Declared& input, size_t axis) {
  if (axis >= input.shape->size() || (*input.shape)[axis].size >= 0) return std::nullopt;
  const std::string& symbol = (*input.shape)[axis].symbol;
  return evaluate(symbol, {}).names == std::vector{symbol} ? std::optional(symbol) : std::nullopt;
}

std::vector<std::string> first_few(const Symbols& names) {
  constexpr ptrdiff_t kMostListed = 40;
  return {names.begin(), std::next(names.begin(), std::min(std::ssize(names), kMostListed))};
}

std::string listing(const Symbols& names) {
  std::vector<std::string> quoted = first_few(names);
  for (std::string& name : quoted) name = quote(name);
  return join(quoted, ", ") + (quoted.size() < names.size() ? " and more" : "");
}

void check_given(const Body& graph, Symbols names, const Bindings& given) {
  if (given.empty()) return;
  for (const auto& [name, value] : graph.declared) add_names(value, given, names);
  for (const auto& [name, size] : given) {
    if (names.contains(name)) continue;
    throw Error("there is no dimension " + quote(name),
                names.empty() ? "all of this file's sizes are fixed, so leave out --dim"
                              : suggest(name, first_few(names)));
  }
}

// Where the file names the batch, other leading dimensions are something else.
Symbols batch_names(const std::vector<Declared>& inputs, const Symbols& names, size_t axis) {
  Symbols found;
  std::ranges::copy_if(names, std::inserter(found, found.end()), names_the_batch);
  const bool named = !found.empty();
  for (const Declared& input : inputs) {
    const auto name = name_at(input, axis);
    if (name && (named ? is_unnamed(*name) : !names_a_length(*name))) found.insert(*name);
  }
  return found;
}

// Recurrent operators take time first, unless their layout says otherwise.
size_t usual_batch_axis(const Body& graph, const std::vector<Declared>& inputs) {
  const auto batch_first = [](const Attribute& attribute) {
    return attribute.name == "layout" && attribute.integers == Ints{1};
  };
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return (node.type == "LSTM" || node.type == "GRU" || node.type == "RNN") && !inputs.empty() &&
           !node.inputs.empty() && node.inputs[0] == inputs[0].name &&
           std::ranges::none_of(node.attributes, batch_first);
  });
}

int64_t fixed_batch(const std::vector<Declared>& inputs, size_t axis) {
  for (const Declared& input : inputs) {
    if (input.shape->size() > std::max<size_t>(axis, 1)) return (*input.shape)[axis].size;
  }
  return 1;
}

// Binds those that are not yet bound, and returns them.
Symbols bind_all(const Symbols& names, int64_t size, Bindings& bound) {
  Symbols fresh;
  for (const std::string& name : names) {
    if (bound.emplace(name, size).second) fresh.insert(name);
  }
  return fresh;
}

void bind_sequence(const std::vector<Declared>& inputs, const Symbols& names, int64_t length,
                   Bindings& bound, std::vector<std::string>& notes) {
  Symbols found;
  std::ranges::copy_if(names, std::inserter(found, found.end()), names_the_sequence);
  const bool named = !found.empty();
  for (const Declared& input : inputs) {
    const bool holds_tokens = is_integer(input.type) && input.shape->size() == 2;
    const auto name = name_at(input, 1);
    if (!named && holds_tokens && name && !names_a_length(*name)) found.insert(*name);
  }
  const Symbols fresh = bind_all(found, length, bound);
  if (fresh.empty()) {
    notes.emplace_back("--seq-len changes nothing: no open dimension is evidently the sequence");
  } else if (!named) {
    notes.push_back("--seq-len is taken to mean " + listing(fresh));
  }
}

// The mask of a decoder with a cache covers the cached tokens and the new ones.
void bind_total_length(const Symbols& names, Bindings& bound, std::vector<std::string>& notes) {
  const std::string total = "total_sequence_length";
  if (!names.contains(total) || bound.contains(total)) return;
  const std::string sum =
      names.contains("past_sequence_length") ? "past_sequence_length + sequence_length" : "";
  if (const auto size = evaluate(sum, bound).size) {
    bound[total] = *size;
    notes.push_back(fmt::format("{} is taken as {}, which is {}", total, sum, *size));
  }
}

// Exporters' names, such as "s29", say nothing by themselves.
std::string with_place(const std::string& name, const std::vector<Declared>& inputs) {
  for (const Declared& input : inputs) {
    for (size_t axis = 0; axis < input.shape->size() && !is_unnamed(name); ++axis) {
      if ((*input.shape)[axis].symbol == name)
        return fmt::format("{} (axis {} of {})", quote(name), axis, quote(input.name));
    }
  }
  return quote(name);
}

void check_all_bound(const std::vector<Declared>& inputs, const Symbols& names,
                     const Bindings& bound) {
  Symbols open;
  std::ranges::copy_if(names, std::inserter(open, open.end()),
                       [&](const std::string& name) { return !bound.contains(name); });
  if (open.empty()) return;
  std::string hint = "add";
  for (const std::string& name : first_few(open)) hint += " --dim " + shell_word(name + "=N");
  if (std::ranges::any_of(open, names_the_sequence)) hint += "; --seq-len N also sets the sequence";
  if (std::ranges::any_of(open, [](const std::string& name) { return mentions(name, "past"); }))
    hint += "; a past length of 0 is a fresh prompt";
  std::vector<std::string> places = first_few(open);
  for (std::string& name : places) name = with_place(name, inputs);
  if (places.size() < open.size()) places.emplace_back("and more");
  throw Error("the inputs leave open the size of " + join(places, ", "), hint);
}

}  // namespace

Dimensions::Dimensions(const Body& graph, const std::vector<Declared>& inputs,
                       const OnnxOptions& options, std::vector<std::string>& notes)
    : bound_(options.dimensions) {
  Symbols names;
  for (const Declared& input : inputs) add_names(input, bound_, names);
  check_given(graph, names, bound_);

  const size_t axis = options.batch_axis.value_or(usual_batch_axis(graph, inputs));
  const auto has_axis = [&](const Declared& input) { return input.shape->size() > axis; };
  if (options.batch_axis && std::ranges::none_of(inputs, has_axis))
    throw Error(fmt::format("no input has an axis {}", axis), "--batch-axis counts from 0");
  const Symbols batches = batch_names(inputs, names, axis);
  const Symbols fresh = bind_all(batches, options.batch_size.value_or(1), bound_);
  if (!fresh.empty() && !options.batch_size)
    notes.push_back("the batch (" + listing(fresh) + ") is taken as 1; --batch-size sets it");
  batch_ =
      std::max<int64_t>(batches.empty() ? fixed_batch(inputs, axis) : bound_[*batches.begin()], 1);

  if (options.sequence_length)
    bind_sequence(inputs, names, *options.sequence_length, bound_, notes);
  bind_total_length(names, bound_, notes);
  check_all_bound(inputs, names, bound_);
}

std::optional<int64_t> Dimensions::size_of(const Dimension& dimension) const {
  return dimension.size >= 0 ? dimension.size : evaluate(dimension.symbol, bound_).size;
}

}  // namespace tokenyard::onnx
