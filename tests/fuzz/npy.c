/* .npy files: read as every element type, and what is read survives being written. */
#include "base/npy.h"

#include <string.h>

#include "tests/fuzz/fuzz.h"

static void write_and_read_back(const NpyHeader *header, ElemType type, const void *data) {
    CLEANUP(diag_done) Diag diag = {0};
    size_t file_bytes = npy_file_bytes(type, header->rank, header->extents);
    CLEANUP(freep) void *file = xmalloc(file_bytes);
    npy_write(type, header->rank, header->extents, data, file);
    NpyHeader again;
    fuzz_require(npy_parse_header(file, file_bytes, &diag, &again) == 0 &&
                 again.rank == header->rank &&
                 memcmp(again.extents, header->extents, again.rank * sizeof *again.extents) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    CLEANUP(diag_done) Diag diag = {0};
    NpyHeader header;
    if (!fuzz_accepted(npy_parse_header(bytes, length, &diag, &header), &diag))
        return 0;
    for (ElemType type = 0; type < ELEM_COUNT; type++) {
        CLEANUP(freep) void *data = xmalloc(header.count * elem_bytes(type) + !header.count);
        diag_done(&diag);
        if (fuzz_accepted(npy_read(&header, bytes, type, &diag, data), &diag))
            write_and_read_back(&header, type, data);
    }
    return 0;
}
