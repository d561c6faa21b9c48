/* spaces.h: a warp's accesses to the state spaces of PTX, checked and counted. */
#pragma once
#include "tests/emulator/ptx/warp.h"

typedef enum Space {
    SPACE_GENERIC,
    SPACE_GLOBAL,
    SPACE_SHARED,
    SPACE_LOCAL,
    SPACE_CONST,
    SPACE_PARAM,
} Space;

#define SPACES (M(global) | M(shared) | M(local) | M(const) | M(param))

/* The space that an instruction names. */
Space space_of(const Opcode *op);
/* The space that a generic address lies in. */
Space space_of_address(uint64_t address);
/* What turns an address in the space into a generic one, when added to it. */
uint64_t space_window(Space space);

/* One operand's address in every lane, and what is done there. */
typedef struct Transfer {
    Warp *warp;
    const Instruction *instruction;
    Space space;
    Access access; /* all but the lane and the address */
    int alignment;
    Row addresses;
    uint32_t shared_lanes, global_lanes; /* that have been located */
} Transfer;

void transfer_init(Transfer *transfer, Warp *warp, const Instruction *instruction, int operand,
                   Space space, Action action, int bytes);
/* Gives a lane's bytes, or NULL after failing the launch. `new` is as in block_access(). */
uint8_t *transfer_locate(Transfer *transfer, int lane, const void *new);
/* The same for an access to shared memory that is known in full. */
uint8_t *shared_locate(Warp *warp, const Access *access, int alignment, const void *new);
/* Charges the instruction with what the located lanes wasted. */
void transfer_count(const Transfer *transfer);
