#include "kernel/task.h"

#include <fmt/core.h>

#include <filesystem>
#include <set>

#include "base/text.h"
#include "io/toml.h"
#include "kernel/shipped.h"

namespace tokenyard::kernel {
namespace {

constexpr size_t kMostNames = 8, kMostDimensions = 4, kMostEdges = 32;  // As in harness/call.h.
constexpr double kMostValues = 1 << 30, kMostTaskBytes = int64_t{4} << 30;

const std::vector<std::string> kTargets = {"cpu", "cuda"};
const std::vector<std::string> kCategories = {"gemm", "elementwise", "reduction"};

// A few roundings of the result, and less than one rounding of the next narrower type.
const std::map<std::string, double> kTolerances = {
    {"f32", 2e-5}, {"f16", 1.5e-3}, {"bf16", 1.2e-2}};

std::vector<std::string> known_keys() {
  std::vector<std::string> keys = {"like",      "summary",     "class",      "sizes",
                                   "inputs",    "output",      "operations", "definitions",
                                   "reference", "peers.numpy", "peers.torch"};
  for (const auto& [dtype, unused] : kTolerances) keys.push_back("tolerance." + dtype);
  for (const std::string& target : kTargets) {
    for (const char* key : {".dtype", ".start", ".shape", ".edges", ".multiples"})
      keys.push_back(target + key);
  }
  return keys;
}

Settings shipped_task(const std::string& name) {
  const auto text = text_in(kernel_tasks(), name);
  if (!text)
    throw Error("there is no task " + quote(name), suggest(name, names_in(kernel_tasks())));
  return parse_toml(*text, "the task " + name);
}

Settings with_likeness(const Settings& own) {
  own.check_names(known_keys());
  Settings all = own.has("like") ? with_likeness(*own.parsed("like", shipped_task)) : Settings();
  for (const auto& [key, entry] : own.entries()) all.set(key, entry);
  return all;
}

class TaskReader {
 public:
  TaskReader(const Settings& file, std::string source) : file_(file), source_(std::move(source)) {}

  // Calls read(value) for each value of a key that must be there.
  template <class Read>
  void each(const std::string& key, size_t most, Read read) const {
    const std::vector<std::string> values = file_.list(key);
    if (values.empty())
      throw Error(fmt::format("{} has no {}", source_, key),
                  "add it; docs/kernels.md has an example");
    try {
      if (values.size() > most)
        throw Error("there are too many", fmt::format("give at most {}", most));
      for (const std::string& value : values) read(value);
    } catch (const Error& error) {
      throw error.at(file_.origin(key));
    }
  }

  std::string text(const std::string& key) const {
    std::string found;
    each(key, 1, [&](const std::string& value) { found = value; });
    return found;
  }

  // Names become parameters in C++ and in Python.
  std::string claim(std::string_view name) {
    const auto is_plain = [](char c) { return c == '_' || (c > 0 && std::isalnum(c) != 0); };
    if (name.empty() || !std::ranges::all_of(name, is_plain) || std::isdigit(name[0]) != 0 ||
        !taken_.emplace(name).second) {
      throw Error(quote(name) + " cannot be a name",
                  "use letters, digits and _, and each name once");
    }
    return std::string(name);
  }

