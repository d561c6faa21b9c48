#include "tuner/blobs.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int mapping_open(int fd, const json_t *place, Diag *diag, Mapping *ret_mapping) {
    int64_t offset = json_integer_value(json_array_get(place, 0));
    size_t length = json_integer_value(json_array_get(place, 1));
    /* A worker's native code can name any place, and reading past a file's end is SIGBUS. */
    struct stat file;
    if (fstat(fd, &file) < 0 || offset < 0 || offset > file.st_size ||
        length > (size_t)(file.st_size - offset))
        return diag_fail(diag, -EBADMSG, "tensor data lies outside its file");
    size_t slack = offset % sysconf(_SC_PAGESIZE);
    char *start = mmap(NULL, slack + length + 1, PROT_READ, MAP_SHARED, fd, offset - slack);
    if (start == MAP_FAILED)
        return diag_fail(diag, -ENOMEM, "cannot map %zu bytes of tensor data: %m", length);
    *ret_mapping = (Mapping){start + slack, length, slack};
    return 0;
}

void mapping_done(Mapping *mapping) {
    if (mapping->bytes)
        munmap((void *)(mapping->bytes - mapping->slack), mapping->slack + mapping->length + 1);
    *mapping = (Mapping){0};
}

static int fetch(Blobs *blobs, const char *sha256, const Host *host, Diag *diag) {
    if (json_object_get(blobs->places, sha256))
        return 0;
    if (blobs->fd < 0) {
        if ((blobs->fd = memfd_create("tunerd-blobs", MFD_CLOEXEC)) < 0)
            return diag_fail(diag, -EAGAIN, "cannot create a memory file: %m");
        blobs->places = json_object();
    }
    json_int_t start = lseek(blobs->fd, 0, SEEK_END);
    int r = host->fetch_blob(host->context, sha256, blobs->fd, diag);
    if (r < 0)
        return r;
    json_int_t end = lseek(blobs->fd, 0, SEEK_END);
    json_object_set_new(blobs->places, sha256, json_pack("[I, I]", start, end - start));
    return 0;
}

static int wrong_extents(const NpyHeader *header, const Param *param, const Bindings *shape,
                         Diag *diag) {
    CLEANUP(text_done) Text text = {0};
    text_puts(&text, "the array has the extents [");
    for (int axis = 0; axis < header->rank; axis++)
        text_printf(&text, "%s%" PRId64, axis ? ", " : "", header->extents[axis]);
    text_puts(&text, "], but the tensor has [");
    for (int axis = 0; axis < param->rank; axis++) {
        const Formula *extent = param->extents[axis];
        int64_t value;
        text_puts(&text, axis ? ", " : "");
        formula_print(extent, &text);
        if (extent->kind != FORMULA_INT && formula_evaluate(extent, shape, &value) == 0)
            text_printf(&text, " = %" PRId64, value);
    }
    return diag_fail(diag, -EINVAL, "%s]", text_string(&text));
}

/* Dimensions come from the extents that are plain names, then from those that can be solved for
 * one; each of those may let another be solved. The last sweep wants all to be known. */
typedef enum Sweep { SWEEP_NAMES, SWEEP_SOLVE, SWEEP_SOLVE_AGAIN, SWEEP_CHECK, SWEEP_COUNT } Sweep;

/* The first name in a formula that the shape lacks, or NULL. */
static const char *unknown_name(const Formula *formula, const Bindings *shape) {
    if (formula->kind == FORMULA_INT)
        return NULL;
    if (formula->kind == FORMULA_NAME)
        return bindings_find(shape, formula->name) ? NULL : formula->name;
    const char *left = unknown_name(formula->left, shape);
    return left ? left : unknown_name(formula->right, shape);
}

/* Whether the extent, with this value for the last name of `shape`, is at least `wanted`. */
static bool reaches(const Formula *extent, Bindings *shape, int64_t value, int64_t wanted) {
    int64_t found;
    shape->items[shape->count - 1].value = value;
    return formula_evaluate(extent, shape, &found) < 0 || found >= wanted;
}

