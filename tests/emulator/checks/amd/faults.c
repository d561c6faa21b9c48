/* Each fault that the AMD emulator catches, beside a lawful neighbour; and the waste it counts. */
#include "tests/emulator/checks/amd/rig.h"
#include "tests/support/expect.h"

#define RELEASE "fence syncscope(\"workgroup\") release"
#define BARRIER "call void @llvm.amdgcn.s.barrier()\n"
#define FULL_BARRIER RELEASE "\n" BARRIER
#define LDS_BARRIER RELEASE ", !mmra !0\n" BARRIER
#define WAVE_BARRIER "call void @llvm.amdgcn.wave.barrier()\n"

/* Each thread writes its own word, and then reads that of thread t ^ partner. */
#define EXCHANGE(space, own, base, between, partner)                                           \
    "store i32 7, ptr addrspace(" space ") " own "\n" between "%o = xor i32 %t, " partner "\n" \
    "%p = getelementptr i32, ptr addrspace(" space ") " base                                   \
    ", i32 %o\n%v = load i32, ptr addrspace(" space ") %p"
#define IN_LDS(between, partner) EXCHANGE("3", "%cell", "@tile", between, partner)
#define IN_GLOBAL(between, partner) EXCHANGE("1", "%word", "%words", between, partner)
#define LOAD_AT(space, base, offset, type) \
    "%p = getelementptr i8, ptr addrspace(" space ") " base ", i32 " offset "\n%v = load " type
#define IF_BELOW(count, body)                                                      \
    "%c = icmp ult i32 %t, " count "\nbr i1 %c, label %in, label %out\nin:\n" body \
    "br label %out\nout:\nstore i32 0, ptr addrspace(1) %word"
#define MFMA                                                                                    \
    "%d = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float 1.0, float 1.0, <4 x float> " \
    "zeroinitializer, i32 0, i32 0, i32 0)\n"

static void expect_fault(const char *body, Setup setup, Fault fault, const char *words) {
    CLEANUP(run_done) Run run = rig_run_body(body, setup);
    cr_expect(run.ended && run.fault == fault, "%s\n%s", run.message, body);
    EXPECT_CONTAINS(run.message, words);
}

Test(amd_faults, are_caught) {
    // clang-format off
    static const struct {
        const char *lawful, *faulty;
        Fault fault;
        const char *words;
    } cases[] = {
        {LOAD_AT("1", "%words", "4092", "i32, ptr addrspace(1) %p"), LOAD_AT("1", "%words", "4096", "i32, ptr addrspace(1) %p"),
         FAULT_STRAY, "%v = load i32"},
        {LOAD_AT("3", "@tile", "4080", "<4 x i32>, ptr addrspace(3) %p"), LOAD_AT("3", "@tile", "-16", "<4 x i32>, ptr addrspace(3) %p"),
         FAULT_STRAY, "the block has 4096 bytes"},
        {LOAD_AT("4", "@squares", "12", "i32, ptr addrspace(4) %p"), LOAD_AT("4", "@squares", "16", "i32, ptr addrspace(4) %p"),
         FAULT_STRAY, "constant tables"},
        {LOAD_AT("1", "%words", "2", "i64, ptr addrspace(1) %p, align 2"), LOAD_AT("1", "%words", "2", "i64, ptr addrspace(1) %p, align 4"),
         FAULT_MISALIGNED, "misaligned"},
        {IN_LDS(LDS_BARRIER, "64"), IN_LDS(WAVE_BARRIER, "64"), FAULT_RACE, "no barrier between"},
        {IN_LDS(WAVE_BARRIER, "33"), IN_LDS("", "33"), FAULT_RACE, "no barrier between"},
        {IN_LDS(FULL_BARRIER, "64"), IN_LDS(BARRIER, "64"), FAULT_RACE, "no fence since the store of line 5"},
        {IN_GLOBAL(FULL_BARRIER, "64"), IN_GLOBAL(LDS_BARRIER, "64"), FAULT_RACE, "global address"},
        {"%v = atomicrmw add ptr addrspace(1) %words, i32 1 monotonic", "store i32 %t, ptr addrspace(1) %words", FAULT_RACE, "race"},
        {IF_BELOW("64", BARRIER), IF_BELOW("63", BARRIER), FAULT_DIVERGENCE, "without lane 63"},
        {IF_BELOW("64", MFMA), IF_BELOW("48", MFMA), FAULT_DIVERGENCE, "thread 48 is missing"},
        {IF_BELOW("0", "call void @llvm.trap()\n"), IF_BELOW("1", "call void @llvm.trap()\n"), FAULT_ILLEGAL, "thread 0 traps"},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_fault(cases[i].lawful, (Setup){.threads = 128}, FAULT_NONE, "");
        expect_fault(cases[i].faulty, (Setup){.threads = 128}, cases[i].fault, cases[i].words);
    }
}

