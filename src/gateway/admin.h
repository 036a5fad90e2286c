#pragma once

#include "gateway/control.h"
#include "gateway/exchange.h"

namespace tokenyard::gateway {

// The routes under /admin, for a caller whose token has been checked. A change is answered with the
// new status once it is stored and in force.
class Admin {
 public:
  Admin(Services& services, Control& control) : services_(services), control_(control) {}

  void handle(http::Reply& reply, const std::string& request_id);

 private:
  Services& services_;
  Control& control_;
};

}  // namespace tokenyard::gateway
