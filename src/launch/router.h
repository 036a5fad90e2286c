#pragma once

#include "launch/launch.h"
#include "launch/placement.h"

namespace tokenyard {

// router.sh, for a site that has a router.
LaunchFile router_file(const Fleet& fleet, const Site& site);

}  // namespace tokenyard
