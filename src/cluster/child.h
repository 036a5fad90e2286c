#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tokenyard::cluster {

// Splits a command at spaces, with a shell's quotes and backslashes but none of its expansions.
// Throws Error.
std::vector<std::string> split_command(std::string_view text);

// A server in a process group of its own, which writes to our standard error. It gets SIGTERM if
// the thread that made it ends, however that comes about.
class Child {
 public:
  // Changes to our environment; nothing removes a variable.
  using Environment = std::map<std::string, std::optional<std::string>>;

  Child(std::vector<std::string> words, const Environment& changes);  // Throws Error.
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();  // Kills what is left of the group, whose workers would keep their GPUs.

  pid_t id() const { return id_; }
  void terminate() const;  // Only the server, which stops its workers in its own order.
  void kill() const;
  std::optional<std::string> ending() const;  // How it ended, once it has.

 private:
  pid_t id_;
};

}  // namespace tokenyard::cluster
