#include "compiler/target/narrow.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>

typedef struct Limit {
    const char *name;
    size_t offset; /* of an int64_t */
    int least;
} Limit;

#define ON_AXES(name, member)                                              \
    {name "_x", offsetof(Target, launch.member), 1},                       \
        {name "_y", offsetof(Target, launch.member) + sizeof(int64_t), 1}, \
        {name "_z", offsetof(Target, launch.member) + 2 * sizeof(int64_t), 1}

static const Limit limits[] = {
    ON_AXES("max_workgroup_size", block_threads),
    {"max_flat_workgroup_size", offsetof(Target, launch.flat_block_threads), 1},
    {"max_workgroup_storage_bytes", offsetof(Target, dynamic_shared_bytes), 0},
    ON_AXES("max_grid_size", grid_threads),
    {"max_flat_grid_size", offsetof(Target, launch.flat_grid_threads), 1},
    ON_AXES("max_workgroup_count", grid_blocks),
};

const char *const target_mode_names[MODE_COUNT] = {"sramecc", "xnack"};

const char *target_limit_name(int index) {
    return index >= 0 && (size_t)index < COUNT_OF(limits) ? limits[index].name : NULL;
}

int64_t target_limit(const Target *target, int index) {
    int64_t value;
    memcpy(&value, (const char *)target + limits[index].offset, sizeof value);
    return value;
}

int target_lower_limit(Target *target, int index, int64_t value, Diag *diag) {
    const Limit *limit = &limits[index];
    if (value < limit->least || value > target_limit(target, index))
        return diag_fail(diag, -EINVAL, "%s must be from %d to %" PRId64 " on %s, not %" PRId64,
                         limit->name, limit->least, target_limit(target, index), target->processor,
                         value);
    memcpy((char *)target + limit->offset, &value, sizeof value);
    target->static_shared_bytes = MIN(target->static_shared_bytes, target->dynamic_shared_bytes);
    return 0;
}

int target_set_mode(Target *target, const char *name, bool on, Diag *diag) {
    for (AmdModeId id = 0; id < MODE_COUNT; id++) {
        if (!streq(name, target_mode_names[id]))
            continue;
        AmdMode *mode = &target->amd.modes[id];
        if (*mode == MODE_ABSENT)
            return diag_fail(diag, -EINVAL, "%s does not have the feature %s", target->processor,
                             name);
        if (*mode == (on ? MODE_OFF : MODE_ON))
            return diag_fail(diag, -EINVAL, "%s cannot be both on and off", name);
        *mode = on ? MODE_ON : MODE_OFF;
        return 0;
    }
    return diag_fail(diag, -EINVAL, "there is no feature \"%.100s\"; the features are: %s, %s",
                     name, target_mode_names[0], target_mode_names[1]);
}

int target_set_lanes(Target *target, int64_t lanes, Diag *diag) {
    int sizes = target->amd.wave_sizes | target->warp_lanes;
    if ((lanes != 32 && lanes != 64) || !(sizes & lanes))
        return diag_fail(diag, -EINVAL, "subgroup_size must be %s on %s, not %" PRId64,
                         sizes == 32   ? "32"
                         : sizes == 64 ? "64"
                                       : "32 or 64",
                         target->processor, lanes);
    target->warp_lanes = (int)lanes;
    return 0;
}

int target_set_code_object_version(Target *target, int64_t version, Diag *diag) {
    if (target->family != FAMILY_AMD)
        return diag_fail(diag, -EINVAL, "only AMD's targets have a code object version, and not %s",
                         target->name);
    if (version < 4 || version > 6)
        return diag_fail(diag, -EINVAL, "the code object version must be 4, 5 or 6, not %" PRId64,
                         version);
    if (version < 6 && target->amd.members)
        return diag_fail(diag, -EINVAL, "%s is a generic family, which needs code object version 6",
                         target->processor);
    target->amd.code_object_version = (int)version;
    return 0;
}

void target_print_id(const Target *target, Text *out) {
    text_puts(out, target->processor);
    for (AmdModeId id = 0; id < MODE_COUNT; id++)
        if (target->amd.modes[id] > MODE_ANY)
            text_printf(out, ":%s%c", target_mode_names[id],
                        target->amd.modes[id] == MODE_ON ? '+' : '-');
}

void target_name_by_modes(Arena *arena, Target *target) {
    CLEANUP(text_done) Text id = {0};
    target_print_id(target, &id);
    target->name = arena_format(arena, "%s%s", target->row, id.data + strlen(target->processor));
}

