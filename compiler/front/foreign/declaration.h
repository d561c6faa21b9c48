/* declaration.h: what a function's definition in C or C++ shows of its parameters, read from its
 * tokens with no compiler. Whatever a macro or a typedef hides stays unknown. */
#pragma once
#include "compiler/front/foreign/source.h"

typedef struct CParam {
    SourcePos pos;
    bool is_pointer, points_to_const;
    bool is_only_stored; /* every mention of it is a statement `name[i] = value` */
    const char *type;    /* "float", "double", "int" or "long", pointed to or not; else NULL */
} CParam;

typedef struct CFunction {
    const char *file; /* as ForeignFile.path */
    SourcePos pos;
    VEC(CParam) params;
} CFunction;

typedef VEC(CFunction) CFunctions;

/* The definitions whose parameters are all spelled out. `symbol` may have a namespace and template
 * arguments. There are several if the name is overloaded, or has one in each branch of an #if. */
CFunctions c_functions_find(Arena *arena, const ForeignSource *source, const char *symbol);
