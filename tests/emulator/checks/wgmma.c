/* wgmma's arithmetic, for the forms that Triton's code does not reach. The factors are laid out by
 * the manual's table of canonical layouts, in its own notation of shapes and strides. */
#include "tests/emulator/checks/rig.h"
#include "tests/emulator/ptx/real.h"
#include "tests/support/expect.h"

enum { ROWS = 64, THREADS = 128, IMAGE_BYTES = 48 << 10, B_START = 16 << 10, ARENA = 5120 };

typedef struct Case {
    Type sum, a, b;
    int n, span;
    bool a_transposed, b_transposed, a_in_registers;
} Case;

/* From -3 to 3, or from 0 if unsigned. Every type holds them, and f16 holds their sums. */
static int element(Type type, int line, int k) {
    Rng rng = {(uint64_t)type << 32 | line << 8 | k};
    return (int)rng_below(&rng, 7) - (type == TYPE_u8 ? 0 : 3);
}

/* Maps an index through nested shapes, the first of which runs fastest. */
static int through(int index, const int shape[2], const int strides[3]) {
    return index % shape[0] * strides[0] + index / shape[0] % shape[1] * strides[1] +
           index / shape[0] / shape[1] * strides[2];
}

/* Gives the descriptor. */
static uint64_t lay_out(uint8_t *image, int start, Type type, int lines, int span,
                        bool transposed) {
    int size = type_bytes(type), t = 16 / size, depth = 2 * t, w = span / 16;
    int stride = transposed ? 8 * span : span == 16 ? 256 : 8 * span;
    int leading = !transposed ? 128 : span == 16 ? lines * 16 : 16 * span;
    for (int line = 0; line < lines; line++) {
        for (int k = 0; k < depth; k++) {
            int at =
                transposed
                    ? through(line, (int[]){t, w}, (int[]){size, 16, w > 1 ? leading : stride}) +
                          through(k, (int[]){8, 1}, (int[]){span, 0, w > 1 ? stride : leading})
                    : through(line, (int[]){8, 1}, (int[]){span, 0, stride}) +
                          through(k, (int[]){t, 1}, (int[]){size, 0, w > 1 ? 16 : leading});
            uint32_t bits = rig_encode(type, element(type, line + start, k));
            memcpy(image + start + (at ^ (at >> 7 & (w - 1)) << 4), &bits, size);
        }
    }
    uint64_t mode = span == 128 ? 1 : span == 64 ? 2 : span == 32 ? 3 : 0;
    return (ARENA + start) >> 4 | (uint64_t)leading >> 4 << 16 | (uint64_t)stride >> 4 << 32 |
           mode << 62;
}

static void fill_registers(uint8_t *image, Type type) {
    int size = type_bytes(type), packed = 4 / size;
    for (int at = 0; at < THREADS * 4 * packed; at++) {
        int thread = at / packed / 4, word = at / packed % 4;
        int row = thread / 32 * 16 + thread % 32 / 4 + word % 2 * 8;
        int k = (word / 2 * 4 + thread % 4) * packed + at % packed;
        uint32_t bits = rig_encode(type, element(type, row, k));
        memcpy(image + at * size, &bits, size);
    }
}

/* The first product drops the poison in the accumulators. The second negates A, if it is of floats,
 * and the third does not. */
static char *body_of(const Case *c, uint64_t a, uint64_t b) {
    int count = c->n * type_bytes(c->sum) / 8;
    CLEANUP(text_done) Text text = {0};
    text_printf(&text,
                ".reg .b32 %%s<%d>; mad.wide.u32 %%d0, %%t, 16, %%words; mov.u32 %%r0, arena;"
                "mad.lo.u32 %%r0, %%t, 16, %%r0; mov.b64 %%d1, %llu; mov.b64 %%d2, %llu;"
                "ld.global.v4.b32 {%%r8, %%r9, %%r10, %%r11}, [%%d0];\n",
                count, (unsigned long long)a, (unsigned long long)b);
    for (int at = 0; at < IMAGE_BYTES; at += THREADS * 16)
        text_printf(&text, "cp.async.cg.shared.global [%%r0+%d], [%%d0+%d], 16;\n", at, at);
    text_puts(&text,
              "cp.async.wait_all; fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;\n");
    for (int step = 0; step < 3; step++) {
        text_printf(
            &text, "setp.ne.u32 %%p0, %d, 0; wgmma.mma_async.sync.aligned.m64n%dk%d.%s.%s.%s {%%s0",
            step, c->n, 32 / type_bytes(c->a), type_info[c->sum].name, type_info[c->a].name,
            type_info[c->b].name);
        for (int i = 1; i < count; i++)
            text_printf(&text, ", %%s%d", i);
        text_printf(&text, "}, %s, %%d2, %%p0",
                    c->a_in_registers ? "{%r8, %r9, %r10, %r11}" : "%d1");
        if (c->sum != TYPE_s32)
            text_printf(&text, ", %d, 1", step == 1 ? -1 : 1);
        if (type_bytes(c->a) == 2 && !c->a_in_registers)
            text_printf(&text, ", %d", c->a_transposed);
        if (type_bytes(c->a) == 2)
            text_printf(&text, ", %d", c->b_transposed);
        text_puts(&text, ";\n");
    }
    text_puts(&text, "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;\n");
    for (int i = 0; i < count; i++)
        text_printf(&text, "st.global.b32 [%%word+%d], %%s%d;\n", i * THREADS * 4, i);
    return xstrdup(text.data);
}

