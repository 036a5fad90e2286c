/* The functions that clang calls even without a C library. Linked into every module that needs
 * them, and metered like the rest of it. */
#include <stddef.h>
#include <stdint.h>

#define WEAK __attribute__((weak))

WEAK void* memmove(void* to, const void* from, size_t count) {
  return __builtin_memmove(to, from, count);
}

WEAK void* memcpy(void* to, const void* from, size_t count) {
  return __builtin_memmove(to, from, count);
}

WEAK void* memset(void* to, int byte, size_t count) { return __builtin_memset(to, byte, count); }

WEAK int memcmp(const void* left, const void* right, size_t count) {
  const unsigned char* a = left;
  const unsigned char* b = right;
  for (size_t i = 0; i < count; ++i) {
    if (a[i] != b[i]) return a[i] - b[i];
  }
  return 0;
}

/* 128-bit products, which the optimiser also makes out of sums in loops. */
WEAK unsigned __int128 __multi3(unsigned __int128 a, unsigned __int128 b) {
  const uint64_t a0 = (uint32_t)a, a1 = (uint64_t)a >> 32;
  const uint64_t b0 = (uint32_t)b, b1 = (uint64_t)b >> 32;
  const uint64_t middle = a1 * b0 + (a0 * b0 >> 32);
  const uint64_t carry = (middle >> 32) + (((uint32_t)middle + a0 * b1) >> 32);
  const uint64_t high =
      a1 * b1 + carry + (uint64_t)(a >> 64) * (uint64_t)b + (uint64_t)a * (uint64_t)(b >> 64);
  return (unsigned __int128)high << 64 | (uint64_t)a * (uint64_t)b;
}
