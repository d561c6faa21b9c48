#include "compiler/gpu/hazards.h"

#include <criterion/criterion.h>

#include "tests/unit/cpu/source.h"

TestSuite(hazards, .fini = source_clean_up);

static const Access read_low = {PLACE_SHARED, 0, 64}, write_low = {PLACE_SHARED, 32, 64, true};
static const Access write_high = {PLACE_SHARED, 64, 128, true};

Test(hazards, only_a_write_to_the_same_place_conflicts) {
    Hazards h = {.arena = &arena};
    hazards_record(&h, read_low);
    hazards_record(&h, (Access){.place = 2});
    cr_assert(hazards_conflict(&h, write_low));
    cr_assert(hazards_conflict(&h, (Access){.place = PLACE_EVERY_TENSOR, .writes = true}));
    cr_assert_not(hazards_conflict(&h, read_low) || hazards_conflict(&h, write_high) ||
                  hazards_conflict(&h, (Access){.place = 1, .writes = true}));
    hazards_barrier(&h);
    cr_assert_not(hazards_conflict(&h, write_low));
}

Test(hazards, a_trip_s_end_conflicts_with_what_the_next_does_before_its_barrier) {
    for (int barrier_first = 0; barrier_first < 2; barrier_first++) {
        Hazards h = {.arena = &arena};
        HazardLoop loop;
        hazards_enter_loop(&h, &loop);
        if (barrier_first)
            hazards_barrier(&h);
        hazards_record(&h, write_low);
        hazards_barrier(&h);
        hazards_record(&h, read_low);
        cr_assert_eq(hazards_cross_trips(&h, true), !barrier_first);
    }
}

Test(hazards, a_barrier_on_one_branch_or_in_an_inner_loop_protects_nothing_after_it) {
    Hazards h = {.arena = &arena};
    HazardLoop outer, inner;
    hazards_enter_loop(&h, &outer);
    hazards_enter_loop(&h, &inner);
    HazardState no_trips = h.state;
    hazards_barrier(&h);
    hazards_merge(&h, &h.state, no_trips);
    hazards_leave_loop(&h);
    hazards_record(&h, write_low);
    cr_assert(hazards_cross_trips(&h, true));
}

Test(hazards, a_barrier_for_shared_memory_leaves_tensors_pending_in_a_trip_and_across_trips) {
    Access store = {.place = 2, .writes = true};
    Hazards h = {.arena = &arena};
    HazardLoop loop;
    hazards_enter_loop(&h, &loop);
    hazards_shared_barrier(&h);
    hazards_record(&h, store);
    hazards_record(&h, write_low);
    cr_assert(hazards_cross_trips(&h, false) && !hazards_cross_trips(&h, true));
    hazards_shared_barrier(&h);
    cr_assert(hazards_conflict(&h, store) && !hazards_conflict(&h, read_low));
}
