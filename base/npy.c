/* A file is "\x93NUMPY", two version bytes, the header's length (two bytes in version 1, else
 * four), the header and the data. The header is a Python literal:
 *     {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), } */
#include "base/npy.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char MAGIC[] = "\x93NUMPY";
enum { MAGIC_BYTES = 6, LENGTH_AT = 8, DATA_ALIGNMENT = 64 };

static const struct {
    char letter;
    const char *name;
} numpy_kinds[] = {
    [KIND_BOOL] = {'b', "bool"},
    [KIND_SIGNED] = {'i', "int"},
    [KIND_UNSIGNED] = {'u', "uint"},
    [KIND_FLOAT] = {'f', "float"},
};

static ElemType stored_type(ElemType type) {
    return elem_is_narrow_float(type) && type != ELEM_F16 ? ELEM_F32 : type;
}

typedef struct Parser {
    const char *at, *end;
    Diag *diag;
    NpyHeader header;
} Parser;

static int malformed(const Parser *p, const char *fault) {
    return diag_fail(p->diag, -EBADMSG, "the .npy header is malformed: %s", fault);
}

static void skip_space(Parser *p) {
    while (p->at < p->end && isspace((unsigned char)*p->at))
        p->at++;
}

static bool take(Parser *p, const char *token) {
    skip_space(p);
    size_t length = strlen(token);
    if ((size_t)(p->end - p->at) < length || memcmp(p->at, token, length) != 0)
        return false;
    p->at += length;
    return true;
}

/* Takes a short quoted string of printable ASCII, which is then safe to show in a message. */
static bool take_string(Parser *p, char *out, size_t capacity) {
    if (!take(p, "'") && !take(p, "\"") && !take(p, "u'"))
        return false;
    char quote = p->at[-1];
    for (size_t length = 0; p->at < p->end && length < capacity; length++) {
        char c = *p->at++;
        out[length] = c == quote ? '\0' : c;
        if (c == quote)
            return true;
        if (c < ' ' || c > '~')
            break;
    }
    return false;
}

static int refuse_type(const Parser *p, const char *descr, char letter) {
    const char *what = letter == 'O'                    ? "pickled Python objects"
                       : letter == 'c'                  ? "complex numbers"
                       : letter == 'U' || letter == 'S' ? "strings"
                       : letter == 'M' || letter == 'm' ? "dates or durations"
                                                        : "elements of an unsupported type";
    return diag_fail(p->diag, -EINVAL,
                     "the .npy file holds %s ('%s'), but a tensor takes bools, integers or floats "
                     "of at most 64 bits%s",
                     what, descr, letter == 'V' ? "; save bfloat16 data as float32" : "");
}

static int parse_descr(Parser *p) {
    if (take(p, "["))
        return diag_fail(p->diag, -EINVAL,
                         "the .npy file holds a structured array; save one of its fields");
    char descr[32];
    if (!take_string(p, descr, sizeof descr))
        return malformed(p, "'descr' is not the name of a type");
    const char *code = descr[0] && strchr("<>|=", descr[0]) ? descr + 1 : descr;
    for (ElemType type = 0; type < ELEM_COUNT; type++) {
        char known[] = {numpy_kinds[elem_info[type].kind].letter, '0' + elem_bytes(type), '\0'};
        if (type == stored_type(type) && streq(code, known)) {
            p->header.type = type;
            p->header.big_endian = descr[0] == '>' && elem_bytes(type) > 1;
            return 0;
        }
    }
    return refuse_type(p, descr, code[0]);
}

static int parse_order(Parser *p) {
    p->header.fortran_order = take(p, "True");
    if (!p->header.fortran_order && !take(p, "False"))
        return malformed(p, "'fortran_order' is neither True nor False");
    return 0;
}

static int parse_extent(Parser *p, int64_t *ret_extent) {
    skip_space(p);
    const char *first = p->at;
    int64_t extent = 0;
    for (; p->at < p->end && isdigit((unsigned char)*p->at); p->at++)
        if (__builtin_mul_overflow(extent, 10, &extent) ||
            __builtin_add_overflow(extent, *p->at - '0', &extent))
            return malformed(p, "an extent of 'shape' is too large");
    if (p->at == first)
        return malformed(p, "'shape' is not a tuple of non-negative integers");
    take(p, "L"); /* as Python 2 wrote long integers */
    *ret_extent = extent;
    return 0;
}

static int parse_shape(Parser *p) {
    if (!take(p, "("))
        return malformed(p, "'shape' is not a tuple");
    for (bool separated = true; !take(p, ")"); separated = take(p, ",")) {
        int64_t extent;
        int r = separated ? parse_extent(p, &extent) : malformed(p, "'shape' lacks a ',' or ')'");
        if (r < 0)
            return r;
        if (p->header.rank == MAX_RANK)
            return diag_fail(p->diag, -EINVAL,
                             "the .npy array has more than the %d axes that a tensor may have",
                             MAX_RANK);
        p->header.extents[p->header.rank++] = extent;
    }
    return 0;
}