static bool copy_family_row(Arena *arena, const char *processor, Target *ret_target) {
    const char *spaced = arena_format(arena, " %s ", processor);
    const Target *row;
    for (int i = 0; !strchr(processor, ' ') && (row = target_at(i)); i++) {
        if (!row->amd.members || !strstr(row->amd.members, spaced))
            continue;
        *ret_target = *row;
        ret_target->name = ret_target->processor = processor;
        ret_target->amd.members = NULL;
        /* The one processor that has a mode which its family lacks. */
        if (streq(processor, "gfx906"))
            ret_target->amd.modes[MODE_SRAMECC] = MODE_ANY;
        return true;
    }
    return false;
}

static int read_modes(Target *target, char *modes, Diag *diag) {
    while (modes) {
        char *mode = strsep(&modes, ":"), *sign = mode + strcspn(mode, "+-");
        if (!*sign || sign[1])
            return diag_fail(diag, -EINVAL,
                             "a feature in a target ID ends in + or -, and \"%.100s\" does not",
                             mode);
        bool on = *sign == '+';
        *sign = '\0';
        int r = target_set_mode(target, mode, on, diag);
        if (r < 0)
            return r;
    }
    return 0;
}

int target_select(Arena *arena, const char *name, Diag *diag, Target **ret_target) {
    char *modes = arena_strdup(arena, name);
    for (char *c = modes; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    const char *processor = strsep(&modes, ":");
    Target *target = arena_new(arena, Target);
    CLEANUP(diag_done) Diag unknown = {0};
    const Target *row;
    if (target_find(processor, &unknown, &row) == 0)
        *target = *row;
    else if (!copy_family_row(arena, processor, target))
        return diag_fail(diag, -ENOENT, "%s", diag_message(&unknown));
    target->row = target->name;
    int r = read_modes(target, modes, diag);
    if (r < 0)
        return r;
    target_name_by_modes(arena, target);
    *ret_target = target;
    return 0;
}

json_t *target_to_json(const Target *target) {
    json_t *json = json_pack("{s:s, s:s, s:i, s:s*, s:s*}", "name", target->name, "row",
                             target->row ? target->row : target->name, "subgroup_size",
                             target->warp_lanes, "export_symbol", target->export_symbol,
                             "contract_set_key", target->contract_set_key);
    if (target->family != FAMILY_AMD)
        return json;
    json_object_set_new(json, "code_object_version", json_integer(target->amd.code_object_version));
    json_object_set_new(json, "contract_feature_bits", json_integer(target->contract_feature_bits));
    for (AmdModeId id = 0; id < MODE_COUNT; id++)
        if (target->amd.modes[id] > MODE_ANY)
            json_object_set_new(json, target_mode_names[id],
                                json_boolean(target->amd.modes[id] == MODE_ON));
    for (int i = 0; target_limit_name(i); i++)
        json_object_set_new(json, target_limit_name(i), json_integer(target_limit(target, i)));
    return json;
}

static int narrow_by_json(Target *target, const json_t *json, Diag *diag) {
    const json_t *value;
    int r = target_set_lanes(target, json_get_int(json, "subgroup_size", target->warp_lanes), diag);
    if (r == 0 && (value = json_object_get(json, "code_object_version")))
        r = target_set_code_object_version(target, json_integer_value(value), diag);
    for (AmdModeId id = 0; r == 0 && id < MODE_COUNT; id++)
        if ((value = json_object_get(json, target_mode_names[id])))
            r = target_set_mode(target, target_mode_names[id], json_is_true(value), diag);
    for (int i = 0; r == 0 && target_limit_name(i); i++)
        if ((value = json_object_get(json, target_limit_name(i))))
            r = target_lower_limit(target, i, json_integer_value(value), diag);
    return r;
}

static const char *copy_member(Arena *arena, const json_t *json, const char *key,
                               const char *fallback) {
    const char *string = json_get_string(json, key, NULL);
    return string ? arena_strdup(arena, string) : fallback;
}

int target_from_json(Arena *arena, const json_t *json, Diag *diag, Target **ret_target) {
    const char *row =
        json_is_string(json) ? json_string_value(json) : json_get_string(json, "row", "");
    Target *target = NULL;
    int r = target_select(arena, row, diag, &target);
    if (r < 0 || (r = narrow_by_json(target, json, diag)) < 0)
        return r;
    target->name = copy_member(arena, json, "name", target->name);
    target->export_symbol = copy_member(arena, json, "export_symbol", NULL);
    target->contract_set_key = copy_member(arena, json, "contract_set_key", NULL);
    target->contract_feature_bits = json_get_int(json, "contract_feature_bits", 0);
    *ret_target = target;
    return 0;
}
