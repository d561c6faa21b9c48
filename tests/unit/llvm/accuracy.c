/* The open-coded maths against libm's long double functions. With --verbose, each test prints the
 * worst error that it saw; TUNERD_TEST_SCALE multiplies the number of samples. */
#include <criterion/criterion.h>
#include <criterion/logging.h>
#include <fenv.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "tests/unit/llvm/probe.h"
#include "tests/unit/llvm/samples.h"

enum { SAMPLES = 40000, MOST_ULPS = 4 };

typedef struct Arguments {
    double x, y;
} Arguments;

typedef Arguments Sampler(Rng *rng, ElemType type);

static long double exact(Opcode code, long double x, long double y) {
    switch (code) {
    case OP_RSQRT:
        return 1 / sqrtl(x);
    case OP_EXP:
        return expl(x);
    case OP_LOG:
        return logl(x);
    case OP_TANH:
        return tanhl(x);
    case OP_SIN:
        return sinl(x);
    case OP_COS:
        return cosl(x);
    case OP_EXP2:
        return exp2l(x);
    case OP_LOG2:
        return log2l(x);
    case OP_TAN:
        return tanl(x);
    case OP_SINH:
        return sinhl(x);
    case OP_COSH:
        return coshl(x);
    default:
        return powl(x, y);
    }
}

static double rounded(double value, ElemType type) {
    return scalar_convert((Scalar){.f = value}, ELEM_F64, type).f;
}

static double within(Rng *rng, double limit) {
    return limit * (2 * rng_unit(rng) - 1);
}

static double any_bits(Rng *rng, ElemType type) {
    uint64_t bits = rng_next(rng);
    return scalar_load(&bits, 0, type).f;
}

/* A little past where e^x overflows and vanishes. */
static double exp_limit(ElemType type) {
    return type == ELEM_F32 ? 110 : 750;
}

static Arguments any_size(Rng *rng, ElemType type) {
    double limits[] = {0.1, 1, 4, 20, exp_limit(type)};
    size_t pick = rng_below(rng, COUNT_OF(limits) + 1);
    return (Arguments){pick < COUNT_OF(limits) ? within(rng, limits[pick]) : any_bits(rng, type)};
}

static Arguments binary_exponent(Rng *rng, ElemType type) {
    return (Arguments){any_size(rng, type).x * M_LOG2E};
}

static Arguments positive(Rng *rng, ElemType type) {
    if (rng_below(rng, 2))
        return (Arguments){fabs(any_size(rng, type).x)};
    return (Arguments){1 +
                       ldexp(within(rng, 0.5), -(int)rng_below(rng, 8) * (int)rng_below(rng, 8))};
}

/* Reduction cancels most next to a multiple of pi/2. */
static Arguments angle(Rng *rng, ElemType type) {
    double size = ldexp(1, (int)rng_below(rng, 25));
    switch (rng_below(rng, 3)) {
    case 0:
        return any_size(rng, type);
    case 1:
        return (Arguments){within(rng, size)};
    default:
        return (Arguments){(double)(M_PI_2l * round(within(rng, size)))};
    }
}

/* Exponents that take the result over its whole range, and whole ones for negative bases. */
static Arguments power(Rng *rng, ElemType type) {
    double x = rounded(positive(rng, type).x, type);
    double y = rng_below(rng, 4) ? within(rng, exp_limit(type)) / log(x) : within(rng, 8);
    return rng_below(rng, 4) ? (Arguments){x, y} : (Arguments){-x, round(y)};
}

static double worst_of(Probe *probe, const Scalar *x, const Scalar *y) {
    Opcode code = probe->ops[0].code;
    Lanes got;
    probe_run(probe, x, y, &got);
    double worst = 0;
    for (int i = 0; i < probe->lanes; i++) {
        long double want = exact(code, x[i].f, y[i].f);
        double ulps = ulps_between(probe->from, got[i].f, want);
        if (ulps > MOST_ULPS)
            cr_assert_fail("%s: %s %s(%a, %a) is %a, not %La: %.2f ulp", probe->target->name,
                           elem_name(probe->from), op_info[code].name, x[i].f, y[i].f, got[i].f,
                           want, ulps);
        worst = fmax(worst, ulps);
    }
    return worst;
}

