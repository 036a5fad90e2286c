#include "model/find.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "model/load.h"

namespace tokenyard {
namespace {

namespace fs = std::filesystem;

// "org/Model" and "org--Model" are both "model".
std::string own_name(std::string name) {
  for (const std::string_view separator : {"/", "--"}) {
    if (const size_t at = name.rfind(separator); at != std::string::npos)
      name.erase(0, at + separator.size());
  }
  return fold_name(name.starts_with("Meta-") ? name.substr(5) : name);
}

std::vector<std::string> folders_in(const std::string& folder) {
  std::vector<std::string> paths;
  if (folder.empty()) return paths;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) paths.push_back(entry.path());
  if (error)
    throw Error("cannot list " + quote(folder) + ": " + error.message(),
                "--models takes a folder of checkpoint folders");
  std::ranges::sort(paths);
  return paths;
}

}  // namespace

FoundModel find_model(const std::string& name, const std::string& folder) {
  std::error_code ignored;
  if (!folder.empty() && fs::exists(fs::path(folder) / name, ignored))
    return {fs::path(folder) / name};
  if (fs::exists(name, ignored)) return {name};
  std::vector<std::string> sources = folders_in(folder);
  const auto whole_name = [](const std::string& path) {
    return fold_name(fs::path(path).filename().string());
  };
  if (const auto it = std::ranges::find(sources, fold_name(name), whole_name); it != sources.end())
    return {*it};
  std::ranges::copy(model_preset_names(), std::back_inserter(sources));
  const std::string wanted = own_name(name);
  if (const auto it = std::ranges::find(sources, wanted, own_name); it != sources.end())
    return {*it};

  // Tuning keeps the shape. A date may follow, but a word such as FP8 makes it another checkpoint.
  for (const std::string_view word : {"instruct", "thinking", "chat"}) {
    const size_t at = wanted.rfind(word);
    if (at == std::string::npos ||
        wanted.find_first_not_of("0123456789", at + word.size()) != std::string::npos)
      continue;
    const auto it = std::ranges::find(sources, wanted.substr(0, at), own_name);
    if (it != sources.end()) return {*it, false};
  }
  return {name};
}

}  // namespace tokenyard
