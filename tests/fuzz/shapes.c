/* Files of shapes. */
#include "client/tunectl/shapes.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    static const ShapeName names[] = {{"M", SHAPE_DIMENSION, true},
                                      {"N", SHAPE_DIMENSION, true},
                                      {"n", SHAPE_INTEGER},
                                      {"on", SHAPE_BOOL},
                                      {"E", SHAPE_TYPE}};
    CLEANUP(diag_done) Diag diag = {0};
    json_auto_t *rows = NULL;
    fuzz_accepted(shapes_parse(bytes, length, names, COUNT_OF(names), &diag, &rows), &diag);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *shape = json_object_get(json_array_get(rows, i), "shape");
        fuzz_require(json_is_integer(json_object_get(shape, "M")) &&
                     json_is_integer(json_object_get(shape, "N")));
    }
    return 0;
}
