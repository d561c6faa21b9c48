/* shapes.h: a table of shapes, as people and spreadsheets save one.
 *
 *     Shapes for the decoder
 *     layer;m;n
 *     qkv;4096;12288,0
 *
 * The header is the first row that names every required column, under whichever separator makes it
 * do so. What stands above it is a title. Below it, a row that could be read in two ways is
 * refused.
 */
#pragma once
#include "base/diag.h"

enum { SHAPES_MOST_BYTES = 4 << 20, SHAPES_MOST_ROWS = 10000 };

typedef enum ShapeKind { SHAPE_DIMENSION, SHAPE_INTEGER, SHAPE_BOOL, SHAPE_TYPE } ShapeKind;

/* What a column may be about. */
typedef struct ShapeName {
    const char *name;
    ShapeKind kind;
    bool is_required;
} ShapeName;

/* Gives [{row, shape, types}], which the caller owns; rows count from 1, as a spreadsheet's do.
 * -EINVAL names the row and the cause, -EILSEQ is for what is not text, and -E2BIG for a limit. */
int shapes_parse(const void *bytes, size_t length, const ShapeName *names, int n_names, Diag *diag,
                 json_t **ret_rows);
