#include <cstdio>
#include <exception>

#include "cli/config.h"
#include "main/parser.h"
#include "main/terminal.h"

int main(int argc, char** argv) {
  using namespace tokenyard;
  try {
    const std::vector<Command> commands = all_commands();
    if (auto invocation = parse_arguments(commands, {argv + 1, argv + argc})) {
      Settings& settings = invocation->settings;
      Terminal terminal;
      apply_config(*invocation->command, settings, terminal);
      if (settings.boolean("json").value_or(false)) terminal.use_json();
      invocation->command->run(settings, terminal);
    }
    return 0;
  } catch (const Error& error) {
    std::fprintf(stderr, "error: %s\nhint: %s\n", error.what(), error.hint().c_str());
    return 1;
  } catch (const Interrupted&) {
    return 128 + Terminal::signal();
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
