#include "tuner/blobs.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int mapping_open(int fd, const json_t *place, Diag *diag, Mapping *ret_mapping) {
    int64_t offset = json_integer_value(json_array_get(place, 0));
    size_t length = json_integer_value(json_array_get(place, 1));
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

static int match_extents(const NpyHeader *header, const Param *param, Arguments *arguments,
                         Diag *diag) {
    if (header->rank != param->rank)
        return wrong_extents(header, param, &arguments->shape, diag);
    for (int axis = 0; axis < param->rank; axis++) {
        const Formula *extent = param->extents[axis];
        int64_t value;
        int r = formula_evaluate(extent, &arguments->shape, &value);
        if (r == -ENOENT && extent->kind == FORMULA_NAME)
            r = arguments_bind(arguments, extent->name, header->extents[axis], diag);
        else if (r < 0 || value != header->extents[axis])
            r = wrong_extents(header, param, &arguments->shape, diag);
        if (r < 0)
            return r;
    }
    return 0;
}

static int gather_one(Blobs *blobs, const char *sha256, const Param *param, Arguments *arguments,
                      const Host *host, Diag *diag) {
    CLEANUP(mapping_done) Mapping file = {0};
    NpyHeader header;
    int r = fetch(blobs, sha256, host, diag);
    if (r < 0 ||
        (r = mapping_open(blobs->fd, json_object_get(blobs->places, sha256), diag, &file)) < 0 ||
        (r = npy_parse_header(file.bytes, file.length, diag, &header)) < 0 ||
        (r = npy_check_type(&header, param->type, diag)) < 0)
        return r;
    return match_extents(&header, param, arguments, diag);
}

int blobs_gather(Blobs *blobs, Arguments *arguments, const Host *host, Diag *diag) {
    const Params *params = &arguments->kernel->params;
    for (int i = 0; i < 2 * params->count; i++) {
        bool is_input = i < params->count;
        int index = i % params->count;
        const DataSpec *spec = (is_input ? arguments->inputs : arguments->expected) + index;
        if (spec->kind != DATA_BLOB)
            continue;
        int r = gather_one(blobs, spec->blob, &params->items[index], arguments, host, diag);
        if (r < 0)
            return diag_fail(diag, r, "%s %s: %s", is_input ? "input" : "expected",
                             params->items[index].name, diag_message(diag));
    }
    return 0;
}

void blobs_done(Blobs *blobs) {
    closep(&blobs->fd);
    json_decref(blobs->places);
    *blobs = NO_BLOBS;
}
