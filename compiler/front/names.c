#include "compiler/front/names.h"

#include <sodium/crypto_shorthash.h>
#include <string.h>

#include "base/text.h"

/* A trie over the name's hash, two bits to a level. Only names whose whole hashes are equal can
 * make it deep, and with SipHash nobody can find many of those. */
typedef struct NameNode {
    struct NameNode *children[4];
    const char *name;
    void *value;
} NameNode;

static NameNode **find_link(NameNode **link, const char *name) {
    static const unsigned char key[crypto_shorthash_KEYBYTES];
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)name, strlen(name), key);
    for (; *link && !streq((*link)->name, name); hash >>= 2)
        link = &(*link)->children[hash & 3];
    return link;
}

void **names_slot(NameMap *map, Arena *arena, const char *name) {
    NameNode **link = find_link(&map->root, name);
    if (!*link) {
        *link = arena_new(arena, NameNode);
        (*link)->name = name;
    }
    return &(*link)->value;
}

void *names_get(const NameMap *map, const char *name) {
    NameNode *root = map->root;
    const NameNode *node = *find_link(&root, name);
    return node ? node->value : NULL;
}
