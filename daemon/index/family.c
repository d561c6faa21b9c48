#include "daemon/index/family.h"

#include <lz4.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/json.h"

enum { TERMS_BYTES = 17 };

typedef struct Member {
    Spot spot;
    struct Member *next; /* in its bucket */
    char *packed;
    int packed_bytes, text_bytes;
    int64_t revision;
    uint64_t text_hash, environment_hash;
    char terms[TERMS_BYTES];
    bool is_plain;     /* its text is the answer for its place */
    int64_t numbers[]; /* and the spot's point after them */
} Member;

/* The buckets grow by linear hashing, one with each member, so no lookup waits for a rebuild. */
static Member **bucket_of(const Family *family, const int64_t *numbers) {
    size_t at =
        hash_bytes_quickly(numbers, family->tree.rank * sizeof *numbers) & (family->room - 1);
    return &family->buckets[at < family->count ? at : at - family->room / 2];
}

static void enlist(Family *family, Member *member) {
    Member **bucket = bucket_of(family, member->numbers);
    member->next = *bucket;
    *bucket = member;
}

static void add_bucket(Family *family) {
    if (family->count == family->room) {
        size_t more = MAX(family->room, 1);
        family->room += more;
        family->bytes += more * sizeof *family->buckets;
        family->buckets =
            (Member **)xrealloc((void *)family->buckets, family->room * sizeof *family->buckets);
    }
    size_t at = family->count++;
    family->buckets[at] = NULL;
    Member **halved = &family->buckets[at - family->room / 2];
    for (Member *member = TAKE(*halved), *next; member; member = next) {
        next = member->next;
        enlist(family, member);
    }
}

/* A real's bits may be those of a whole number, so the points must agree too. */
static Member *member_at(const Family *family, const Place *place) {
    size_t bytes = place->rank * sizeof(int64_t);
    Member *member = family->count > 0 ? *bucket_of(family, place->numbers) : NULL;
    while (member && (memcmp(member->numbers, place->numbers, bytes) != 0 ||
                      memcmp(member->spot.point, place->point, bytes) != 0))
        member = member->next;
    return member;
}

static Member *member_add(Family *family, const Place *place) {
    size_t bytes = place->rank * sizeof(int64_t);
    Member *member = arena_alloc(&family->arena, sizeof *member + 2 * bytes);
    memcpy(member->numbers, place->numbers, bytes);
    member->spot.point = memcpy(member->numbers + place->rank, place->point, bytes);
    add_bucket(family);
    enlist(family, member);
    family->bytes += sizeof *member + 2 * bytes;
    family->bytes += tree_add(&family->tree, &family->arena, &member->spot);
    return member;
}

/* The API rounds reals, which must not move a shape. */
static bool is_plain(const json_t *problem, const json_t *result) {
    json_t *shape = json_object_get(result, "shape"), *value;
    const char *name;
    json_object_foreach (shape, name, value)
        if (json_is_real(value))
            return false;
    return !json_get_given(result, "bucket") &&
           json_equal(shape, json_object_get(problem, "shape"));
}

static void pack(Family *family, Member *member, Printout printout) {
    const char *text = printout.text.data;
    int length = (int)printout.text.length, room = LZ4_compressBound(length);
    if (family->dictionary.length == 0) {
        text_append(&family->dictionary, text, length);
        family->bytes += family->dictionary.capacity;
    }
    LZ4_stream_t stream;
    LZ4_initStream(&stream, sizeof stream);
    LZ4_loadDict(&stream, family->dictionary.data, (int)family->dictionary.length);
    CLEANUP(freep) char *packed = xmalloc(room);
    int packed_bytes = LZ4_compress_fast_continue(&stream, text, packed, length, room, 1);

    family->bytes += packed_bytes - (size_t)member->packed_bytes;
    member->packed = memcpy(xrealloc(member->packed, packed_bytes), packed, packed_bytes);
    member->packed_bytes = packed_bytes;
    member->text_bytes = length;
    member->text_hash = printout.hash;
}

