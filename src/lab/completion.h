#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/download.h"
#include "lab/journal.h"
#include "lab/schema.h"

// What an OpenAI-compatible endpoint answers. None of these throws, whatever it sends.

namespace tokenyard::lab {

std::vector<std::string> models_in(std::string_view body);

// Without `key`, which some servers quote when they refuse it.
std::string refusal_in(const Download& answer, const std::string& key);

// Null if there is none. Without a grammar, models think aloud first and put fences round it.
Json object_in(std::string_view reply);

// Why `reply` cannot be used, or nothing.
std::string fault_of(const std::string& reply, const Json& schema);

// Sets the call's reply, tokens and error. `prompt_tokens` is for a server that counts none.
void read_completion(const std::string& body, const Json& schema, int64_t prompt_tokens,
                     Call& call);

}  // namespace tokenyard::lab