static int count_wrong(const Case *c, const uint8_t *results) {
    int wrong = 0, size = type_bytes(c->sum), packed = 4 / size;
    for (int at = 0; at < ROWS * c->n; at++) {
        int thread = at / packed % THREADS, i = at / packed / THREADS * packed + at % packed,
            sum = 0;
        int row = thread / 32 * 16 + thread % 32 / 4 + i / 2 % 2 * 8;
        int column = i / 4 * 8 + thread % 4 * 2 + i % 2;
        for (int k = 0; k < 32 / type_bytes(c->a); k++)
            sum += element(c->a, row, k) * element(c->b, column + B_START, k);
        uint32_t bits = 0;
        memcpy(&bits, results + at * size, size);
        wrong +=
            c->sum == TYPE_s32 ? (int32_t)bits != 3 * sum : real_from_bits(bits, c->sum) != sum;
    }
    return wrong;
}

static void expect_right(Case c, bool assembles) {
    CLEANUP(memory_done) Memory memory = {.capacity = SIZE_MAX};
    uint64_t address = memory_allocate(&memory, sizeof(float[ROWS][256]), false);
    uint8_t *image = memory_locate(&memory, address, 1);
    uint64_t a = lay_out(image, 0, c.a, ROWS, c.span, c.a_transposed);
    uint64_t b = lay_out(image, B_START, c.b, c.n, c.span, c.b_transposed);
    if (c.a_in_registers)
        fill_registers(image, c.a);
    CLEANUP(freep) char *body = body_of(&c, a, b), *ptx = rig_hopper_module(body);
    CLEANUP(run_done)
    Run run =
        rig_run(ptx, "probe", &memory, (Setup){THREADS}, (void *[]){&address, &(RigMap){{0}}});
    cr_expect(!run.fault && count_wrong(&c, image) == 0, "%s, n %d, span %d, flags %d%d%d %s",
              type_info[c.a].name, c.n, c.span, c.a_transposed, c.b_transposed, c.a_in_registers,
              run.message);
    if (assembles && rig_has_program("ptxas"))
        rig_expect_assembles(ptx, "sm_90a");
}

Test(wgmma, takes_every_layout) {
    for (int span = 16; span <= 128; span *= 2)
        for (int flags = 0; flags < 4; flags++)
            expect_right((Case){TYPE_f32, TYPE_f16, TYPE_f16, 128, span, flags & 1, flags & 2},
                         false);
}

Test(wgmma, takes_every_width) {
    for (int n = 8; n <= 256; n += 8)
        expect_right(
            (Case){TYPE_f32, TYPE_bf16, TYPE_bf16, n, 16 << n / 8 % 4, .b_transposed = n & 32},
            false);
}

Test(wgmma, takes_every_type) {
    static const Type types[][3] = {
        {TYPE_f16, TYPE_f16, TYPE_f16},   {TYPE_f32, TYPE_bf16, TYPE_bf16},
        {TYPE_f32, TYPE_tf32, TYPE_tf32}, {TYPE_f32, TYPE_e4m3, TYPE_e5m2},
        {TYPE_f16, TYPE_e5m2, TYPE_e4m3}, {TYPE_s32, TYPE_s8, TYPE_u8},
        {TYPE_s32, TYPE_u8, TYPE_s8}};
    for (size_t i = 0; i < 2 * COUNT_OF(types); i++) {
        const Type *type = types[i / 2];
        expect_right((Case){type[0], type[1], type[2], 24, 16 << i % 4, .a_in_registers = i % 2},
                     true);
    }
}
