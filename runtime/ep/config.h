#pragma once

#include <tokenyard/ep.h>

#include <string>
#include <vector>

#include "ep/world.h"

namespace tokenyard::ep {

// A checked ty_ep_config, with its defaults filled in and its pointers replaced by copies.
struct Config : ty_ep_config {
  Config(const ty_ep_config& given, int ranks);

  std::vector<std::vector<int>> experts_of;  // By rank.
  std::string label;
};

// Throws unless each expert is with some rank, and with none twice.
void check_placement(const std::vector<std::vector<int>>& held, int experts);

// Collective. Throws on every rank, with the first setting on which any two differ.
void check_agreement(World& world, const Config& config);

const char* type_name(int type);

}  // namespace tokenyard::ep
