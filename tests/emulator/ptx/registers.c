#include "tests/emulator/ptx/registers.h"

#include <sys/param.h>

#include "tests/emulator/machine/races.h"
#include "tests/emulator/ptx/profile.h"

/* A register is taken to be live from the first place in the text where it is, to the last. */
typedef struct Life {
    int first, last;
    int definitions, row;
    bool used;
    struct Life *next_starting, *next_ending;
} Life;

typedef struct Allocator {
    Arena arena;
    Kernel *kernel;
    Flow flow;
    Life *lives;
    int set_words;
    uint64_t *live_in; /* a set of registers for each block */
} Allocator;

static int operand_count(const Instruction *instruction) {
    return instruction->n_operands + instruction->guarded;
}

static void reach(Life *life, int place) {
    life->first = life->used ? MIN(life->first, place) : place;
    life->last = MAX(life->last, place);
    life->used = true;
}

static void note_mentions(Allocator *allocator) {
    for (int at = 0; at < allocator->kernel->code.count; at++) {
        const Instruction *instruction = &allocator->kernel->code.items[at];
        for (int i = 0; i < operand_count(instruction); i++) {
            if (instruction->operands[i].bank != BANK_REGISTER)
                continue;
            Life *life = &allocator->lives[instruction->operands[i].row];
            reach(life, at);
            life->definitions += i < instruction->n_destinations;
        }
    }
}

static void find_live_out(const Allocator *allocator, const BasicBlock *block, uint64_t *ret_live) {
    for (int word = 0; word < allocator->set_words; word++) {
        ret_live[word] = 0;
        for (int i = 0; i < block->n_successors; i++)
            ret_live[word] |=
                allocator->live_in[block->successors[i] * allocator->set_words + word];
    }
}

/* A guarded definition may leave the old value, if anything else could have put one there. */
static void step_back(const Allocator *allocator, const Instruction *instruction, uint64_t *live) {
    for (int i = 0; i < operand_count(instruction); i++) {
        uint32_t number = instruction->operands[i].row;
        uint64_t bit = UINT64_C(1) << number % 64;
        if (instruction->operands[i].bank != BANK_REGISTER)
            continue;
        if (i >= instruction->n_destinations)
            live[number / 64] |= bit;
        else if (!instruction->guarded || allocator->lives[number].definitions == 1)
            live[number / 64] &= ~bit;
    }
}

static void solve_liveness(Allocator *allocator, uint64_t *live) {
    for (bool changed = true; changed;) {
        changed = false;
        for (int at = allocator->flow.count - 1; at >= 0; at--) {
            const BasicBlock *block = &allocator->flow.items[at];
            find_live_out(allocator, block, live);
            for (int i = block->end - 1; i >= block->first; i--)
                step_back(allocator, &allocator->kernel->code.items[i], live);
            uint64_t *live_in = &allocator->live_in[at * allocator->set_words];
            for (int word = 0; word < allocator->set_words; word++) {
                changed |= live_in[word] != live[word];
                live_in[word] = live[word];
            }
        }
    }
}

static void reach_all(Allocator *allocator, const uint64_t *live, int place) {
    for (int word = 0; word < allocator->set_words; word++)
        set_each (bit, live[word])
            reach(&allocator->lives[word * 64 + bit], place);
}

static int words_of(const Allocator *allocator, const Life *life) {
    return (allocator->kernel->register_bits.items[life - allocator->lives] + 16) / 32;
}

/* A row is free only after the instruction that last reads it, so a result never overwrites a
 * source that another lane has yet to read. */
static void assign_rows(Allocator *allocator) {
    Kernel *kernel = allocator->kernel;
    Life **starting = arena_array(&allocator->arena, Life *, kernel->code.count);
    Life **ending = arena_array(&allocator->arena, Life *, kernel->code.count);
    for (int i = 0; i < kernel->register_bits.count; i++) {
        Life *life = &allocator->lives[i];
        if (!life->used)
            continue;
        life->next_starting = starting[life->first];
        life->next_ending = ending[life->last];
        starting[life->first] = ending[life->last] = life;
    }
    VEC(int) free_rows = {0};
    for (int at = 0, words = 0; at < kernel->code.count; at++) {
        for (Life *life = starting[at]; life; life = life->next_starting) {
            life->row = free_rows.count ? free_rows.items[--free_rows.count] : kernel->n_rows++;
            words += words_of(allocator, life);
        }
        for (Life *life = ending[at]; life; life = life->next_ending) {
            vec_push(&allocator->arena, &free_rows, life->row);
            words -= words_of(allocator, life);
        }
        kernel->register_pressure = MAX(kernel->register_pressure, words);
    }
}