static const struct {
    const char *key;
    int (*parse)(Parser *p);
} members[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};

static int parse_member(Parser *p, unsigned *seen) {
    char key[32];
    if (!take_string(p, key, sizeof key) || !take(p, ":"))
        return malformed(p, "it lacks a quoted key and a ':'");
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        if (streq(key, members[i].key) && !(*seen & 1u << i)) {
            *seen |= 1u << i;
            return members[i].parse(p);
        }
    }
    return diag_fail(p->diag, -EBADMSG, "the .npy header has an unknown or repeated key, '%s'",
                     key);
}

static int parse_dictionary(Parser *p) {
    if (!take(p, "{"))
        return malformed(p, "it is not a dictionary");
    unsigned seen = 0;
    for (bool separated = true; !take(p, "}"); separated = take(p, ",")) {
        int r = separated ? parse_member(p, &seen) : malformed(p, "it lacks a ',' or '}'");
        if (r < 0)
            return r;
    }
    skip_space(p);
    if (p->at < p->end)
        return malformed(p, "text follows the dictionary");
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (!(seen & 1u << i))
            return diag_fail(p->diag, -EBADMSG, "the .npy header lacks '%s'", members[i].key);
    return 0;
}

/* Points the parser at the header's text. */
static int find_header(Parser *p, const unsigned char *file, size_t file_bytes) {
    if (file_bytes >= 4 && memcmp(file, "PK\3\4", 4) == 0)
        return diag_fail(p->diag, -EBADMSG,
                         "this is a zip archive such as .npz, not a .npy file; write one array "
                         "with numpy.save");
    if (file_bytes < MAGIC_BYTES || memcmp(file, MAGIC, MAGIC_BYTES) != 0)
        return diag_fail(p->diag, -EBADMSG, "this is not a .npy file: it %s",
                         file_bytes == 0 ? "is empty" : "does not start with \\x93NUMPY");
    if (file_bytes >= LENGTH_AT && (file[6] < 1 || file[6] > 3 || file[7] != 0))
        return diag_fail(p->diag, -EBADMSG, "version %d.%d of the .npy format is not supported",
                         file[6], file[7]);

    ElemType length_type = file_bytes >= LENGTH_AT && file[6] == 1 ? ELEM_U16 : ELEM_U32;
    size_t text_at = LENGTH_AT + elem_bytes(length_type), end = text_at;
    if (file_bytes >= text_at)
        end += scalar_load(file + LENGTH_AT, 0, length_type).u;
    if (end > file_bytes)
        return diag_fail(p->diag, -EBADMSG, "the .npy file is truncated inside its header");
    if (end > NPY_MAX_HEADER_BYTES)
        return diag_fail(p->diag, -EBADMSG, "the .npy header is longer than %d bytes",
                         NPY_MAX_HEADER_BYTES);
    p->at = (const char *)file + text_at;
    p->end = (const char *)file + end;
    p->header.data_offset = end;
    return 0;
}

static int measure_data(NpyHeader *header, size_t present, Diag *diag) {
    /* An empty axis must not hide an overflow in the others, which strides would then meet. */
    int64_t bytes = elem_bytes(header->type);
    bool empty = false;
    for (int axis = 0; axis < header->rank; axis++) {
        if (header->extents[axis] == 0)
            empty = true;
        else if (__builtin_mul_overflow(bytes, header->extents[axis], &bytes))
            return diag_fail(diag, -EBADMSG, "the .npy shape is too large: it passes 2^63 bytes");
    }
    size_t needed = empty ? 0 : (size_t)bytes;
    if (present != needed)
        return diag_fail(
            diag, -EBADMSG, "the .npy file %s: its shape needs %zu bytes of data, and it has %zu",
            present < needed ? "is truncated" : "has bytes after its array", needed, present);
    header->count = (int64_t)needed / elem_bytes(header->type);
    return 0;
}

int npy_parse_header(const void *start, size_t file_bytes, Diag *diag, NpyHeader *ret_header) {
    Parser p = {.diag = diag};
    int r = find_header(&p, start, file_bytes);
    if (r == 0)
        r = parse_dictionary(&p);
    if (r == 0)
        r = measure_data(&p.header, file_bytes - p.header.data_offset, diag);
    if (r == 0)
        *ret_header = p.header;
    return r;
}

static const char *numpy_name(Arena *arena, ElemType type) {
    const char *kind = numpy_kinds[elem_info[type].kind].name;
    return type == ELEM_BOOL ? kind : arena_format(arena, "%s%d", kind, 8 * elem_bytes(type));
}

int npy_check_type(const NpyHeader *header, ElemType type, Diag *diag) {
    if (elem_is_float(header->type) == elem_is_float(type) &&
        elem_is_integer(header->type) == elem_is_integer(type))
        return 0;
    return diag_fail(diag, -EINVAL,
                     "the .npy file holds %s, but the tensor is %s; save the data as %s",
                     numpy_name(&diag->arena, header->type), elem_name(type),
                     numpy_name(&diag->arena, stored_type(type)));
}

