#include <cstdio>
#include <exception>

#include "cli/config.h"
#include "cli/console.h"
#include "cli/parser.h"

int main(int argc, char** argv) {
  using namespace tokenyard;
  try {
    const std::vector<Command> commands = {plan_command(),     simulate_command(),
                                           validate_command(), calibrate_command(),
                                           inspect_command(),  list_command()};
    if (auto invocation = parse_arguments(commands, {argv + 1, argv + argc})) {
      apply_config(*invocation->command, commands, invocation->settings);
      invocation->command->run(invocation->settings);
    }
    return 0;
  } catch (const Error& error) {
    std::fprintf(stderr, "error: %s\nhint: %s\n", error.what(), error.hint().c_str());
    return 1;
  } catch (const Interrupted& interrupt) {
    return 128 + interrupt.signal;
  } catch (const std::bad_alloc&) {
    std::fprintf(stderr,
                 "error: out of memory\nhint: simulate fewer requests, or a fleet that keeps up "
                 "with them\n");
    return 1;
  } catch (const std::exception& fault) {
    std::fprintf(stderr,
                 "internal error: %s\nhint: this is a bug; please report it with the command\n",
                 fault.what());
    return 2;
  }
}
