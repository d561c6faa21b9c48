/* shared_object.h: builds generated C as a user would, and loads it. */
#pragma once
#include "tests/support/folder.h"

/* Builds every .c and .o file in a subfolder, which must give no warning, and gives the address of
 * a function in the result. That stays loaded. */
void *shared_object_load(Folder *folder, const char *subfolder, const char *function);
