#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cost/deployment.h"

namespace tokenyard {

// Measured over predicted, at the ends of an 80% interval.
struct Band {
  double low = 1;
  double high = 1;
};

struct Bands {
  Band ttft;
  Band tpot;
};

// Fitted coefficients, with how well they predict and what they were fitted to.
//
// A scope is a set of tags with spaces between them, such as "gpu=h100 engine=vllm". It holds for a
// deployment that has all of those tags, so the empty one holds for all.
struct Profile {
  static constexpr int kVersion = 1;

  std::string name;

  // By scope, then by name: values for the empty scope, and factors on those for the others.
  std::map<std::string, std::map<std::string, double>> coefficients;

  std::map<std::string, Bands> errors;  // By scope; the longest that holds counts.
  std::map<std::string, int> evidence;  // Runs by trait; see calibrate/uncertainty.h.

  // The flags of the one fleet that it was last fitted to, if there was only one.
  std::map<std::string, std::string> fleet;
};

// gpu, family, rates, engine, release and cache. A matrix product's coefficients also have a type.
std::vector<std::string> tags_of(const Deployment& deployment);
std::string type_tag(size_t arithmetic);
bool holds(std::string_view scope, const std::vector<std::string>& tags);

Coefficients resolve(const Profile& profile, std::vector<std::string> tags);

// Sets the deployment's profile, and the coefficients that it gives for its GPU and engine.
void apply_profile(std::shared_ptr<const Profile> profile, Deployment& deployment);

std::shared_ptr<const Profile> shipped_profile();

// A file, or "shipped", or "unfitted" for the values that fits start from. Throws Error.
std::shared_ptr<const Profile> load_profile(const std::string& source);
std::string to_json(const Profile& profile);

}  // namespace tokenyard