 private:
  const Settings& file_;
  std::string source_;
  std::set<std::string> taken_ = {"T", "i", "row", "threads", "stream", "numpy", "torch"};
};

size_t place_of_size(std::string_view name, const Task& task) {
  const auto size = std::ranges::find(task.sizes, name);
  if (size == task.sizes.end())
    throw Error("there is no size " + quote(name), suggest(name, task.sizes));
  return size - task.sizes.begin();
}

Product read_product(std::string_view text, const Task& task) {
  Product product;
  std::vector<std::string> terms;
  for (const std::string_view term : split(text, '*')) {
    const std::optional<int64_t> number = parse_integer(term);
    if (number && *number > 0 && (product.factor *= *number) <= kMostValues) {
      terms.push_back(std::to_string(*number));
    } else {
      product.sizes.push_back(place_of_size(terms.emplace_back(term), task));
    }
  }
  product.text = join(terms, " * ");
  return product;
}

Array read_array(std::string_view text, bool is_output, const Task& task, TaskReader& reader) {
  const size_t open = text.find('['), close = text.find(']');
  const std::string_view rest = close < text.size() ? trim(text.substr(close + 1)) : "";
  if (close >= text.size() || open > close || !(rest.empty() || (rest[0] == '=' && !is_output)))
    throw Error(quote(text) + " is not an array", "write x[rows, 2 * columns] = normal()");
  Array array{.draw = is_output      ? ""
                      : rest.empty() ? "normal()"
                                     : std::string(trim(rest.substr(1))) + " "};
  std::string_view name = trim(text.substr(0, open));
  for (const auto& [word, kind] : {std::pair("list ", Array::Kind::kList),
                                   {"float ", Array::Kind::kFloat},
                                   {"int ", Array::Kind::kInt}}) {
    if (!name.starts_with(word) || (is_output && kind != Array::Kind::kFloat)) continue;
    array.kind = kind;
    name = trim(name.substr(name.find(' ')));
  }
  array.name = reader.claim(name);
  for (const std::string_view each : split(text.substr(open + 1, close - open - 1), ','))
    array.dimensions.push_back(read_product(each, task));
  if (array.dimensions.size() > kMostDimensions)
    throw Error(array.name + " has too many dimensions", "give at most 4");
  return array;
}

double values_in(const Array& array, const Shape& shape) {
  double count = 1;
  for (const Product& each : array.dimensions) count *= each.at(shape);
  return count;
}

// "m=1 n=2", with commas or spaces between. Sizes that it leaves out are as in `shape`.
Shape read_shape(std::string text, const Task& task, Shape shape = {}) {
  shape.resize(task.sizes.size());
  std::ranges::replace(text, ',', ' ');
  for (const std::string_view pair : split(text, ' ')) {
    if (pair.empty()) continue;
    const size_t equals = pair.find('=');
    const auto value = equals < pair.size() ? parse_integer(pair.substr(equals + 1)) : std::nullopt;
    if (!value || *value < 1 || *value > kMostValues)
      throw Error(quote(pair) + " is not a size", "write NAME=NUMBER, from 1 to 2^30");
    shape[place_of_size(pair.substr(0, equals), task)] = *value;
  }
  if (const auto missing = std::ranges::find(shape, 0); missing != shape.end())
    throw Error(quote(text) + " has no " + task.sizes[missing - shape.begin()], "give every size");
  for (size_t i = 0; i < task.multiples.size(); ++i) {
    if (shape[i] % task.multiples[i] != 0)
      throw Error(fmt::format("{} cannot be {}", task.sizes[i], shape[i]),
                  fmt::format("give a multiple of {}", task.multiples[i]));
  }
  const auto is_huge = [&](const Array& array) { return values_in(array, shape) > kMostValues; };
  if (std::ranges::any_of(task.arrays, is_huge) || task.bytes_at(shape) > kMostTaskBytes)
    throw Error(task.describe(shape) + " is too large",
                "keep to 2^30 values in an array, and 4 GiB in all");
  return shape;
}

void read_target(const Settings& file, const Settings& flags, const TaskReader& reader,
                 Task& task) {
  std::vector<std::string> dtypes = {"f32", "bf16"};
  if (task.is_cuda()) dtypes.emplace_back("f16");
  const std::string own = task.target + ".";
  task.dtype = dtypes[flags.choice("dtype", dtypes)
                          .value_or(file.choice(own + "dtype", dtypes).value_or(0))];
  task.tolerance =
      file.number("tolerance." + task.dtype, 0, 1).value_or(kTolerances.at(task.dtype));
  const Shape ones(task.sizes.size(), 1);
  task.multiples =
      file.parsed(own + "multiples",
                  [&](const std::string& text) { return read_shape(text, task, ones); })
          .value_or(ones);
  reader.each(own + "shape", 1,
              [&](const std::string& text) { task.shape = read_shape(text, task); });
  reader.each(own + "edges", kMostEdges,
              [&](const std::string& text) { task.edges.push_back(read_shape(text, task)); });
  task.shape =
      flags
          .parsed("shape",
                  [&](const std::string& text) { return read_shape(text, task, task.shape); })
          .value_or(task.shape);
  task.starts = file.list(own + "start");
}

}  // namespace

double Product::at(const Shape& shape) const {
  double product = factor;
  for (const size_t size : sizes) product *= shape[size];
  return product;
}

double Task::bytes_at(const Shape& at) const {
  double bytes = 0;
  for (const Array& array : arrays)
    bytes += values_in(array, at) * (dtype == "f32" || array.kind >= Array::Kind::kFloat ? 4 : 2);
  return bytes;
}

std::string Task::describe(const Shape& at) const {
  std::vector<std::string> pairs(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) pairs[i] = fmt::format("{}={}", sizes[i], at[i]);
  return join(pairs, ", ");
}

Task load_task(const Settings& flags) {
  if (!flags.has("task"))
    throw Error("no task is given",
                "name a TOML file, or one of: " + join(names_in(kernel_tasks()), ", "));
  const std::filesystem::path path = flags.text("task").value_or("");
  const bool is_file = path.has_extension() || path.has_parent_path();
  const Settings file =
      with_likeness(is_file ? read_toml(path, Task::kVersion) : shipped_task(path));
  TaskReader reader(file, printable(path.string()));

  Task task{.name = path.stem(), .target = kTargets[flags.choice("target", kTargets).value_or(0)]};
  task.summary = reader.text("summary");
  task.category = reader.text("class");
  file.choice("class", kCategories);
  task.reference = reader.text("reference");
  task.definitions = file.text("definitions").value_or("");
  reader.each("sizes", kMostNames,
              [&](const std::string& name) { task.sizes.push_back(reader.claim(name)); });
  reader.each("inputs", kMostNames - 1, [&](const std::string& text) {
    task.arrays.push_back(read_array(text, false, task, reader));
  });
  reader.each("output", 1, [&](const std::string& text) {
    task.arrays.push_back(read_array(text, true, task, reader));
  });
  if (file.has("operations"))
    reader.each("operations", 1,
                [&](const std::string& text) { task.operations = read_product(text, task); });
  read_target(file, flags, reader, task);
  for (std::string& start : task.starts) {
    if (start.find('.') != std::string::npos) start = path.parent_path() / start;
  }
  for (const std::string library : {"numpy", "torch"}) {
    if (const auto code = file.text("peers." + library)) task.peers[library] = *code;
  }
  if (task.is_cuda() || task.dtype != "f32") task.peers.erase("numpy");
  return task;
}

}  // namespace tokenyard::kernel
