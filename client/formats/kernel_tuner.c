/* Kernel Tuner's cache files, as its util.py reads and writes them. */
#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "client/formats/layout.h"
#include "client/formats/peers.h"

/* A space up to this size is written out whole, since a replay stops at a missing entry. */
enum { MOST_FILLED = 1 << 17 };

/* Early releases gave a failure this time. */
static const double failed_ms = 1e20;
static const char *const axes[] = {"x", "y", "z"};

/* Reading. */

/* Releases differ in which member holds the error: its own, or that of the objective. */
static const char *find_error(const json_t *entry) {
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)entry, name, value)
        for (Outcome outcome = OUTCOME_PRUNED; json_is_string(value) && outcome < OUTCOME_COUNT;
             outcome++)
            if (streq(json_string_value(value), outcome_name(outcome, DIALECT_KERNEL_TUNER)))
                return json_string_value(value);
    return json_get_string(entry, "__error__", NULL);
}

int kernel_tuner_read_entry(const json_t *head, const json_t *entry, Diag *diag, Trials *trials) {
    const json_t *names = json_object_get(head, "tune_params_keys");
    if (!json_is_array(names) || !json_is_object(entry))
        return diag_fail(diag, -EBADMSG, "%s",
                         json_is_array(names) ? "an entry of the cache is not an object"
                                              : "the cache has no list \"tune_params_keys\"");
    json_auto_t *config = json_object();
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!name || json_object_set(config, name, json_object_get(entry, name)) < 0)
            return diag_fail(diag, -EBADMSG, "an entry of the cache lacks the parameter %.100s",
                             name ? name : "that has no name");
    }
    if (json_get_bool(entry, "untried", false))
        return 0;
    const char *error = find_error(entry);
    double ms = trial_number(json_object_get(entry, "time"));
    return trials_add(trials, config,
                      error || ms >= failed_ms ? outcome_named(error, DIALECT_KERNEL_TUNER)
                                               : OUTCOME_OK,
                      ms, diag);
}

/* A size may also be an expression, or the word "callable"; those say nothing of the shape. */
static json_t *read_shape(const json_t *size) {
    json_t *shape = json_object();
    for (size_t i = 0; i < COUNT_OF(axes); i++) {
        const json_t *extent = json_is_array(size) ? json_array_get(size, i) : i ? NULL : size;
        if (json_is_number(extent))
            json_object_set(shape, axes[i], (json_t *)extent);
    }
    return shape;
}

json_t *kernel_tuner_read_subject(const json_t *head) {
    const json_t *objective = json_object_get(head, "objective");
    json_t *subject = json_pack(
        "{s:s*, s:s*, s:o, s:s*}", "name", json_get_string(head, "kernel_name", NULL), "device",
        json_get_string(head, "device_name", NULL), "shape",
        read_shape(json_object_get(head, "problem_size")), "objective",
        json_string_value(json_is_array(objective) ? json_array_get(objective, 0) : objective));
    json_t *own_shape = json_object_get(json_object_get(head, "tunerd"), "shape");
    if (json_is_object(own_shape))
        json_object_set(subject, "shape", own_shape);
    return subject;
}

/* Writing. */

/* The whole numbers of the shape, in the kernel's order. */
static json_t *problem_size(const Contest *contest) {
    const json_t *dims = json_object_get(contest->kernel, "dims");
    const json_t *shape = json_object_get(contest->result, "shape");
    json_t *size = json_array();
    for (size_t i = 0; i < json_array_size(dims) && json_array_size(size) < COUNT_OF(axes); i++) {
        const char *name = json_string_value(json_array_get(dims, i));
        if (name && json_is_integer(json_object_get(shape, name)))
            json_array_append(size, json_object_get(shape, name));
    }
    if (json_array_size(size) == 0)
        json_array_append_new(size, json_integer(1));
    return size;
}

static json_t *value_in(const json_t *config, const char *name) {
    json_t *value = json_object_get(config, name);
    return value ? value : json_null();
}

/* Each parameter with its values: those that the kernel declares, and those that were tried. */
static json_t *list_values(const Contest *contest) {
    const json_t *declared = json_object_get(contest->kernel, "space");
    json_auto_t *names = json_object();
    vec_each (standing, &contest->standings)
        json_object_update(names, (json_t *)standing->config);
    json_t *space = json_object(), *value;
    const char *name;
    json_object_foreach (names, name, value) {
        json_auto_t *all = json_is_array(json_object_get(declared, name))
                               ? json_copy(json_object_get(declared, name))
                               : json_array();
        vec_each (standing, &contest->standings)
            json_array_append(all, value_in(standing->config, name));
        json_auto_t *seen = json_object();
        json_t *values = json_array();
        for (size_t i = 0; i < json_array_size(all); i++) {
            CLEANUP(freep) char *text = json_canonical(json_array_get(all, i));
            if (!json_object_get(seen, text))
                json_array_append(values, json_array_get(all, i));
            json_object_set_new(seen, text, json_true());
        }
        json_object_set_new(space, name, values);
    }
    return space;
}

