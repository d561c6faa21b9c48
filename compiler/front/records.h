/* records.h: the target records of a kernel's file, or of a file of their own:
 *     amdgpu.target<gfx942> @mi300 {subgroup_size = 64, features = [sramecc, -xnack]}
 * They have no part in any kernel's id. compiler/target/record.h says what the fields mean. */
#pragma once
#include "compiler/front/front.h"

typedef struct TargetRecord {
    const char *symbol; /* without the @ */
    SourcePos pos;
    const Target *target;
} TargetRecord;

typedef VEC(const TargetRecord *) TargetRecords;

/* As program_parse(), for a text that need have no kernel. */
int records_parse(Arena *arena, const char *text, size_t length, Diag *diag,
                  TargetRecords *ret_records);
/* Those of the file that a kernel is from. */
TargetRecords kernel_records(const Kernel *kernel);

/* What `--target` names: a record of either list, with or without its @, or else a row or a target
 * ID. -EINVAL if it is none of these, or if both lists have it and they differ. */
int records_select(Arena *arena, TargetRecords own, TargetRecords given, const char *name,
                   Diag *diag, const Target **ret_target);