/* Bisects, as extents grow with their dimensions. False unless just one value gives `wanted`. */
static bool solve(const Formula *extent, const Bindings *known, const char *name, int64_t wanted,
                  int64_t *ret_value) {
    CLEANUP(arena_done) Arena arena = {0};
    Bindings shape = {0};
    bindings_set_all(&shape, &arena, known);
    bindings_set(&shape, &arena, name, 0);
    int64_t low = 0, high = INT64_C(1) << 48;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (reaches(extent, &shape, middle, wanted))
            high = middle;
        else
            low = middle + 1;
    }
    *ret_value = low;
    return wanted < INT64_MAX && !reaches(extent, &shape, low, wanted + 1) &&
           reaches(extent, &shape, low + 1, wanted + 1);
}

static int match_extents(const NpyHeader *header, const Param *param, Sweep sweep,
                         Arguments *arguments, Diag *diag) {
    const Bindings *shape = &arguments->shape;
    if (header->rank != param->rank)
        return wrong_extents(header, param, shape, diag);
    for (int axis = 0; axis < param->rank; axis++) {
        const Formula *extent = param->extents[axis];
        const char *name = unknown_name(extent, shape);
        int64_t value = header->extents[axis], found;
        int r = 0;
        if (!name && (formula_evaluate(extent, shape, &found) < 0 || found != value))
            r = wrong_extents(header, param, shape, diag);
        else if (name && (extent->kind == FORMULA_NAME ||
                          (sweep != SWEEP_NAMES && solve(extent, shape, name, value, &value))))
            r = arguments_bind(arguments, name, value, diag);
        else if (name && sweep == SWEEP_CHECK &&
                 (r = wrong_extents(header, param, shape, diag)) < 0)
            diag_set(diag, "%s, which does not settle %s; the shape must give it",
                     diag_message(diag), name);
        if (r < 0)
            return r;
    }
    return 0;
}

static int gather_one(Blobs *blobs, const char *sha256, const Param *param, Sweep sweep,
                      Arguments *arguments, const Host *host, Diag *diag) {
    CLEANUP(mapping_done) Mapping file = {0};
    NpyHeader header;
    int r = fetch(blobs, sha256, host, diag);
    if (r < 0 ||
        (r = mapping_open(blobs->fd, json_object_get(blobs->places, sha256), diag, &file)) < 0 ||
        (r = npy_parse_header(file.bytes, file.length, diag, &header)) < 0 ||
        (r = npy_check_type(&header, param->type, diag)) < 0)
        return r;
    return match_extents(&header, param, sweep, arguments, diag);
}

static int gather_all(Blobs *blobs, Sweep sweep, Arguments *arguments, const Host *host,
                      Diag *diag) {
    const Params *params = &arguments->kernel->params;
    for (int i = 0; i < 2 * params->count; i++) {
        bool is_input = i < params->count;
        int index = i % params->count;
        const DataSpec *spec = (is_input ? arguments->inputs : arguments->expected) + index;
        if (spec->kind != DATA_BLOB)
            continue;
        int r = gather_one(blobs, spec->blob, &params->items[index], sweep, arguments, host, diag);
        if (r < 0)
            return diag_fail(diag, r, "%s %s: %s", is_input ? "input" : "expected",
                             params->items[index].name, diag_message(diag));
    }
    return 0;
}

int blobs_gather(Blobs *blobs, Arguments *arguments, const Host *host, Diag *diag) {
    vec_each (constant, &arguments->kernel->constants)
        if (constant->values.count == 1 &&
            kernel_constant_is_extent(arguments->kernel, constant->name))
            bindings_set(&arguments->shape, arguments->arena, constant->name,
                         constant->values.items[0]);
    int r = 0;
    for (Sweep sweep = 0; r == 0 && sweep < SWEEP_COUNT; sweep++)
        r = gather_all(blobs, sweep, arguments, host, diag);
    return r;
}

void blobs_done(Blobs *blobs) {
    closep(&blobs->fd);
    json_decref(blobs->places);
    *blobs = NO_BLOBS;
}
