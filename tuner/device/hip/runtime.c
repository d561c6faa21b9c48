#include "tuner/device/hip/runtime.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_RELEASE = 500 };

#define AS_ROW(name, since, ...) {#name, since, offsetof(Hip, name)},
static const struct {
    const char *name;
    int since;
    size_t offset;
} calls[] = {HIP_CALLS(AS_ROW) AS_ROW(hipGetErrorName, 500, ) AS_ROW(hipGetErrorString, 500, )};

/* AMD's packages leave their folder off the loader's path, and some have no name without a number.
 * A file that is there and does not load is worth more of a message than one that is not. */
static void *open_library(Diag *diag) {
    static const char *const endings[] = {".7", ".6", ".5", ""};
    const char *rocm = getenv("ROCM_PATH");
    CLEANUP(freep) char *installed = xformat("%s/lib/", rocm && *rocm ? rocm : "/opt/rocm");
    const char *const folders[] = {"", installed};
    diag_set(diag, "there is no HIP runtime: libamdhip64.so is not on the loader's path, nor in %s",
             installed);
    for (size_t i = 0; i < COUNT_OF(folders) * COUNT_OF(endings); i++) {
        CLEANUP(freep)
        char *path = xformat("%slibamdhip64.so%s", folders[i / COUNT_OF(endings)],
                             endings[i % COUNT_OF(endings)]);
        void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        if (library) {
            diag_done(diag);
            return library;
        }
        const char *error = dlerror();
        if (!starts_with(error, path) || !strstr(error, strerror(ENOENT)))
            diag_set(diag, "the HIP runtime does not load: %s", error);
    }
    return NULL;
}

static int find_calls(void *library, Hip *hip, Diag *diag) {
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        void *call = dlsym(library, calls[i].name);
        if (!call && calls[i].since == OLDEST_RELEASE)
            return diag_fail(diag, -ENODEV, "the HIP runtime is too old: it lacks %s",
                             calls[i].name);
        memcpy((char *)hip + calls[i].offset, &call, sizeof call);
    }
    return 0;
}

int hip_load(Diag *diag, Hip *ret_hip) {
    void *library = open_library(diag);
    Hip hip = {.library = library};
    if (!library || find_calls(library, &hip, diag) < 0)
        return -ENODEV;
    int version = 0;
    HipResult result = hip.hipInit(0) ?: hip.hipRuntimeGetVersion(&version);
    /* ROCm 5 says the latter when it finds none. */
    if (result == HIP_NO_DEVICE || result == HIP_INVALID_DEVICE)
        return diag_fail(diag, -ENODEV, "the HIP runtime finds no GPU");
    if (hip_check(&hip, result, "starting", diag) < 0)
        return diag_fail(diag, -ENODEV, "the HIP runtime %s", diag_message(diag));
    hip.release = version / 100000;
    hip.patch = version % 100000;
    *ret_hip = hip;
    return 0;
}

int hip_check(const Hip *hip, HipResult result, const char *doing, Diag *diag) {
    if (!result)
        return 0;
    diag_set(diag, "failed while %s: %s (%s)", doing, hip->hipGetErrorName(result),
             hip->hipGetErrorString(result));
    if (result == HIP_ECC_UNCORRECTABLE)
        return -ENODEV;
    return result == HIP_OUT_OF_MEMORY ? -ENOMEM : -ECHILD;
}

int hip_attribute(const Hip *hip, int device, HipAttribute attribute) {
    int value = 0;
    return hip->hipDeviceGetAttribute(&value, attribute, device) ? 0 : value;
}

int hip_target_id(const Hip *hip, int device, Arena *arena, Diag *diag, const char **ret_id) {
    char *properties = arena_alloc(arena, HIP_PROPERTIES_ROOM);
    bool is_new = hip->hipGetDevicePropertiesR0600;
    HipResult result = is_new ? hip->hipGetDevicePropertiesR0600(properties, device)
                              : hip->hipGetDeviceProperties(properties, device);
    if (hip_check(hip, result, "describing the GPU", diag) < 0)
        return diag_fail(diag, -ENODEV, "the HIP runtime %s", diag_message(diag));
    char *id = properties + (is_new ? HIP_TARGET_ID_AT_R0600 : HIP_TARGET_ID_AT);
    id[HIP_TARGET_ID_BYTES - 1] = '\0';
    if (!starts_with(id, "gfx"))
        return diag_fail(diag, -ENODEV, "the HIP runtime names no processor of AMD's");
    *ret_id = id;
    return 0;
}

/* Later releases of ROCm 5 load version 5, but it gained the argument hidden_dynamic_lds_size after
 * them, and HIP cannot launch a kernel with a kind of argument that it does not know. */
int hip_code_object_version(const Hip *hip) {
    return hip->release >= 603 ? 6 : hip->release >= 601 ? 5 : 4;
}
