#include "store/postgres/values.h"

#include <assert.h>
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"

/* From the server's catalog/pg_type.dat. They never change. */
enum {
    TYPE_BOOL = 16,
    TYPE_BYTEA = 17,
    TYPE_INT8 = 20,
    TYPE_INT4 = 23,
    TYPE_TEXT = 25,
    TYPE_FLOAT8 = 701,
    TYPE_NUMERIC = 1700,
};

/* The server refuses text that is not UTF-8, even to compare it, and a client may ask for any. */
static const char *as_utf8(Arena *arena, const char *text) {
    if (is_utf8(text))
        return text;
    json_auto_t *mended = json_text(text);
    return arena_strdup(arena, json_string_value(mended));
}

static const char *text_of(Arena *arena, const Arg *arg) {
    if (arg->kind == ARG_TEXT)
        return as_utf8(arena, arg->data);
    CLEANUP(freep) char *text = json_canonical(arg->data);
    return arena_strdup(arena, text);
}

static void add_parameter(Parameters *parameters, const Arg *arg) {
    int i = parameters->count++;
    assert(i < MOST_PARAMETERS);
    parameters->formats[i] = 1;
    if (arg->kind == ARG_INT || arg->kind == ARG_REAL) {
        uint64_t bits;
        memcpy(&bits, arg->kind == ARG_INT ? (const void *)&arg->number : &arg->real, sizeof bits);
        parameters->numbers[i] = htobe64(bits);
        parameters->types[i] = arg->kind == ARG_INT ? TYPE_INT8 : TYPE_FLOAT8;
        parameters->values[i] = (const char *)&parameters->numbers[i];
        parameters->lengths[i] = sizeof bits;
    } else if (arg->kind == ARG_BYTES) {
        parameters->types[i] = TYPE_BYTEA;
        parameters->values[i] = arg->data;
        parameters->lengths[i] = (int)arg->number;
    } else {
        parameters->types[i] = TYPE_TEXT;
        parameters->values[i] = arg->data ? text_of(&parameters->arena, arg) : NULL;
        parameters->formats[i] = 0;
    }
}

void parameters_init(Parameters *parameters, const Arg *args) {
    for (; args && args->kind != ARG_END; args++)
        add_parameter(parameters, args);
}

void parameters_done(Parameters *parameters) {
    arena_done(&parameters->arena);
}

static uint64_t big_endian(const char *bytes, int length) {
    uint64_t bits = 0;
    for (int i = 0; i < length; i++)
        bits = bits << 8 | (unsigned char)bytes[i];
    return bits;
}

/* What sum() and avg() give. Its 16-bit words are the count of digits, the power of 10,000 that the
 * first stands for, the sign, the count of decimals, and the digits. */
static Arg numeric_value(const char *bytes) {
    int digits = (int)big_endian(bytes, 2), weight = (int16_t)big_endian(bytes + 2, 2);
    long double value = 0;
    for (int i = 0; i < digits || i <= weight; i++)
        value = value * 10000 + (i < digits ? big_endian(bytes + 8 + 2 * (size_t)i, 2) : 0);
    for (int i = weight + 1; i < digits; i++)
        value /= 10000;
    value = big_endian(bytes + 4, 2) ? -value : value;
    bool is_integer = big_endian(bytes + 6, 2) == 0 && value >= INT64_MIN && value <= INT64_MAX;
    return is_integer ? INT((int64_t)value) : REAL((double)value);
}

Arg result_value(const PGresult *result, int row, int column) {
    if (libpq.PQgetisnull(result, row, column))
        return TEXT(NULL);
    const char *bytes = libpq.PQgetvalue(result, row, column);
    switch (libpq.PQftype(result, column)) {
    case TYPE_BOOL:
        return INT(*bytes);
    case TYPE_INT4:
        return INT((int32_t)big_endian(bytes, 4));
    case TYPE_INT8:
        return INT((int64_t)big_endian(bytes, 8));
    case TYPE_FLOAT8: {
        Arg value = REAL(0);
        memcpy(&value.real, &(uint64_t){big_endian(bytes, 8)}, sizeof value.real);
        return value;
    }
    case TYPE_NUMERIC:
        return numeric_value(bytes);
    case TYPE_BYTEA:
        return BYTES(bytes, libpq.PQgetlength(result, row, column));
    default:
        return TEXT(bytes);
    }
}
