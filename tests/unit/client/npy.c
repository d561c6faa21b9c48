#include "base/npy.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/rng.h"

#define HEADER(descr, order, shape) \
    "{'descr': '" descr "', 'fortran_order': " order ", 'shape': " shape ", }\n"

static Text make_file(int version, const char *header, const void *data, size_t data_bytes) {
    Text file = {0};
    uint32_t length = strlen(header);
    text_printf(&file, "\x93NUMPY%c%c", version, 0);
    text_append(&file, &length, version == 1 ? 2 : 4);
    text_puts(&file, header);
    text_append(&file, data, data_bytes);
    return file;
}

static int read_file(const Text *file, ElemType type, Diag *diag, void *data) {
    NpyHeader header;
    int r = npy_parse_header(file->data, file->length, diag, &header);
    return r < 0 ? r : npy_read(&header, file->data, type, diag, data);
}

Test(npy, reads_every_version_and_spelling_of_a_header) {
    static const char *const headers[] = {
        HEADER("<i2", "False", "(2, 3)"),
        "{'shape':(2,3),'fortran_order':False,'descr':'=i2'}",
        " { \"fortran_order\" : False ,\n\t\"descr\" : \"i2\" , \"shape\" : ( 2L , 3L , ) }  \n",
    };
    const int16_t stored[] = {1, -2, 3, -4, 5, -6};
    for (int version = 1; version <= 3; version++) {
        for (size_t i = 0; i < COUNT_OF(headers); i++) {
            CLEANUP(text_done) Text file = make_file(version, headers[i], stored, sizeof stored);
            CLEANUP(diag_done) Diag diag = {0};
            NpyHeader header;
            int16_t data[6];
            cr_assert_eq(npy_parse_header(file.data, file.length, &diag, &header), 0, "%s",
                         diag_message(&diag));
            cr_assert(header.type == ELEM_I16 && header.rank == 2 && header.count == 6);
            cr_assert(header.extents[0] == 2 && header.extents[1] == 3);
            cr_assert_eq(npy_read(&header, file.data, ELEM_I16, &diag, data), 0);
            cr_assert_arr_eq(data, stored, sizeof stored);
        }
    }
}

Test(npy, puts_big_endian_fortran_data_in_row_major_order) {
    uint32_t stored[24], data[24];
    for (uint32_t i = 0; i < 2; i++)
        for (uint32_t j = 0; j < 3; j++)
            for (uint32_t k = 0; k < 4; k++)
                stored[i + 2 * j + 6 * k] = __builtin_bswap32(1000 + 12 * i + 4 * j + k);
    CLEANUP(text_done)
    Text file = make_file(1, HEADER(">u4", "True", "(2, 3, 4)"), stored, sizeof stored);
    CLEANUP(diag_done) Diag diag = {0};
    cr_assert_eq(read_file(&file, ELEM_U32, &diag, data), 0);
    for (uint32_t i = 0; i < 24; i++)
        cr_assert_eq(data[i], 1000 + i);
}

Test(npy, converts_within_a_kind) {
    CLEANUP(diag_done) Diag diag = {0};
    const double reals[] = {0.1, -INFINITY, 1e-60, 1 + 0x1p-8};
    CLEANUP(text_done)
    Text doubles = make_file(1, HEADER("<f8", "False", "(4,)"), reals, sizeof reals);
    float singles[4];
    uint16_t halves[4];
    cr_assert_eq(read_file(&doubles, ELEM_F32, &diag, singles), 0);
    cr_assert(singles[0] == 0.1f && singles[1] == -INFINITY && singles[2] == 0);
    cr_assert_eq(read_file(&doubles, ELEM_BF16, &diag, halves), 0);
    cr_assert(halves[0] == 0x3dcd && halves[3] == 0x3f80);

    const int64_t wide[] = {-128, 127};
    CLEANUP(text_done) Text longs = make_file(1, HEADER("<i8", "False", "(2,)"), wide, sizeof wide);
    int8_t narrow[2];
    cr_assert_eq(read_file(&longs, ELEM_I8, &diag, narrow), 0);
    cr_assert(narrow[0] == -128 && narrow[1] == 127);
}

