/* template.c: what a kernel is, whatever values its search may try. */
#include "compiler/front/kernel.h"

Digest kernel_template_id(const Kernel *kernel) {
    CLEANUP(arena_done) Arena arena = {0};
    KernelSyntax syntax = *kernel->syntax;
    Definition definition = *syntax.definition;
    definition.attributes = (__typeof__(definition.attributes)){0};
    vec_each (attribute, &syntax.definition->attributes)
        if (!streq(attribute->name, "autotune"))
            vec_push(&arena, &definition.attributes, *attribute);
    syntax.definition = &definition;
    return kernel_identity(&syntax);
}
