#include "store/place.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

double place_coordinate(double number) {
    return copysign(log2(1 + fabs(number)), number);
}

Place place_of(const json_t *problem) {
    json_t *shape = json_object_get(problem, "shape"), *value;
    size_t room = json_object_size(shape) + 1;
    Place place = {.traits = json_deep_copy(problem),
                   .names = (const char **)xcalloc(room, sizeof *place.names),
                   .numbers = xcalloc(room, sizeof *place.numbers),
                   .point = xcalloc(room, sizeof *place.point)};
    const char *name;
    json_object_foreach (shape, name, value)
        if (json_is_number(value))
            place.names[place.rank++] = name;
    qsort((void *)place.names, place.rank, sizeof *place.names, compare_names);

    for (int i = 0; i < place.rank; i++) {
        value = json_object_get(shape, place.names[i]);
        double number = json_number_value(value);
        place.numbers[i] = json_integer_value(value);
        if (json_is_real(value))
            memcpy(&place.numbers[i], &number, sizeof number);
        place.point[i] = place_coordinate(number);
        place.size += place.point[i];
        json_object_set_new(json_object_get(place.traits, "shape"), place.names[i], json_null());
    }
    return place;
}

void place_done(Place *place) {
    json_decref(place->traits);
    free((void *)place->names);
    free(place->numbers);
    free(place->point);
}

bool neighbour_is_closer(Neighbour a, Neighbour b) {
    if (fabs(a.distance - b.distance) > DISTANCE_TOLERANCE)
        return a.distance < b.distance;
    return fabs(a.size - b.size) > DISTANCE_TOLERANCE ? a.size > b.size : a.revision < b.revision;
}
