/* access.h: one thread's access to shared or global memory, with every check. */
#pragma once
#include "tests/emulator/machine/grid.h"

/* Gives the bytes for the caller to read or write, or NULL after failing the launch because they
 * are stray, misaligned or raced for. `new` is what a write will store, if that is known. */
uint8_t *block_access(Block *block, bool shared, const Access *access, int alignment,
                      const void *new);
/* Fails the launch unless an access to shared memory is in bounds. */
bool block_holds(Block *block, const Access *access);
/* Fails the launch unless a shared access follows those before it. It records nothing. */
bool block_probe(Block *block, const Access *access);
