#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gateway/stats.h"
#include "policy/router.h"
#include "wire/api.h"

namespace tokenyard::gateway {

class Backend;
struct Pool;

// A request, as the dispatcher knows it.
class Job {
 public:
  virtual ~Job() = default;

  virtual void on_dispatch() = 0;  // `backend` and `dispatch` are set.

  // The job must end, and tell the dispatcher so.
  virtual void on_refused(Ending ending, const wire::ApiError& error) = 0;

  // Its back end has stopped making tokens. It may move to another.
  virtual void on_stall() = 0;

  // What a working engine would owe it by now. Nothing, if it waits for its own client.
  enum class Wait { kNothing, kWholeAnswer, kFirstToken, kNextToken };
  virtual Wait wait() const = 0;

  // The job's own.
  Request request;
  std::vector<PrefixSegment> prefix;  // Like `request.input_tokens`, the dispatcher rescales it.
  uint32_t max_output_tokens = 0;
  std::string model;
  std::string only_at;  // The URL of the back end that has the response it refers to.
  bool bypass = false;  // It counts tokens, or reads or cancels a response.

  // The dispatcher's.
  uint64_t id = 0;
  std::shared_ptr<Pool> pool;
  std::shared_ptr<Backend> backend;
  Dispatch dispatch;
  std::vector<uint64_t> tried;  // Back ends, by id.
  uint64_t ticket = 0;  // Its place in the lobby, if it has had to wait for the fleet to start.
  bool parked = false;
  bool held = false;
  bool prefilling = false;
  bool trial = false;
};

}  // namespace tokenyard::gateway