#define WMMA(mask)                                                                               \
    "%m = and i32 %t, " mask "\n%a = insertelement <4 x i32> zeroinitializer, i32 %m, i32 0\n"   \
    "%d = call <8 x i32> @llvm.amdgcn.wmma.i32.16x16x16.iu8.v8i32.v4i32(i1 0, <4 x i32> %a, i1 " \
    "0, <4 x i32> zeroinitializer, <8 x i32> zeroinitializer, i1 0)"

Test(amd_faults, include_halves_of_a_wave_that_differ_on_rdna_3) {
    expect_fault(WMMA("15"), (Setup){32}, FAULT_NONE, "");
    expect_fault(WMMA("31"), (Setup){32}, FAULT_ILLEGAL,
                 "thread 16 does not repeat lane 0's part of A");
}

Test(amd_faults, leave_work_groups_free_to_wait_for_one_another) {
    CLEANUP(run_done)
    Run run =
        rig_run_body("%v = atomicrmw add ptr addrspace(1) %words, i32 1 monotonic\nbr label %spin\n"
                     "spin:\n%n = load atomic i32, ptr addrspace(1) %words monotonic, align 4\n"
                     "%c = icmp ult i32 %n, 192\nbr i1 %c, label %spin, label %end\nend:",
                     (Setup){.blocks = 3});
    cr_expect(run.ended && run.words[0] == 192, "%s", run.message);
}

static json_int_t waste(const char *body, Traits traits, const char *counter) {
    CLEANUP(run_done) Run run = rig_run_body(body, (Setup){.traits = traits});
    cr_expect_str_empty(run.message);
    return json_integer_value(json_object_get(json_at(run.report, "total"), counter));
}

#define STRIDED(space, base, bytes) \
    "%o = mul i32 %t, " bytes "\n" LOAD_AT(space, base, "%o", "i32, ptr addrspace(" space ") %p")
/* Lanes 4 to 7 want the banks of lanes 0 to 3, and lanes 20 to 23 want the others. */
#define QUADS                                                                                    \
    "%q = and i32 %t, 3\n%h = lshr i32 %t, 2\n%i = and i32 %h, 4\n%j = or i32 %q, %i\n%k = shl " \
    "i32 %h, 3\n%l = or i32 %j, %k\n"                                                            \
    "%o = mul i32 %l, 16\n" LOAD_AT("3", "@tile", "%o", "<4 x i32>, ptr addrspace(3) %p")

Test(amd_faults, waste_is_counted_over_64_lanes) {
    cr_expect_eq(waste(STRIDED("3", "@tile", "4"), (Traits){0}, "bank_conflicts"), 0);
    cr_expect_eq(waste(STRIDED("3", "@tile", "8"), (Traits){0}, "bank_conflicts"), 2);
    cr_expect_eq(waste(QUADS, (Traits){0}, "bank_conflicts"), 8);
    cr_expect_eq(waste(QUADS, (Traits){.pairs_lds_reads = true}, "bank_conflicts"), 0);
    cr_expect_eq(waste(STRIDED("1", "%words", "4"), (Traits){0}, "uncoalesced_loads"), 0);
    cr_expect_eq(waste(STRIDED("1", "%words", "8"), (Traits){0}, "uncoalesced_loads"), 8);
}