static void unpack(const Family *family, const Member *member, Text *out) {
    LZ4_decompress_safe_usingDict(member->packed, text_extend(out, member->text_bytes),
                                  member->packed_bytes, member->text_bytes, family->dictionary.data,
                                  (int)family->dictionary.length);
}

static void drop_verdict(json_t *result) {
    json_object_del(result, "match");
    json_object_del(result, "stale");
    json_object_del(result, "current");
}

void family_put(Family *family, const json_t *problem, const char *terms, json_t *result) {
    CLEANUP(place_done) Place place = place_of(problem);
    Member *member = member_at(family, &place);
    member = member ? member : member_add(family, &place);
    member->revision = family->newest = json_get_int(result, "revision", 0);
    member->environment_hash = hash_quickly(json_get_string(result, "environment", ""));
    member->is_plain = is_plain(problem, result);
    snprintf(member->terms, sizeof member->terms, "%s", terms);

    drop_verdict(result);
    CLEANUP(freep)
    char *object = json_dumps(result, member->is_plain ? JSON_AS_SENT : JSON_COMPACT);
    CLEANUP(text_done) Text text = {0};
    text_append(&text, object, strlen(object) - 1);
    text_puts(&text, ",\"match\":\"exact\",\"stale\":false,\"current\":true}\n");
    pack(family, member, printout_of(text));
}

void family_done(Family *family) {
    for (size_t i = 0; i < family->count; i++)
        for (Member *member = family->buckets[i]; member; member = member->next)
            free(member->packed);
    free((void *)family->buckets);
    text_done(&family->dictionary);
    arena_done(&family->arena);
}

static json_t *document_of(const Family *family, const Member *member) {
    CLEANUP(text_done) Text text = {0};
    unpack(family, member, &text);
    json_t *result = json_loadb(text.data, text.length, 0, NULL);
    drop_verdict(result);
    return result;
}

json_t *family_get(const Family *family, const Place *place) {
    const Member *member = member_at(family, place);
    return member ? document_of(family, member) : NULL;
}

static Neighbour neighbour_of(const Family *family, const Member *member, double distance) {
    Neighbour neighbour = {member->revision, distance};
    for (int i = 0; i < family->tree.rank; i++)
        neighbour.size += member->spot.point[i];
    return neighbour;
}

json_t *family_get_nearest(const Family *family, const Place *place, ResultJudge *is_legal,
                           const void *context) {
    CLEANUP(tree_walk_done) TreeWalk walk = tree_walk(&family->tree, place->point);
    json_auto_t *refused = json_object();
    json_t *best = NULL;
    Neighbour nearest = {.distance = INFINITY};
    for (int met = 0; met < MOST_NEIGHBOURS && json_object_size(refused) < MOST_VERDICTS; met++) {
        double distance;
        const Member *member =
            (Member *)tree_walk_next(&walk, nearest.distance + DISTANCE_TOLERANCE, &distance);
        if (!member)
            break;
        Neighbour found = neighbour_of(family, member, distance);
        if (!neighbour_is_closer(found, nearest) || json_object_get(refused, member->terms))
            continue;
        json_auto_t *result = document_of(family, member);
        if (is_legal(context, result)) {
            json_decref(best);
            best = TAKE(result);
            nearest = found;
        } else {
            json_object_set_new(refused, member->terms, json_true());
        }
    }
    return best;
}

bool family_print(const Family *family, const Place *place, const char *environment,
                  Printout *ret_printout) {
    const Member *member = member_at(family, place);
    if (!member || !member->is_plain ||
        (environment && hash_quickly(environment) != member->environment_hash))
        return false;
    *ret_printout = (Printout){.hash = member->text_hash};
    unpack(family, member, &ret_printout->text);
    return true;
}
