#pragma once

#include <string>

#include "ep/world.h"

namespace tokenyard::moe {

using ep::Slice;

// Where a rank keeps its share and its buffers, and how it gets at the shares of the others. One
// thread uses it at a time.
class Transport {
 public:
  virtual ~Transport() = default;

  // Null unless kernels can read it where it is, whatever becomes of its owner.
  virtual std::byte* share_of(int rank) const = 0;
  virtual std::byte* allocate_buffers(size_t bytes) = 0;

  // From host memory.
  virtual void write(std::byte* to, std::span<const std::byte> from) = 0;

  // Once our share is written. Collective.
  virtual void publish(ep::World& world) = 0;

  // Of a share that kernels can read: whether they do so as fast as our own.
  virtual bool is_as_fast(int rank) const = 0;
  virtual bool is_on_this_host(int rank) const = 0;
  virtual const char* way_to(int rank) const = 0;

  // Waits for all, and takes them in about this order. Those of a lost owner may hold anything.
  virtual void read(std::span<const Slice> slices) = 0;
  virtual size_t slice_bytes() const = 0;
  virtual bool is_lost(int rank) const = 0;

  // As of an ep::Reader.
  virtual void leave() = 0;
  virtual bool is_needed() const = 0;
};

struct TransportSetup {
  std::vector<size_t> share_bytes;  // By rank.
  std::string host;                 // Ranks share memory only if these labels are equal.
  Nanos timeout;
};

// Shared memory, and MPI or TCP between hosts. Collective.
std::unique_ptr<Transport> host_transport(ep::World& world, const TransportSetup& setup);

}  // namespace tokenyard::moe
