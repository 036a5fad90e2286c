#pragma once

#include <cstddef>
#include <span>

namespace tokenyard::ep {

struct Slice {
  int owner;
  size_t from;  // In the owner's window.
  std::byte* to;
  size_t bytes;
};

// Reads the windows of ranks on other hosts, which never change, without their programs taking
// part; and serves our own. One thread uses it at a time.
class Reader {
 public:
  // Stops serving at once.
  virtual ~Reader() = default;

  virtual const char* name() const = 0;

  // Reads slices of different owners together. An owner that fails or is late is lost for good: its
  // slice may hold anything, but is not written to after the call.
  virtual void read(std::span<const Slice> round) = 0;
  virtual bool is_lost(int owner) const = 0;

  // Says that we read no more. Does not wait.
  virtual void leave() = 0;

  // After that: whether others may still read from us.
  virtual bool is_needed() const = 0;

  // False if the system may read the window even after this object, so it must never be freed.
  virtual bool lets_go_of_window() const = 0;
};

}  // namespace tokenyard::ep
