// With -G and before sm_100, nvcc 13.4 fails on its own built-ins behind __dp4a and __dp2a ("unsupported operation").
// Warpglass then compiles again with those built-ins renamed to the functions below.
#pragma once

#define WARPGLASS_DOT(name, T, instruction)                          \
    extern "C" __device__ inline T name(T a, T b, T c) {             \
        asm(instruction " %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b)); \
        return c;                                                    \
    }
WARPGLASS_DOT(__warpglass_4a_s_s, int, "dp4a.s32.s32")
WARPGLASS_DOT(__warpglass_4a_u_u, unsigned, "dp4a.u32.u32")
WARPGLASS_DOT(__warpglass_2a_lo_s_s, int, "dp2a.lo.s32.s32")
WARPGLASS_DOT(__warpglass_2a_lo_u_u, unsigned, "dp2a.lo.u32.u32")
WARPGLASS_DOT(__warpglass_2a_hi_s_s, int, "dp2a.hi.s32.s32")
WARPGLASS_DOT(__warpglass_2a_hi_u_u, unsigned, "dp2a.hi.u32.u32")
#undef WARPGLASS_DOT
