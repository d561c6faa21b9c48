/* npy.h: NumPy's .npy files, in which tensors travel.
 * Format versions 1 to 3, both byte orders and both axis orders are read; version 1 is written.
 *
 * Data converts within its kind, since NumPy makes float64 and int64 unless told otherwise:
 * floats round to nearest-even into any float type, and integers go into any integer type. A value
 * that the type cannot hold is an error, and so is data of another kind (float, integer, bool).
 * NumPy has no bf16, so such tensors travel as float32.
 *
 * Messages do not name the file. Callers put "input A: " or the like before them. */
#pragma once
#include "base/diag.h"
#include "base/elem.h"

/* No header is longer, so this much of a file is enough for npy_parse_header(). */
enum { NPY_MAX_HEADER_BYTES = 1 << 17 };

typedef struct NpyHeader {
    ElemType type; /* as stored, so never bf16 */
    int rank;
    int64_t extents[MAX_RANK];
    int64_t count; /* of elements */
    bool big_endian, fortran_order;
    size_t data_offset;
} NpyHeader;

/* Reads the header of a file that is `file_bytes` long, and checks that the length suits it.
 * `start` holds the whole file, or at least its first NPY_MAX_HEADER_BYTES.
 * -EBADMSG if the file is broken; -EINVAL if it holds what no tensor can. */
int npy_parse_header(const void *start, size_t file_bytes, Diag *diag, NpyHeader *ret_header);
/* -EINVAL, naming both types, unless the file's data is of the same kind as `type`. */
int npy_check_type(const NpyHeader *header, ElemType type, Diag *diag);
/* Fills `data` with header->count elements of `type` in row-major order, from the whole `file`.
 * -EINVAL as npy_check_type() gives it, or for a value that `type` cannot hold. */
int npy_read(const NpyHeader *header, const void *file, ElemType type, Diag *diag, void *data);

/* The length of the file that npy_write() makes. */
size_t npy_file_bytes(ElemType type, int rank, const int64_t *extents);
/* Fills `file`, which is npy_file_bytes() long, from row-major `data`. */
void npy_write(ElemType type, int rank, const int64_t *extents, const void *data, void *file);