/* We do not keep the time that each step of a trial took, and a replay needs the members. */
static json_t *describe(const Standing *standing) {
    const char *error = outcome_name(standing->outcome, DIALECT_KERNEL_TUNER);
    json_t *entry = json_pack("{s:s*, s:o, s:i, s:i, s:i, s:i, s:i}", "__error__", error, "time",
                              error ? json_string(error) : json_real(standing->ranked_ms),
                              "compile_time", 0, "verification_time", 0, "benchmark_time", 0,
                              "strategy_time", 0, "framework_time", 0);
    if (!error)
        json_object_set_new(entry, "times", json_pack("[f]", standing->measured_ms));
    if (json_object_size(standing->schedule) > 0)
        json_object_set(entry, "schedule", (json_t *)standing->schedule);
    return entry;
}

typedef struct Writer {
    Names names;
    json_t *written; /* the keys so far */
    Text *out;
} Writer;

static int write_entry(Writer *writer, const json_t *config, json_t *entry, Diag *diag) {
    CLEANUP(text_done) Text key = {0};
    vec_each (name, &writer->names) {
        if (json_object_get(entry, *name))
            return diag_fail(
                diag, -EINVAL,
                "Kernel Tuner's caches cannot have a parameter called %s; try --format t4", *name);
        json_object_set(entry, *name, value_in(config, *name));
        text_puts(&key, name == writer->names.items ? "" : ",");
        layout_python(value_in(config, *name), &key);
    }
    if (json_object_get(writer->written, text_string(&key)))
        return 0;
    json_auto_t *quoted = json_string(text_string(&key));
    text_puts(writer->out, json_object_size(writer->written) > 0 ? ",\n" : "\n");
    layout_json(quoted, 0, 0, writer->out);
    text_puts(writer->out, ": ");
    layout_json(entry, 0, 0, writer->out);
    return json_object_set_new(writer->written, text_string(&key), json_true());
}

static int write_untried(Writer *writer, const json_t *space, Diag *diag) {
    size_t total = 1;
    vec_each (name, &writer->names)
        if ((total *= json_array_size(json_object_get(space, *name))) > MOST_FILLED)
            return 0;
    int r = 0;
    for (size_t index = 0; r == 0 && index < total; index++) {
        json_auto_t *config = json_object();
        json_auto_t *entry = describe(&(Standing){.outcome = OUTCOME_PRUNED});
        size_t rest = index;
        vec_each (name, &writer->names) {
            const json_t *values = json_object_get(space, *name);
            json_object_set(config, *name, json_array_get(values, rest % json_array_size(values)));
            rest /= json_array_size(values);
        }
        json_object_set_new(entry, "untried", json_true());
        r = write_entry(writer, config, entry, diag);
    }
    return r;
}

/* Kernel Tuner appends to a file, so the cache comes last, and nothing follows its "}\n}". */
int kernel_tuner_write(const Contest *contest, Diag *diag, Text *out) {
    CLEANUP(arena_done) Arena arena = {0};
    json_auto_t *space = list_values(contest), *written = json_object();
    Writer writer = {layout_sorted_names(&arena, space), written, out};
    json_t *keys = json_array();
    vec_each (name, &writer.names)
        json_array_append_new(keys, json_string(*name));
    json_auto_t *head = json_pack("{s:s, s:s, s:o, s:o, s:O, s:s, s:o}", "device_name",
                                  json_get_string(contest->result, "device", ""), "kernel_name",
                                  json_get_string(contest->result, "name", ""), "problem_size",
                                  problem_size(contest), "tune_params_keys", keys, "tune_params",
                                  space, "objective", "time", "tunerd", contest_subject(contest));
    layout_json(head, 0, 1, out);
    out->length -= strlen("\n}");
    text_puts(out, ",\n  \"cache\": {");
    vec_each (standing, &contest->standings) {
        json_auto_t *entry = describe(standing);
        int r = write_entry(&writer, standing->config, entry, diag);
        if (r < 0)
            return r;
    }
    int r = write_untried(&writer, space, diag);
    text_puts(out, "}\n}");
    return r;
}
