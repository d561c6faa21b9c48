#include "tests/conformance/workload.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "base/rng.h"
#include "compiler/front/front.h"
#include "compiler/ir/simplify.h"
#include "compiler/ir/verify.h"

/* Declares a Text that holds the calling function's formatted arguments. */
#define FORMATTED(text, format)                                                  \
    CLEANUP(text_done) Text text = {0}; /* NOLINT(bugprone-macro-parentheses) */ \
    va_list args;                                                                \
    va_start(args, format);                                                      \
    text_vprintf(&(text), format, args);                                         \
    va_end(args)

void workload_done(Workload *w) {
    arena_done(&w->arena);
    *w = (Workload){0};
}

static void lower(Workload *w, const char *source) {
    workload_done(w);
    w->source = arena_strdup(&w->arena, source);
    CLEANUP(diag_done) Diag diag = {0};
    Program *program;
    const Kernel *kernel;
    Specialisation how = {.config = &(Bindings){0}, .warp_lanes = 32};
    if (program_parse(&w->arena, source, strlen(source), &diag, &program) < 0 ||
        program_check(&w->arena, program, NULL, &diag, &kernel) < 0 ||
        kernel_lower(&w->arena, kernel, &how, &diag, &w->kernel) < 0) {
        CLEANUP(text_done) Text notes = {0};
        diag_render(&diag, "kernel", source, &notes);
        fprintf(stderr, "%s\n%s\n", source, text_string(&notes));
        cr_assert_fail("%s", diag_message(&diag));
    }
}

void workload_parse(Workload *w, const char *format, ...) {
    FORMATTED(source, format);
    lower(w, text_string(&source));
}

IrBuilder workload_build(Workload *w, const char *format, ...) {
    FORMATTED(source, format);
    lower(w, text_string(&source));
    LaunchPlan plan = w->kernel->plan;
    w->kernel = ir_kernel_new(&w->arena, w->kernel->name);
    w->kernel->plan = plan;
    return ir_builder(w->kernel);
}

void workload_finish(Workload *w) {
    CLEANUP(diag_done) Diag diag = {0};
    ir_simplify(w->kernel);
    cr_assert_eq(ir_verify(w->kernel, &diag), 0, "%s", diag_message(&diag));
}

int workload_param(const Workload *w, const char *name) {
    int param = params_find(&w->kernel->plan.params, name);
    cr_assert_geq(param, 0, "the kernel has no parameter %s", name);
    return param;
}

Data *named(const Workload *w, const char *format, ...) {
    FORMATTED(name, format);
    return &w->scenarios.items[w->scenarios.count - 1].data[workload_param(w, text_string(&name))];
}

Real real_load(const void *array, int64_t index, ElemType elem) {
    Scalar value = scalar_load(array, index, elem);
    return elem_is_float(elem) ? value.f : elem_is_signed(elem) ? (Real)value.i : (Real)value.u;
}

Real real_ulp(Real value, ElemType elem) {
    int least = elem_least_exponent(elem);
    int exponent = value == 0 || ilogbl(value) < least ? least : ilogbl(value);
    return ldexpl(1, exponent + 1 - elem_info[elem].precision_bits);
}

Real real_fit(Real value, ElemType elem) {
    if (elem == ELEM_BOOL)
        return value != 0;
    if (!elem_is_float(elem)) {
        uint64_t bits = (uint64_t)(__int128)value;
        return real_load(&bits, 0, elem);
    }
    Real ulp = isfinite(value) ? real_ulp(value, elem) : 1, rounded = rintl(value / ulp) * ulp;
    return fabsl(rounded) <= elem_greatest(elem) ? rounded
                                                 : value * (elem == ELEM_F8E4M3 ? NAN : INFINITY);
}

static void real_store(void *array, int64_t index, ElemType elem, Real value) {
    value = real_fit(value, elem);
    scalar_store(array, index, elem,
                 elem_is_float(elem) ? (Scalar){.f = value}
                                     : (Scalar){.u = (uint64_t)(__int128)value});
}

