/* vendor.h: all that differs between makers of GPUs. The rest of this folder serves them all. */
#pragma once
#include "compiler/gpu/banks.h"
#include "compiler/llvm/access.h"

enum { SPACE_GLOBAL = 1, SPACE_SHARED = 3 }; /* LLVM's address spaces, for both makers */

typedef struct Gpu Gpu;
typedef struct Product Product;
typedef struct SharedTile SharedTile;
typedef struct Tiling Tiling;

/* The three matrices of sums[M, N] += left[M, K] @ right[K, N]. */
typedef enum Side { SIDE_LEFT, SIDE_RIGHT, SIDE_SUMS, SIDE_COUNT } Side;

/* One bit of one of a dot's three coordinates. Zero is no bit. */
typedef uint8_t DotBit;
enum { DOT_M = 1 << 5, DOT_N = 2 << 5, DOT_K = 3 << 5, DOT_AXIS = 3 << 5 };

/* How one warp holds a matrix for one instruction, as a layout's columns. */
typedef struct Fragment {
    DotBit registers[6], lanes[6];
} Fragment;

/* One fragment of a factor, ready to be multiplied. */
typedef struct Words {
    ElemType elem;
    bool was_row_major; /* in shared memory */
    LLVMValueRef *items;
} Words;

typedef struct MatrixUnit MatrixUnit;

/* A matrix instruction. It takes its factors as 32-bit words, and its sums as elements. */
struct MatrixUnit {
    const char *name;
    int m_bits, n_bits, k_bits;
    Fragment fragments[SIDE_COUNT];
    /* We do not know how its fragments are really laid out. It reads them from unswizzled rows. */
    bool opaque;
    /* It cannot read factors transposed, so K must be their contiguous axis in shared memory. */
    bool wants_k_contiguous;

    /* Reads the fragments that `layout` has, from the flat index `first` on, in register order.
     * Gives the number of words. If this is NULL, each lane simply loads its own elements. */
    int (*read)(Gpu *g, Side side, const SharedTile *tile, const Layout *layout, uint32_t first,
                LLVMValueRef *ret_words);
    /* One instruction, on one fragment of each. */
    void (*multiply)(Gpu *g, Words left, Words right, LLVMValueRef *sums);
    /* For an opaque unit: move one fragment of sums to or from dense rows in shared memory. */
    void (*store_sums)(Gpu *g, LLVMValueRef address, const LLVMValueRef *sums);
    void (*load_sums)(Gpu *g, LLVMValueRef address, LLVMValueRef *ret_sums);

    /* For a unit that reads shared memory by itself, in place of `read` and `multiply`. A *group*
     * of 2^group_bits warps, with consecutive rows, shares each instruction. */
    int group_bits;
    /* How it wants a factor whose rows in memory have so many bits. */
    Placement (*place)(const Tiling *tiling, Side side, int row_bits, int column_bits,
                       bool k_is_contiguous);
    /* Lets it see what this thread has written. A barrier follows. */
    void (*publish)(Emitter *e);
    void (*multiply_all)(Gpu *g, Product *product);
};

/* A dot that wants a matrix unit. */
typedef struct UnitRequest {
    Arena *arena;
    const Target *target;
    MatrixUnits wanted;
    ElemType elems[2];
    int m_bits, n_bits, k_bits, warp_bits;
    int stored_bytes; /* of an element, where the sums meet a tensor; 0 if they feed another dot */
} UnitRequest;

typedef struct Vendor {
    /* The best unit for factors of exactly these types, or NULL. It may be larger than the dot. */
    const MatrixUnit *(*matrix_unit)(const UnitRequest *request);

    /* NULL-terminated: names that the maker's assembler keeps for itself. */
    const char *const *reserved_names;
    /* Makes a function a kernel with these bounds. */
    void (*declare_kernel)(Emitter *e, LLVMValueRef function, const IrHints *hints);
    /* These give i32 values. */
    LLVMValueRef (*thread_id)(Emitter *e);
    LLVMValueRef (*block_id)(Emitter *e, int axis);
    LLVMValueRef (*grid_extent)(Emitter *e, int axis);

    /* Waits for the first `threads` threads of the block, and orders their memory accesses. */
    void (*barrier)(Emitter *e, int threads);
    /* Optional: a cheaper one that orders only shared memory. */
    void (*shared_barrier)(Emitter *e);
    /* The i32 that the lane whose number differs by XOR with `lanes` has. */
    LLVMValueRef (*shuffle_xor)(Emitter *e, LLVMValueRef word, int lanes);
    /* Between two looks at something that another block will change. */
    void (*pause)(Emitter *e);
    const char *scopes[3]; /* LLVM's name for each MemoryScope */

    /* Global memory, under a condition but with no branch. The data is 1 to 16 bytes, aligned to
     * its size, and of any type of that size. A load that does not happen gives 0. */
    LLVMValueRef (*load_if)(Emitter *e, LLVMValueRef condition, LLVMValueRef address, int bytes,
                            bool read_only);
    void (*store_if)(Emitter *e, LLVMValueRef condition, LLVMValueRef address, LLVMValueRef data,
                     int bytes);

    /* For targets with FEATURE_ASYNC_COPY: starts a copy of 4, 8 or 16 bytes from global to shared
     * memory, or of zeros if the condition fails; closes a group of copies; and waits until at
     * most so many of the newest groups are under way. */
    void (*copy_if)(Emitter *e, LLVMValueRef condition, LLVMValueRef to, LLVMValueRef from,
                    int bytes);
    void (*commit_copies)(Emitter *e);
    void (*await_copies)(Emitter *e, int groups_left);

    /* The hardware's rougher version of an f32 op of one operand, or NULL. */
    LLVMValueRef (*approximate)(Emitter *e, Opcode code, LLVMValueRef x);

    /* Optimises the module with at least these passes, and writes its code. */
    int (*finish)(Emitter *e, const char *passes, EmitKind kind, Diag *diag, Text *out);
} Vendor;
