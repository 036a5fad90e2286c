#pragma once

#include <filesystem>

#include "adapt/vetting.h"
#include "evolve/examples.h"
#include "mediate/binding.h"

namespace tokenyard::evolve {

// What an adapter is wanted for: a drift with its samples, or else an intent with its examples.
struct Task {
  std::string drift;
  std::vector<adapt::Sample> samples;

  std::string intent;
  std::vector<Example> examples;

  std::string name() const;  // For its files.
};

// A candidate, built.
struct Product {
  std::string name;
  mediate::Binding::Kind kind = mediate::Binding::kRepair;
  std::string drift;
  std::optional<Mapping> mapping;
  std::string c_source;
  adapt::ModulePtr module;
  std::vector<std::string> touches;  // The top-level keys of healthy traffic that it may change.
  std::string author;
  bool needs_approval = false;
  adapt::Vetting vetting;
};

// These run clang, and vet the result. They throw Error if it does not compile.
Product build(const Task& task, const Mapping& mapping, std::string author);
Product adopt_module(const Task& task, adapt::ModulePtr module, std::string author);

// From a mapping's text or from C. For a drift, synthesis adds to a mapping what it still lacks.
Product build_source(const Task& task, const std::string& source, std::string author);

adapt::Vetting vet(const Task& task, const adapt::AdapterPtr& adapter,
                   std::span<const std::string> touches);

// Writes NAME.wasm, with NAME.c and NAME.map where it has them, and gives their paths.
std::vector<std::string> write_files(const Product& product, const std::filesystem::path& folder);

// Every third sample, from the one at `fold`, is kept from whoever writes the adapter.
std::vector<adapt::Sample> without_fold(std::span<const adapt::Sample> samples, size_t fold);

}  // namespace tokenyard::evolve