/* Calls `check` with a probe of one op, on a full vector, for each float and target that runs. */
static void each_probe(Opcode code, void (*check)(Probe *, const void *), const void *context) {
    const Target *target;
    for (int row = 0; (target = target_at(row)) && target_runs_here(target); row++) {
        for (ElemType type = ELEM_F32; type <= ELEM_F64; type++) {
            int lanes = target->vector_bits / 8 / elem_bytes(type);
            CLEANUP(probe_done) Probe probe = {.target = target, .from = type, .lanes = lanes};
            probe_add(&probe, code, type);
            check(&probe, context);
        }
    }
}

static void check_samples(Probe *probe, const void *context) {
    Sampler *const *sampler = context;
    int64_t scale = 1;
    const char *setting = getenv("TUNERD_TEST_SCALE");
    cr_assert(!setting || parse_int64(setting, &scale));
    Rng rng = {1};
    double worst = 0;
    for (int64_t done = 0; done < SAMPLES * scale; done += probe->lanes) {
        Lanes x = {0}, y = {0};
        for (int i = 0; i < probe->lanes; i++) {
            Arguments arguments = (*sampler)(&rng, probe->from);
            x[i].f = rounded(arguments.x, probe->from);
            y[i].f = rounded(arguments.y, probe->from);
        }
        worst = fmax(worst, worst_of(probe, x, y));
    }
    cr_log_info("%s %s on %s: %.2f ulp", elem_name(probe->from), op_info[probe->ops[0].code].name,
                probe->target->name, worst);
}

static void measure(Opcode code, Sampler *sampler) {
    each_probe(code, check_samples, &sampler);
}

Test(accuracy, rsqrt) {
    measure(OP_RSQRT, positive);
}

Test(accuracy, exp) {
    measure(OP_EXP, any_size);
}

Test(accuracy, log) {
    measure(OP_LOG, positive);
}

Test(accuracy, tanh) {
    measure(OP_TANH, any_size);
}

Test(accuracy, sin) {
    measure(OP_SIN, angle);
}

Test(accuracy, cos) {
    measure(OP_COS, angle);
}

Test(accuracy, exp2) {
    measure(OP_EXP2, binary_exponent);
}

Test(accuracy, log2) {
    measure(OP_LOG2, positive);
}

Test(accuracy, tan) {
    measure(OP_TAN, angle);
}

Test(accuracy, sinh) {
    measure(OP_SINH, any_size);
}

Test(accuracy, cosh) {
    measure(OP_COSH, any_size);
}

Test(accuracy, pow) {
    measure(OP_POW, power);
}

static void fill(Lanes lanes, double value, ElemType type) {
    for (int i = 0; i < PROBE_MAX_LANES; i++)
        lanes[i].f = rounded(value, type);
}

static void check_hardest_angles(Probe *probe, const void *context) {
    (void)context;
    /* Floats that lie extremely near a multiple of pi/2, and both sides of the quick path's end. */
    static const double angles[] = {
        0x1.6ac5b262ca1ffp849, 0x1.6c6cbc45dc8dep5, 0x1.f37c8ap95, 0x1.f9cbe2p7, 0x1p20,
        0x1.000002p20};
    for (size_t i = 0; i < COUNT_OF(angles); i++) {
        Lanes x;
        fill(x, 1, probe->from);
        x[i % probe->lanes].f = rounded(angles[i], probe->from);
        cr_expect_leq(worst_of(probe, x, x), 2, "%a", angles[i]);
    }
}

Test(accuracy, hardest_angles) {
    each_probe(OP_SIN, check_hardest_angles, NULL);
    each_probe(OP_COS, check_hardest_angles, NULL);
}

