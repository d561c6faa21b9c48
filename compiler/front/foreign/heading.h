/* heading.h: kernels in C, CUDA C or HIP. The front end reads only their headings; their bodies are
 * for compiler/foreign. So one lowers to IR that has a launch plan and no operation. */
#pragma once
#include "compiler/front/kernel.h"

/* The attributes that only a foreign kernel has, or has in this form. */
void foreign_read_launch(Heading *h, const Attribute *attribute);
void foreign_read_symbol(Heading *h, const Attribute *attribute);
void foreign_read_constant(Heading *h, const Argument *argument);

/* Follows the attributes. It holds the signature against the function that it stands for, and so
 * learns which tensors are read and written. Gives the work that it took. */
int64_t foreign_check(Heading *h);
/* -EINVAL if the launch follows a dimension that the shape lacks. */
int foreign_lower(Arena *arena, const Kernel *kernel, const Specialisation *how, Diag *diag,
                  IrKernel **ret_ir);
