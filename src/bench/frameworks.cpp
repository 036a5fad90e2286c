#include "bench/frameworks.h"

#include <span>

#include "base/error.h"
#include "base/text.h"
#include "bench/programs.h"
#include "io/embedded.h"
#include "io/process.h"

namespace tokenyard {

std::span<const EmbeddedFile> probe_scripts();

namespace {

constexpr std::array kFrameworkModules = {"torch", "tensorflow"};

}  // namespace

Frameworks::Frameworks(const std::vector<std::string>& pythons) {
  for (const EmbeddedFile& script : probe_scripts())
    scripts_.write(std::string(script.name), script.text);
  std::vector<std::string> found;
  for (const std::string& name : pythons) {
    const auto python = find_program(name);
    if (!python) throw Error("--python: there is no program " + quote(name), "give its path");
    found.push_back(*python);
  }
  if (const auto own = find_python(); own && pythons.empty()) found.push_back(*own);
  for (size_t i = 0; i < pythons_.size(); ++i) {
    for (const std::string& python : found) {
      if (!pythons_[i] && has_modules(python, {kFrameworkModules[i], "numpy"}))
        pythons_[i] = python;
    }
  }
}

std::vector<std::string> Frameworks::operator_timer() const {
  return {python_for(vision::Framework::kPyTorch).value(), scripts_ / "torch_operators.py"};
}

std::vector<std::string> Frameworks::case_runner(vision::Framework framework) const {
  return {python_for(framework).value(), scripts_ / "case.py",
          kFrameworkModules[static_cast<size_t>(framework)]};
}

}  // namespace tokenyard