/* Sweeps both ends of the range. Each argument fills a vector, and then takes one lane among zeros
 * and among lanes that need the long way, where it must give the same bits. */
static void check_neighbours(Probe *probe, const void *context) {
    (void)context;
    static const double neighbours[] = {0, NAN, -INFINITY};
    double unit = probe->ops[0].code == OP_EXP ? M_LN2 : 1;
    double bias = probe->from == ELEM_F32 ? 127 : 1023;
    probe->lanes = MIN(4 * probe->lanes, PROBE_MAX_LANES);
    for (int step = 0; step < 512; step++) {
        double value = (step % 2 ? -unit : unit) * (bias - 5 + step / 64.0);
        int lane = step / 2 % probe->lanes;
        Lanes x, alone, among;
        fill(x, value, probe->from);
        worst_of(probe, x, x);
        probe_run(probe, x, x, &alone);
        for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
            fill(x, neighbours[i], probe->from);
            x[lane].f = rounded(value, probe->from);
            worst_of(probe, x, x);
            probe_run(probe, x, x, &among);
            if (among[lane].f != alone[lane].f)
                cr_assert_fail("%s: %a gives %a, but %a beside %g", probe->target->name, value,
                               alone[lane].f, among[lane].f, neighbours[i]);
        }
    }
}

Test(accuracy, a_power_does_not_depend_on_its_neighbours) {
    each_probe(OP_EXP, check_neighbours, NULL);
    each_probe(OP_EXP2, check_neighbours, NULL);
}

typedef struct Known {
    Opcode code;
    double x, y, result;
} Known;

static void check_known(Probe *probe, const void *context) {
    const Known *known = context;
    Lanes x, y, got;
    fill(x, known->x, probe->from);
    fill(y, known->y, probe->from);
    probe_run(probe, x, y, &got);
    cr_expect_eq(got[0].f, known->result, "%s: %s %s(%g, %g) is %a", probe->target->name,
                 elem_name(probe->from), op_info[known->code].name, known->x, known->y, got[0].f);
}

Test(accuracy, simple_answers_are_exact) {
    static const Known table[] = {
        {OP_EXP, 0, 0, 1},          {OP_EXP, -1e30, 0, 0},        {OP_COS, 0, 0, 1},
        {OP_TANH, INFINITY, 0, 1},  {OP_TANH, -25, 0, -1},        {OP_RSQRT, 4, 0, 0.5},
        {OP_POW, 2, 10, 1024},      {OP_POW, -2, -3, -0.125},     {OP_POW, -1, INFINITY, 1},
        {OP_POW, NAN, 0, 1},        {OP_POW, 1, NAN, 1},          {OP_EXP2, -3, 0, 0.125},
        {OP_EXP2, 100, 0, 0x1p100}, {OP_LOG2, 0x1p-130, 0, -130}, {OP_LOG2, 1, 0, 0},
        {OP_COSH, 0, 0, 1},
    };
    for (size_t i = 0; i < COUNT_OF(table); i++)
        each_probe(table[i].code, check_known, &table[i]);
}

static void check_no_underflow(Probe *probe, const void *context) {
    (void)context;
    Lanes x, got;
    fill(x, -INFINITY, probe->from);
    probe_run(probe, x, x, &got);
    for (int step = 0; step < 200; step++) {
        fill(x, -exp_limit(probe->from) * pow(1.5, step), probe->from);
        feclearexcept(FE_UNDERFLOW);
        probe_run(probe, x, x, &got);
        cr_assert(!fetestexcept(FE_UNDERFLOW), "%s: exp(%g)", probe->target->name, x[0].f);
        cr_assert_eq(got[0].u, 0);
    }
}

/* An underflow is what takes a processor's slow path. */
Test(accuracy, exp_of_masked_scores_never_underflows) {
    each_probe(OP_EXP, check_no_underflow, NULL);
}
