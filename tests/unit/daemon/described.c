/* The OpenAPI description against the route table. `./dev soak api` holds it against answers. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/json.h"
#include "daemon/routes/routes.h"
#include "daemon/web/assets.h"

static json_t *description;

static void load(void) {
    const Asset *asset = assets;
    while (!streq(asset->name, "openapi.json"))
        asset++;
    json_error_t error;
    description = json_loadb(asset->bytes, asset->length, JSON_REJECT_DUPLICATES, &error);
    cr_assert(description, "line %d: %s", error.line, error.text);
}

static void unload(void) {
    json_decref(description);
}

TestSuite(described, .init = load, .fini = unload);

/* What a pointer such as "#/components/schemas/Job" names. */
static json_t *pointed_at(const char *pointer) {
    json_t *value = description;
    for (const char *key = pointer; (key = strchr(key, '/'));) {
        key++;
        value = json_object_getn(value, key, strcspn(key, "/"));
    }
    cr_assert(value, "nothing is at %s", pointer);
    return value;
}

static json_t *resolved(json_t *value) {
    const char *pointer = json_get_string(value, "$ref", NULL);
    return pointer ? pointed_at(pointer) : value;
}

static json_t *operation_of(const Route *route) {
    const char *method;
    json_t *path = json_object_get(pointed_at("#/paths"), route->path), *operation;
    json_object_foreach (path, method, operation)
        if (strcasecmp(method, route->method) == 0)
            return operation;
    cr_assert_fail("daemon/web/openapi.json lacks %s %s", route->method, route->path);
    return NULL;
}

static void check_parameters(const Route *route, const json_t *operation) {
    CLEANUP(text_done) Text said = {0}, taken = {0};
    const char *placeholder = strchr(route->path, '{');
    if (placeholder)
        text_printf(&taken, "path:%.*s ", (int)strcspn(placeholder + 1, "}"), placeholder + 1);
    for (const char *const *name = route->parameters; *name; name++)
        text_printf(&taken, "query:%s ", *name);
    size_t i;
    json_t *parameter;
    json_array_foreach (json_object_get(operation, "parameters"), i, parameter)
        text_printf(&said, "%s:%s ", json_get_string(resolved(parameter), "in", ""),
                    json_get_string(resolved(parameter), "name", ""));
    cr_expect_str_eq(text_string(&said), text_string(&taken), "%s %s takes %s", route->method,
                     route->path, text_string(&taken));
}

Test(described, operations_are_the_routes) {
    size_t count = 0;
    for (const Route *route = routes; route->path; route++, count++) {
        const json_t *operation = operation_of(route);
        check_parameters(route, operation);
        const char *role = NULL;
        json_unpack(json_object_get(operation, "security"), "[{s:[s]}]", "token", &role);
        cr_expect_eq(role ? role_named(role) : ROLE_NONE, route->role, "%s", route->path);
        const json_t *body = json_object_get(operation, "requestBody");
        cr_expect_eq(body != NULL, route->body != BODY_NONE, "%s", route->path);
        cr_expect_eq(json_object_get(json_object_get(body, "content"), "application/json") != NULL,
                     route->body >= BODY_JSON, "%s", route->path);
    }
    const char *name;
    json_t *paths = pointed_at("#/paths"), *path;
    json_object_foreach (paths, name, path)
        count -= json_object_size(path);
    cr_expect_eq(count, 0, "it has operations that are no routes");
}

Test(described, problems_have_the_daemons_codes) {
#define AS_CODE(id, code, status) json_array_append_new(codes, json_string(code));
    json_auto_t *codes = json_array();
    PROBLEMS(AS_CODE)
    cr_assert(json_equal(codes, pointed_at("#/components/schemas/Problem/properties/code/enum")));
}

static void follow_references(json_t *value) {
    const char *name;
    size_t i;
    json_t *inner;
    resolved(value);
    json_object_foreach (value, name, inner)
        follow_references(inner);
    json_array_foreach (value, i, inner)
        follow_references(inner);
}

Test(described, references_lead_somewhere) {
    follow_references(description);
}
