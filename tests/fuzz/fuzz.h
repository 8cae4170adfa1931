/* What libFuzzer calls with each input. Every fuzz_*.c defines it, and returns 0. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