static Data make_data(Arena *arena, const Param *param, const Bindings *shape, Rng *rng) {
    CLEANUP(diag_done) Diag diag = {0};
    Data data = {.param = param};
    cr_assert_eq(param_measure(param, shape, &diag, data.extents, &data.bytes), 0, "%s",
                 diag_message(&diag));
    cr_assert_eq(param_strides(param, shape, data.extents, &diag, data.strides), 0);
    ElemType elem = param->type;
    data.count = data.bytes / elem_bytes(elem);
    data.initial = arena_alloc(arena, data.bytes);
    data.slack = arena_array(arena, double, data.count);
    const Binding *given = bindings_find(shape, param->name);
    int64_t most = elem == ELEM_BOOL ? 1 : SMALL;
    int64_t least = elem_is_float(elem) || elem_is_signed(elem) ? -most : 0;
    each_index (i, data.count) {
        Scalar value = {.i = given ? given->value
                                   : least + (int64_t)rng_below(rng, most - least + 1)};
        scalar_store(data.initial, i, elem, scalar_convert(value, ELEM_I64, elem));
    }
    data.expected = arena_copy(arena, data.initial, data.bytes);
    return data;
}

void workload_scenario(Workload *w, const char *format, ...) {
    FORMATTED(text, format);
    const Params *params = &w->kernel->plan.params;
    Scenario scenario = {.data = arena_array(&w->arena, Data, params->count)};
    char *rest = arena_strdup(&w->arena, text_string(&text));
    for (char *name; (name = strtok_r(rest, "= ", &rest));) {
        int64_t value;
        cr_assert(parse_int64(strtok_r(rest, " ", &rest), &value));
        bindings_set(&scenario.shape, &w->arena, name, value);
    }
    Rng rng = {w->scenarios.count};
    each_index (i, params->count)
        scenario.data[i] = make_data(&w->arena, &params->items[i], &scenario.shape, &rng);
    vec_push(&w->arena, &w->scenarios, scenario);
}

/* -1 outside the tensor. */
static int64_t place_of(const Data *data, const int64_t *at) {
    int64_t place = 0;
    each_index (axis, data->param->rank) {
        if (at[axis] < 0 || at[axis] >= data->extents[axis])
            return -1;
        place += at[axis] * data->strides[axis];
    }
    return place;
}

Real data_get(const Data *data, const int64_t *at) {
    int64_t place = place_of(data, at);
    return place < 0 ? 0 : real_load(data->expected, place, data->param->type);
}

void data_put(Data *data, Real value, double slack, const int64_t *at) {
    int64_t place = place_of(data, at);
    if (place >= 0) {
        real_store(data->expected, place, data->param->type, value);
        data->slack[place] = slack;
    }
}

void data_give(Data *data, Real value, const int64_t *at) {
    int64_t place = place_of(data, at);
    if (place >= 0) {
        real_store(data->initial, place, data->param->type, value);
        real_store(data->expected, place, data->param->type, value);
    }
}

void data_put_all(Data *data, const Real *values, int64_t count) {
    cr_assert_eq(count, data->count);
    each_index (i, count)
        real_store(data->expected, i, data->param->type, values[i]);
}

static bool matches(const Data *data, int64_t i, Real got, Real want) {
    if (isnan(got) || isnan(want))
        return isnan(got) && isnan(want);
    if (data->slack[i] > 0 && isfinite(want))
        return got == want || fabsl(got - want) <= data->slack[i];
    return got == want && (!data->signed_zeros || !signbit(got) == !signbit(want));
}

const char *data_compare(Arena *arena, const Data *data, const void *actual) {
    if (memcmp(actual, data->expected, data->bytes) == 0)
        return NULL;
    /* A bool is compared as its byte, since true must be written as 1. */
    ElemType elem = data->param->type == ELEM_BOOL ? ELEM_U8 : data->param->type;
    each_index (i, data->count) {
        Real got = real_load(actual, i, elem), want = real_load(data->expected, i, elem);
        if (matches(data, i, got, want))
            continue;
        const char *indices = "";
        for (int64_t axis = data->param->rank - 1, rest = i; axis >= 0; axis--) {
            indices = arena_format(arena, "%s%lld%s", axis ? ", " : "",
                                   (long long)(rest % data->extents[axis]), indices);
            rest /= data->extents[axis];
        }
        return arena_format(arena, "%s[%s], of %s, is %.20Lg, not %.20Lg", data->param->name,
                            indices, elem_name(data->param->type), got, want);
    }
    return NULL;
}
