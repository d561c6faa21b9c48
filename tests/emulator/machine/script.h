/* script.h: the environment variables that set the stand-in drivers up, and make them misbehave.
 * A value that cannot be read ends the process with a message. An empty one counts as unset.
 *
 * The machine:
 *   EMULATED_GPUS=sm_80,gfx942  the devices, in order. Each driver skips other vendors' entries.
 *                               An entry may go on with any of these, as in sm_90:sms=2:mig=1g.10gb
 *       :name=TEXT                its name, after "Emulated "
 *       :sms=N                    its multiprocessors
 *       :memory=MIB               its memory; allocations past it fail as out of memory
 *       :mig=PROFILE              it is a MIG slice, with that at the end of its name
 *     and for AMD:
 *       :sramecc- :xnack+         its settings, where the processor has them; else sramecc+:xnack-
 *       :card=mi300x              a real card's name, PCI id, multiprocessors, L2 and memory. Also
 *                                 mi210 and rx7900xtx.
 *       :pci=HEX                  its PCI device id
 *       :no-l2                    HIP reports an L2 of 0 bytes
 *       :partitions=N             it shows as N devices, which share out its units and memory
 *   EMULATED_ROCM=5.7           the release of ROCm, from 5.0 to 7.9; else 7.1
 *   EMULATED_DRIVER=11040       the driver's CUDA version, here 11.4, which limits the PTX it takes
 *   EMULATED_INIT_ERROR=803     what initialising the driver fails with
 *   CUDA_LAUNCH_BLOCKING=1      as with the real driver, a launch returns only once it has ended
 *   HIP_LAUNCH_BLOCKING=1       likewise
 *   EMULATED_SEED=N             picks the order of blocks and warps
 *   EMULATED_REPORT=PATH        each launch that ends well adds a line of JSON: see profile.h
 *
 * Trouble that lasts while a file exists:
 *   EMULATED_THROTTLED=PATH     NVML reports a thermal slowdown, and launches take twice as long
 *   EMULATED_BUSY=PATH          NVML lists another process, and launches take twice as long
 *   EMULATED_FULL=PATH          allocations of device memory fail
 *
 * A launch that goes wrong:
 *   EMULATED_FAULT=WHAT:N:TEXT  strikes, in each process, the Nth launch (from 1) of the kernels
 *                               whose module contains TEXT, which may be empty. WHAT is `hang`, or
 *                               the number of a sticky error, such as 700. For AMD, the text
 *                               is the names of the module's functions, and 700 calls abort().
 *   EMULATED_FAULT_ONCE=PATH    the fault strikes only if it can remove this file */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

enum { SCRIPT_MAX_GPUS = 16, SCRIPT_HANG = -1 };

/* What an entry leaves out is empty or 0. */
typedef struct GpuEntry {
    char processor[32], name[64], mig[32], card[32];
    int64_t multiprocessors, memory_mib, partitions, pci_id;
    char sramecc, xnack; /* '+' or '-' */
    bool hides_l2;
} GpuEntry;

/* Reads the entries whose processor starts with `prefix`, and gives their count. */
int script_gpus(const char *prefix, GpuEntry ret_entries[SCRIPT_MAX_GPUS]);
/* NULL if it is unset. */
const char *script_text(const char *variable);
int64_t script_number(const char *variable, int64_t otherwise);
bool script_file_exists(const char *variable);
/* Counts a launch from a module with that text. Gives 0, an error's number or SCRIPT_HANG. */
int script_launch_fault(const char *module);
_Noreturn void script_refuse(const char *variable, const char *value);
