/* thin.h: products of a matrix and a few vectors, where the matrix lies along the depth.
 *
 * Each element of the matrix is used only a few times, so it is not packed. The lanes run along the
 * depth, several of the matrix's lines stream past the vectors at once, and each register of sums
 * is added up at the end. The matrix's fused ops, such as a dequantisation, happen on the way. */
#pragma once
#include "compiler/cpu/product.h"

bool thin_suits(Gen *g, const Product *p);
void thin_multiply(Gen *g, const Product *p);
