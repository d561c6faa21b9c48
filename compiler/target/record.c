#include "compiler/target/record.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_SYMBOL_BYTES = 255 };

/* What holds for all of AMD's rows, and so can only be asserted. */
typedef struct Fact {
    const char *field;
    const char *word; /* NULL for a number */
    int64_t number;
} Fact;

/* Address spaces are numbered as LLVM's AMDGPU target has them. Host memory has none of its own,
 * for which a record writes all ones in 32 bits, and 7 is for pointers with a buffer descriptor. */
static const Fact facts[] = {
    {"codegen_format", "llvmir"},
    {"artifact_format", "elf"},
    {"default_pointer_bitwidth", .number = 64},
    {"index_bitwidth", .number = 64},
    {"offset_bitwidth", .number = 64},
    {"memory_space_generic", .number = 0},
    {"memory_space_global", .number = 1},
    {"memory_space_workgroup", .number = 3},
    {"memory_space_constant", .number = 4},
    {"memory_space_private", .number = 5},
    {"memory_space_host", .number = UINT32_MAX},
    {"memory_space_descriptor", .number = 7},
    {"abi", "hal_kernel"},
    {"linkage", "default"},
};

static const struct {
    const char *field;
    FieldKind kind;
} settings[] = {
    {"subgroup_size", FIELD_INTEGER},         {"code_object_version", FIELD_INTEGER},
    {"contract_feature_bits", FIELD_INTEGER}, {"contract_set_key", FIELD_STRING},
    {"export_symbol", FIELD_STRING},          {"features", FIELD_FEATURES},
};

static const Fact *find_fact(const char *field) {
    for (const Fact *fact = facts; fact < facts + COUNT_OF(facts); fact++)
        if (streq(fact->field, field))
            return fact;
    return NULL;
}

static int find_limit(const char *field) {
    for (int i = 0; target_limit_name(i); i++)
        if (streq(target_limit_name(i), field))
            return i;
    return -1;
}

static int fail_as_unknown(const char *field, Diag *diag) {
    if (streq(field, "kind") || streq(field, "symbol"))
        return diag_fail(diag, -ENOENT, "%s has its own place: amdgpu.target<kind> @symbol", field);
    Suggestion guess = {.typed = field};
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        suggestion_offer(&guess, facts[i].field);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        suggestion_offer(&guess, settings[i].field);
    for (int i = 0; target_limit_name(i); i++)
        suggestion_offer(&guess, target_limit_name(i));
    diag_set(diag, "a target record has no field '%s'", field);
    if (guess.best)
        diag_set(diag, "%s; did you mean '%s'?", diag_message(diag), guess.best);
    return -ENOENT;
}

int record_field_kind(const char *field, Diag *diag, FieldKind *ret_kind) {
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (streq(settings[i].field, field)) {
            *ret_kind = settings[i].kind;
            return 0;
        }
    }
    const Fact *fact = find_fact(field);
    if (!fact && find_limit(field) < 0)
        return fail_as_unknown(field, diag);
    *ret_kind = fact && fact->word ? FIELD_WORD : FIELD_INTEGER;
    return 0;
}

int record_set_integer(Target *target, const char *field, int64_t value, Diag *diag) {
    const Fact *fact = find_fact(field);
    if (fact && value != fact->number && !(fact->number == UINT32_MAX && value == -1))
        return diag_fail(diag, -EINVAL, "%s is %" PRId64 " on %s, and cannot be %" PRId64, field,
                         fact->number, target->processor, value);
    if (fact)
        return 0;
    if (streq(field, "subgroup_size"))
        return target_set_lanes(target, value, diag);
    if (streq(field, "code_object_version"))
        return target_set_code_object_version(target, value, diag);
    if (!streq(field, "contract_feature_bits"))
        return target_lower_limit(target, find_limit(field), value, diag);
    target->contract_feature_bits = value;
    return 0;
}

static bool is_symbol(const char *text) {
    size_t length = 0;
    while (text[length] == '_' || isalnum((unsigned char)text[length]))
        length++;
    return length > 0 && length <= MOST_SYMBOL_BYTES && !text[length] &&
           !isdigit((unsigned char)*text);
}

int record_set_text(Target *target, const char *field, const char *text, Diag *diag) {
    const Fact *fact = find_fact(field);
    if (fact && strcasecmp(text, fact->word) != 0)
        return diag_fail(diag, -EINVAL, "%s is %s on %s, and cannot be %.100s", field, fact->word,
                         target->processor, text);
    if (streq(field, "contract_set_key"))
        target->contract_set_key = text;
    if (!streq(field, "export_symbol"))
        return 0;
    if (!is_symbol(text))
        return diag_fail(diag, -EINVAL,
                         "export_symbol must be a name as C has them, of at most %d characters",
                         MOST_SYMBOL_BYTES);
    target->export_symbol = text;
    return 0;
}

/* Documents. */

static void put_integer(json_t *document, const char *member, int64_t value) {
    json_object_set_new(document, member, json_integer(value));
}

/* NULL unless it is a generic family. */
static json_t *list_members(const Target *target) {
    json_t *members = target->amd.members ? json_array() : NULL;
    for (const char *at = target->amd.members; at && at[1];) {
        size_t length = strcspn(++at, " ");
        json_array_append_new(members, json_stringn(at, length));
        at += length;
    }
    return members;
}

static json_t *describe_modes(const Target *target) {
    static const char *const words[] = {[MODE_ANY] = "any", [MODE_OFF] = "off", [MODE_ON] = "on"};
    json_t *modes = json_object();
    for (AmdModeId id = 0; id < MODE_COUNT; id++)
        if (target->amd.modes[id] != MODE_ABSENT)
            json_object_set_new(modes, target_mode_names[id],
                                json_string(words[target->amd.modes[id]]));
    return modes;
}

static void describe_amd(const Target *target, json_t *document) {
    json_object_update_new(
        document, json_pack("{s:o*, s:s*, s:o, s:i, s:s*, s:s*}", "members", list_members(target),
                            "base", target->amd.base, "features", describe_modes(target),
                            "code_object_version", target->amd.code_object_version, "export_symbol",
                            target->export_symbol, "contract_set_key", target->contract_set_key));
    if (target->contract_feature_bits)
        put_integer(document, "contract_feature_bits", target->contract_feature_bits);
    for (int i = 0; target_limit_name(i); i++)
        put_integer(document, target_limit_name(i), target_limit(target, i));
    for (const Fact *fact = facts; fact < facts + COUNT_OF(facts); fact++)
        json_object_set_new(document, fact->field,
                            fact->word ? json_string(fact->word) : json_integer(fact->number));
}

json_t *target_describe(const Target *target) {
    static const char *const families[] = {
        [FAMILY_CPU] = "cpu", [FAMILY_NVIDIA] = "nvidia", [FAMILY_AMD] = "amd"};
    json_t *document =
        json_pack("{s:s, s:s, s:s, s:i}", "name", target->name, "family", families[target->family],
                  "processor", target->processor, "subgroup_size", target->warp_lanes);
    if (target->family == FAMILY_CPU) {
        put_integer(document, "vector_bits", target->vector_bits);
        put_integer(document, "vector_registers", target->vector_registers);
        return document;
    }
    put_integer(document, "thread_registers", target->thread_registers);
    put_integer(document, "block_registers", target->block_registers);
    put_integer(document, "static_shared_bytes", target->static_shared_bytes);
    put_integer(document, "max_workgroup_storage_bytes", target->dynamic_shared_bytes);
    if (target->family == FAMILY_AMD)
        describe_amd(target, document);
    return document;
}