void registers_allocate(Kernel *kernel) {
    Allocator allocator = {.kernel = kernel, .set_words = howmany(kernel->register_bits.count, 64)};
    Arena *arena = &allocator.arena;
    Listing listing = profile_listing(kernel, arena);
    allocator.flow = flow_build(&listing, arena);
    allocator.lives = arena_array(arena, Life, kernel->register_bits.count);
    allocator.live_in = arena_array(arena, uint64_t, allocator.flow.count *allocator.set_words);
    uint64_t *live = arena_array(arena, uint64_t, allocator.set_words);

    note_mentions(&allocator);
    solve_liveness(&allocator, live);
    for (int at = 0; at < allocator.flow.count; at++) {
        const BasicBlock *block = &allocator.flow.items[at];
        reach_all(&allocator, &allocator.live_in[at * allocator.set_words], block->first);
        find_live_out(&allocator, block, live);
        reach_all(&allocator, live, block->end - 1);
    }
    assign_rows(&allocator);
    vec_each (instruction, &kernel->code)
        for (int i = 0; i < operand_count(instruction); i++)
            if (instruction->operands[i].bank == BANK_REGISTER)
                instruction->operands[i].row = allocator.lives[instruction->operands[i].row].row;
    arena_done(arena);
}

/* Gives whether the operand is a register that was not yet in the set. */
static bool add_guess(bool *guesses, const Operand *operand) {
    bool is_new = operand->bank == BANK_REGISTER && !guesses[operand->row];
    if (is_new)
        guesses[operand->row] = true;
    return is_new;
}

/* What a `setp` holds against a value that an atomic minimum or maximum is then offered. */
static bool add_bounds(const Kernel *kernel, Arena *arena, bool *guesses) {
    bool *offers = arena_array(arena, bool, kernel->register_bits.count), grew = false;
    vec_each (instruction, &kernel->code) {
        const char *root = instruction->op->form->root;
        if ((streq(root, "atom") || streq(root, "red")) && has(instruction->op, M(min) | M(max)))
            add_guess(offers, &instruction->operands[instruction->n_destinations + 1]);
    }
    /* A float is offered as its bits. */
    vec_each (instruction, &kernel->code)
        if (streq(instruction->op->form->root, "mov") && instruction->n_destinations == 1 &&
            instruction->operands->bank == BANK_REGISTER && offers[instruction->operands->row])
            add_guess(offers, &instruction->operands[1]);
    vec_each (instruction, &kernel->code) {
        const Operand *sides = instruction->operands + instruction->n_destinations;
        for (int i = 0; streq(instruction->op->form->root, "setp") && i < 2; i++)
            if (sides[i].bank == BANK_REGISTER && offers[sides[i].row])
                grew |= add_guess(guesses, &sides[1 - i]);
    }
    return grew;
}

void registers_find_guesses(Kernel *kernel) {
    enum { COMPARED_OPERAND = 2 };
    CLEANUP(arena_done) Arena arena = {0};
    bool *guesses = arena_array(&arena, bool, kernel->register_bits.count);
    bool grew = add_bounds(kernel, &arena, guesses);
    vec_each (instruction, &kernel->code)
        if (has(instruction->op, M(cas)))
            grew |= add_guess(guesses, &instruction->operands[COMPARED_OPERAND]);
    while (grew) {
        grew = false;
        vec_each (instruction, &kernel->code) {
            const Operand *result = instruction->operands;
            if (instruction->n_destinations != 1 || result->bank != BANK_REGISTER ||
                !guesses[result->row])
                continue;
            instruction->is_guess = streq(instruction->op->form->root, "ld");
            if (streq(instruction->op->form->root, "mov"))
                grew |= add_guess(guesses, result + 1);
        }
    }
}