Test(npy, refuses_what_it_would_misread) {
    static const struct {
        const char *header;
        Scalar value;
        const char *type, *said;
    } cases[] = {
        {HEADER("<i8", "False", "()"), {.i = 1}, "f32", "holds int64, but the tensor is f32"},
        {HEADER("<f8", "False", "()"), {.f = 1}, "i32", "holds float64, but the tensor is i32"},
        {HEADER("<u2", "False", "(4,)"), {.i = 1}, "bf16", "save the data as float32"},
        {HEADER("|b1", "False", "(8,)"), {.i = 1}, "u8", "holds bool, but the tensor is u8"},
        {HEADER("|u1", "False", "(8,)"), {.i = 1}, "bool", "holds uint8, but the tensor is bool"},
        {HEADER("<i8", "False", "()"), {.i = 128}, "i8", "int64 value 128, which does not fit i8"},
        {HEADER("<i8", "False", "()"), {.i = -1}, "u64", "value -1,"},
        {HEADER("<u8", "False", "()"), {.u = UINT64_MAX}, "i8", "value 18446744073709551615,"},
        {HEADER("<f8", "False", "()"), {.f = 7e4}, "f16", "value 70000, which does not fit f16"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(text_done) Text file = make_file(1, cases[i].header, &cases[i].value, 8);
        CLEANUP(diag_done) Diag diag = {0};
        uint64_t data;
        ElemType type;
        cr_assert(elem_from_name(cases[i].type, &type));
        cr_assert_eq(read_file(&file, type, &diag, &data), -EINVAL, "case %zu", i);
        cr_assert(strstr(diag_message(&diag), cases[i].said), "%s", diag_message(&diag));
    }
}

static void require_refusal(const void *file, size_t bytes, int error, const char *said) {
    CLEANUP(diag_done) Diag diag = {0};
    NpyHeader header;
    cr_assert_eq(npy_parse_header(file, bytes, &diag, &header), error, "%s", said);
    cr_assert(strstr(diag_message(&diag), said), "%s", diag_message(&diag));
}

Test(npy, names_what_is_wrong_with_a_file) {
    static const struct {
        const char *header;
        int error;
        const char *said;
    } cases[] = {
        {HEADER("<f4", "False", "(3,)"), -EBADMSG, "is truncated: its shape needs 12 bytes"},
        {HEADER("<f4", "False", "(1,)"), -EBADMSG, "bytes after its array"},
        {HEADER("<f4", "False", "(4294967296, 0, 4294967296)"), -EBADMSG, "too large"},
        {HEADER("<f4", "False", "(99999999999999999999,)"), -EBADMSG, "too large"},
        {HEADER("<f4", "False", "(-2,)"), -EBADMSG, "non-negative"},
        {HEADER("<f4", "False", "(1 2)"), -EBADMSG, "lacks a ','"},
        {HEADER("<f4", "0", "(2,)"), -EBADMSG, "fortran_order"},
        {"{'descr': '<f4', 'shape': (2,)}", -EBADMSG, "lacks 'fortran_order'"},
        {"{'shape': (2,), 'shape': (2,)}", -EBADMSG, "repeated key, 'shape'"},
        {HEADER("<f4", "False", "(1, 1, 1, 1, 1, 1, 2)"), -EINVAL, "6 axes"},
        {HEADER("|O", "False", "(1,)"), -EINVAL, "pickled"},
        {HEADER("<c8", "False", "(1,)"), -EINVAL, "complex"},
        {HEADER("<f16", "False", "(1,)"), -EINVAL, "'<f16'"},
        {"{'descr': [('x', '<f4')], 'fortran_order': False, 'shape': (2,)}", -EINVAL, "structured"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(text_done) Text file = make_file(1, cases[i].header, "12345678", 8);
        require_refusal(file.data, file.length, cases[i].error, cases[i].said);
    }
    require_refusal("", 0, -EBADMSG, "is empty");
    require_refusal("1,2,3\n4,5,6\n", 12, -EBADMSG, "not a .npy file");
    require_refusal("PK\3\4\0\0\0\0", 8, -EBADMSG, ".npz");
    require_refusal("\x93NUMPY\4\0\0\0\0\0", 12, -EBADMSG, "version 4.0");
    require_refusal("\x93NUMPY\2\0\0\0\0\1", 1 << 30, -EBADMSG, "header is longer");
}

Test(npy, writes_the_bytes_that_numpy_writes) {
    const uint16_t data[] = {0x3fc0, 0xc000};
    const int64_t extents[] = {2};
    char file[136];
    cr_assert_eq(npy_file_bytes(ELEM_BF16, 1, extents), sizeof file);
    npy_write(ELEM_BF16, 1, extents, data, file);
    CLEANUP(freep)
    char *header = xformat("%-117s\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }");
    CLEANUP(text_done) Text wanted = make_file(1, header, (float[]){1.5f, -2}, 8);
    cr_assert_arr_eq(file, wanted.data, sizeof file);
}

Test(npy, reads_back_any_type_and_shape) {
    Rng rng = {1};
    for (int round = 0; round < 300; round++) {
        ElemType type = round % ELEM_COUNT;
        int rank = (int)rng_below(&rng, MAX_RANK + 1);
        int64_t extents[MAX_RANK], count = 1;
        for (int axis = 0; axis < rank; axis++)
            count *= extents[axis] = (int64_t)rng_below(&rng, 4);
        uint64_t data[729], back[729];
        for (int64_t i = 0; i < count; i++)
            scalar_store(data, i, type,
                         scalar_convert((Scalar){.f = 999 * rng_unit(&rng) - 499}, ELEM_F64, type));
        Text file = {.length = npy_file_bytes(type, rank, extents)};
        CLEANUP(freep) char *bytes = file.data = xmalloc(file.length);
        npy_write(type, rank, extents, data, bytes);
        CLEANUP(diag_done) Diag diag = {0};
        cr_assert_eq(read_file(&file, type, &diag, back), 0, "%s", diag_message(&diag));
        cr_assert_arr_eq(back, data, count * elem_bytes(type));
    }
}

/* Each copy has its exact length, so the sanitizers see any read past the end. */
Test(npy, never_trusts_a_damaged_file) {
    CLEANUP(text_done) Text whole = make_file(2, HEADER("<i2", "True", "(2, 2)"), "abcdefgh", 8);
    Rng rng = {2};
    for (size_t round = 0; round < 5000; round++) {
        size_t length = round < whole.length ? round : whole.length;
        CLEANUP(freep) char *file = memcpy(xmalloc(length + !length), whole.data, length);
        if (length == whole.length)
            file[rng_below(&rng, length)] = (char)rng_next(&rng);
        CLEANUP(diag_done) Diag diag = {0};
        NpyHeader header;
        if (npy_parse_header(file, length, &diag, &header) == 0)
            cr_assert(length == whole.length &&
                      header.data_offset + header.count * elem_bytes(header.type) == length);
    }
}
