/* A GPU's global memory: vectors that may not fit, and accesses that other threads must see. */
#include "tests/conformance/suite.h"

/* Each of the origin, the rows and the two ends of a view can alone spoil a vector. */
CASE(gpu_memory, misaligned_rows_and_origins) {
    static const char *const elems[] = {"u8", "f16", "f32", "f64"};
    each_index (i, (int64_t)COUNT_OF(elems)) {
        workload_parse(
            w,
            "@grid(1) @launch(64)\n"
            "kernel k(X: tensor<%1$s>[16, N], Y: tensor<%1$s>[16, N], at: i64, edge: i64) {\n"
            "  let from = X[:, edge :+ 48]; let to = Y[:, edge :+ 64]\n"
            "  Y[0 :+ 8, at :+ 64] = from[1 :+ 8, at - edge :+ 64] + 1\n"
            "  to[8 :+ 8, at - edge :+ 64] += dot(X[0 :+ 8, at :+ 64], X[0 :+ 64, at :+ 64])\n"
            "}",
            elems[i]);
        static const int settings[][3] = {{96, 0, 0},  {96, 16, 32}, {96, -16, 0}, {96, 48, 16},
                                          {96, 1, 0},  {96, 2, 2},   {96, 16, 19}, {96, 0, -3},
                                          {97, 16, 0}, {98, 0, 0},   {100, 48, 0}, {7, 0, 0}};
        each_index (s, (int64_t)COUNT_OF(settings))
            workload_scenario(w, "N=%d at=%d edge=%d", settings[s][0], settings[s][1],
                              settings[s][2]);
        conform_on_gpus(w);
    }
}

CASE(gpu_memory, loads_fetched_a_trip_early) {
    workload_parse(w,
                   "@grid(2) @launch(96)\n"
                   "kernel k(X: tensor<f32>[6, N], I: tensor<i32>[N], Y: tensor<f32>[2, 6, 40],\n"
                   "         step: i64) {\n"
                   "  var sum: tile<f32>[6, 40] = 0\n"
                   "  for i in range(ctx.block.x, N, step) {\n"
                   "    let x = X[:, i :+ 40] * X[I[i], i * 2 :+ 40]\n"
                   "    if I[i + 1] == 2 { continue }\n"
                   "    sum += x + transpose(X[0 :+ 40, i :+ 6])\n"
                   "    if i > 150 { break }\n"
                   "  }\n"
                   "  Y[ctx.block.x, :, :] = sum\n"
                   "}");
    workload_scenario(w, "N=200 step=20");
    workload_scenario(w, "N=77 step=40");
    workload_scenario(w, "N=1 step=1");
    workload_scenario(w, "N=9 step=0");
    conform_on_gpus(w);
}

/* Every access reaches elements that the one before it gave to other threads. */
CASE(gpu_memory, stores_and_loads_of_one_tensor) {
    static const char *const attributes[] = {"", "@tensorcore @launch(96)"};
    each_index (i, (int64_t)COUNT_OF(attributes)) {
        workload_parse(w,
                       "%s @grid(1) kernel k(X: tensor<f16>[32, 32], n: i64) {\n"
                       "  for i in range(0, n) {\n"
                       "    X[:, :] = transpose(X[:, :]) + 1\n"
                       "    if i == 1 { continue }\n"
                       "    X[i, 7] = X[31, 31 - i]\n"
                       "    X[:, :] = dot(X[:, :], X[1 :+ 32, :]) %% 5\n"
                       "    if i == 3 { break }\n"
                       "    X[9, :] = gather(X[20, :], 31 - iota(1))\n"
                       "  }\n"
                       "  X[3 :+ 32, 1 :+ 32] -= X[:, :]\n"
                       "}",
                       attributes[i]);
        each_index (n, 6)
            workload_scenario(w, "n=%d", (int)n);
        conform_on_gpus(w);
    }
}

/* Neighbours in one word, which a GPU can only swap whole. */
CASE(gpu_memory, atomics_on_narrow_elements) {
    workload_parse(w,
                   "@grid(9) kernel k(B: tensor<u8>[8], H: tensor<f16>[6], S: tensor<i16>[10]) {\n"
                   "  let x = ctx.block.x\n"
                   "  for i in range(0, 9) { atomic_add(B, i, 100 + i); atomic_add(H, i, x) }\n"
                   "  atomic_cas(S, x, S[9], -1)\n"
                   "}");
    workload_scenario(w, " ");
    conform_on_gpus(w);
}

/* Block x leaves after x + 1 phases, so the barrier has fewer to wait for each time. */
CASE(gpu_memory, grid_barriers_with_blocks_that_end_early) {
    static const char *const shapes[] = {"2", "1, 2", "2, 1"};
    each_index (i, (int64_t)COUNT_OF(shapes)) {
        workload_parse(
            w,
            "@persistent @grid(4) @launch(%d)\n"
            "kernel k(Bar: tensor<i32>[%s], X: tensor<i32>[5, 4, 70]) {\n"
            "  let x = ctx.block.x\n"
            "  for phase in range(0, 4) {\n"
            "    X[phase + 1, x, :] = X[phase, (x + 1) %% 4, -1 :+ 70] + X[phase, 0, :]\n"
            "    if phase == x { return }\n"
            "    grid_barrier(Bar)\n"
            "  }\n"
            "}",
            i == 0 ? 96 : 256, shapes[i]);
        w->least_units = 4;
        workload_scenario(w, "Bar=0");
        conform_on_gpus(w);
    }
}

CASE(gpu_memory, constant_parts_of_a_tile_in_and_across_registers) {
    workload_parse(w, "@launch(64) kernel k(X: tensor<i16>[6, 1000], Y: tensor<i16>[6, 1000]) {\n"
                      "  var x = X[:, :] + 1\n"
                      "  Y[:, :256] = x[:, 256:512] - x[:, 512:768]\n"
                      "  Y[4:, 256:456] = x[4:, 768:968]\n"
                      "  Y[:2, 500:756] = x[1:3, 128:384]\n"
                      "}");
    workload_scenario(w, " ");
    conform_on_gpus(w);
}