static Scalar load_element(const NpyHeader *header, const char *stored, int64_t index) {
    if (!header->big_endian)
        return scalar_load(stored, index, header->type);
    int bytes = elem_bytes(header->type);
    char swapped[8];
    for (int i = 0; i < bytes; i++)
        swapped[i] = stored[index * bytes + bytes - 1 - i];
    return scalar_load(swapped, 0, header->type);
}

static int convert_element(Scalar value, ElemType from, ElemType to, Diag *diag,
                           Scalar *ret_value) {
    Scalar converted = scalar_convert(value, from, to);
    bool sign_flips = elem_is_signed(from) != elem_is_signed(to) && value.i < 0;
    if (elem_is_float(to)
            ? isfinite(converted.f) == isfinite(value.f) && isnan(converted.f) == isnan(value.f)
            : converted.u == value.u && !sign_flips) {
        *ret_value = converted;
        return 0;
    }
    Arena *arena = &diag->arena;
    const char *shown = elem_is_float(from)    ? arena_format(arena, "%g", value.f)
                        : elem_is_signed(from) ? arena_format(arena, "%" PRId64, value.i)
                                               : arena_format(arena, "%" PRIu64, value.u);
    return diag_fail(diag, -EINVAL, "the .npy file holds the %s value %s, which does not fit %s",
                     numpy_name(arena, from), shown, elem_name(to));
}

/* Walks a file's elements in row-major order. */
typedef struct Walk {
    int64_t position[MAX_RANK];
    int64_t index; /* in the file */
} Walk;

static void walk_next(Walk *walk, const NpyHeader *header) {
    if (!header->fortran_order) {
        walk->index++;
        return;
    }
    for (int axis = header->rank - 1; axis >= 0; axis--) {
        if (++walk->position[axis] < header->extents[axis])
            break;
        walk->position[axis] = 0;
    }
    walk->index = 0;
    for (int axis = header->rank - 1; axis >= 0; axis--)
        walk->index = walk->index * header->extents[axis] + walk->position[axis];
}

int npy_read(const NpyHeader *header, const void *file, ElemType type, Diag *diag, void *data) {
    int r = npy_check_type(header, type, diag);
    if (r < 0 || header->count == 0)
        return r;
    const char *stored = (const char *)file + header->data_offset;
    if (header->type == type && !header->big_endian && !header->fortran_order) {
        memcpy(data, stored, header->count * elem_bytes(type));
        return 0;
    }
    Walk walk = {0};
    for (int64_t i = 0; i < header->count; i++, walk_next(&walk, header)) {
        Scalar value;
        r = convert_element(load_element(header, stored, walk.index), header->type, type, diag,
                            &value);
        if (r < 0)
            return r;
        scalar_store(data, i, type, value);
    }
    return 0;
}

/* Everything before the data. */
static void write_header(ElemType type, int rank, const int64_t *extents, Text *out) {
    text_append(out, MAGIC, MAGIC_BYTES);
    text_append(out, "\1\0\0\0", 4);
    size_t text_at = out->length;
    text_printf(out, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                elem_bytes(type) == 1 ? '|' : '<', numpy_kinds[elem_info[type].kind].letter,
                elem_bytes(type));
    for (int axis = 0; axis < rank; axis++)
        text_printf(out, "%s%" PRId64, axis ? ", " : "", extents[axis]);
    text_puts(out, rank == 1 ? ",), }" : "), }");
    text_printf(out, "%*s", (int)(DATA_ALIGNMENT - out->length % DATA_ALIGNMENT), "\n");
    scalar_store(out->data + LENGTH_AT, 0, ELEM_U16, (Scalar){.u = out->length - text_at});
}

static int64_t count_elements(int rank, const int64_t *extents) {
    uint64_t count = 1; /* unsigned, since the axes before an empty one may overflow */
    for (int axis = 0; axis < rank; axis++)
        count *= (uint64_t)extents[axis];
    return (int64_t)count;
}

size_t npy_file_bytes(ElemType type, int rank, const int64_t *extents) {
    CLEANUP(text_done) Text header = {0};
    write_header(stored_type(type), rank, extents, &header);
    return header.length + (size_t)count_elements(rank, extents) * elem_bytes(stored_type(type));
}

void npy_write(ElemType type, int rank, const int64_t *extents, const void *data, void *file) {
    CLEANUP(text_done) Text header = {0};
    write_header(stored_type(type), rank, extents, &header);
    char *stored = mempcpy(file, header.data, header.length);
    int64_t count = count_elements(rank, extents);
    /* NumPy takes a bool's byte at face value, so any true one is written as 1. */
    if (type != stored_type(type) || type == ELEM_BOOL) {
        for (int64_t i = 0; i < count; i++)
            scalar_store(stored, i, stored_type(type), scalar_load(data, i, type));
    } else if (count > 0) {
        memcpy(stored, data, count * elem_bytes(type));
    }
}
