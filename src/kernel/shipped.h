// The files of kernels/, which are embedded at build time.
#pragma once

#include <span>

#include "io/embedded.h"

namespace tokenyard {

std::span<const EmbeddedFile> kernel_tasks();
std::span<const EmbeddedFile> kernel_guides();
std::span<const EmbeddedFile> cpu_kernels();
std::span<const EmbeddedFile> cuda_kernels();
std::span<const EmbeddedFile> kernel_harness();

}  // namespace tokenyard
