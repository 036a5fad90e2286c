#pragma once

#include <string>

#include "design/goal.h"
#include "lab/chat.h"

namespace tokenyard::design {

// Has a model turn words into a goal. Throws Error.
Goal goal_of_intent(const std::string& intent, std::span<const RequestClass> classes,
                    lab::Chat& chat);

}  // namespace tokenyard::design
