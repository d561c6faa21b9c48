/* narrow.h: copies of a row that allow less than the row does, or that settle what it leaves open.
 * Target IDs, records and devices all give such copies, and JSON takes one to another process.
 *
 * Each change gives -EINVAL for what the row cannot have, and then leaves the copy as it was. */
#pragma once
#include "base/arena.h"
#include "base/json.h"
#include "compiler/target/target.h"

/* A copy, in `arena`, of what a name stands for: a row, or an AMD target ID such as
 * "gfx942:sramecc+:xnack-". A processor with no row of its own gets that of its generic family,
 * with code for itself. -ENOENT for an unknown processor. */
int target_select(Arena *arena, const char *name, Diag *diag, Target **ret_target);

/* The limits, by their names in a record, such as "max_workgroup_size_x". NULL past the last. */
const char *target_limit_name(int index);
int64_t target_limit(const Target *target, int index);
int target_lower_limit(Target *target, int index, int64_t value, Diag *diag);

/* "sramecc" or "xnack". A mode that is already on cannot be turned off, nor the reverse. */
extern const char *const target_mode_names[MODE_COUNT];
int target_set_mode(Target *target, const char *name, bool on, Diag *diag);
int target_set_lanes(Target *target, int64_t lanes, Diag *diag);
/* 4, 5 or 6. Code for a generic family needs 6. */
int target_set_code_object_version(Target *target, int64_t version, Diag *diag);

/* Writes the processor and the modes that are settled, as a code object names them. */
void target_print_id(const Target *target, Text *out);
/* Puts those modes at the end of a copy's name. */
void target_name_by_modes(Arena *arena, Target *target);

/* Copies that differ give JSON that differs, so it can be part of a key. */
json_t *target_to_json(const Target *target);
/* Also takes a string, as target_select() does. */
int target_from_json(Arena *arena, const json_t *json, Diag *diag, Target **ret_target);
